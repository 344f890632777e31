"""Usage: embeddings.py FIXTURES [OLD.so | LLAMA.so HIDDEN]

/v1/embeddings through OpenAI's client, against sentence-transformers and transformers. With an
old export, checks its refusal; with the program of hidden.c, what that prints.
"""

import json
import math
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path

import openai
from harness import Server

fixtures = Path(sys.argv[1])
EXPECTED = json.loads((fixtures / "embeddings/expected.json").read_text())
TEXTS = EXPECTED["texts"]
MODULES = json.loads((fixtures / "embeddings/model/modules.json").read_text())
POOLING = "1_Pooling/config.json"
INT8 = '{"linear:int8": {"activations": "int8"}}'


def check_close(found, expected, least_cosine=0.9999):
    for ours, theirs in zip(found, expected, strict=True):
        lengths = math.hypot(*ours), math.hypot(*theirs)
        cosine = sum(a * b for a, b in zip(ours, theirs, strict=True)) / math.prod(lengths)
        assert cosine > least_cosine, cosine
        assert math.isclose(*lengths, rel_tol=1e-3), lengths


def unit(vector):
    return [value / math.hypot(*vector) for value in vector]


def export(*flags, source="embeddings/model", files=None):
    """The .so, and the notices. `files` replace those of the checkpoint."""
    folder = shutil.copytree(fixtures / source, Path(tempfile.mkdtemp(dir=".")) / "a model")
    for name, value in (files or {}).items():
        (folder / name).write_text(json.dumps(value))
    flags = flags or ("--dtype", "fp32", "--target", "native")
    command = ["ingot", "export", folder, "-o", folder / "m.so", *flags]
    return folder / "m.so", subprocess.run(command, check=True, stderr=subprocess.PIPE).stderr


@contextmanager
def serving(model, *flags):
    with Server(model, "--threads", 1, "--kv-memory", "1MiB", *flags) as server:
        direct = openai.DefaultHttpxClient(trust_env=False)
        yield openai.OpenAI(
            base_url=server.url + "/v1", api_key="-", max_retries=0, http_client=direct
        )


def embed(client, texts=TEXTS, **options):
    answer = client.embeddings.create(model="m", input=texts, **options)
    assert [item.index for item in answer.data] == list(range(len(answer.data)))
    return [item.embedding for item in answer.data]


def check_refused(part, call, *arguments, **options):
    with unittest.TestCase().assertRaisesRegex(openai.BadRequestError, part):
        call(*arguments, **options)


def check_saved_folder():
    model, notices = export()
    assert b"has no head" in notices
    with serving(model, "--max-requests", 5) as client:
        # Without a format, the client asks for base64.
        decoded, floats = embed(client), embed(client, encoding_format="float")
        check_close(decoded, EXPECTED["saved"])
        assert [struct.pack("32f", *row) for row in decoded] == [
            struct.pack("32f", *row) for row in floats
        ]
        usage = client.embeddings.create(model="m", input=TEXTS).usage
        assert usage.prompt_tokens == usage.total_tokens == EXPECTED["tokens"]
        assert embed(client, TEXTS[1]) == decoded[1:2]
        assert embed(client, TEXTS * 50) == decoded * 50
        for count in 3, 4, 5:
            shortened = [unit(row[:count]) for row in EXPECTED["saved"]]
            check_close(embed(client, dimensions=count), shortened)

        for ids in [11, 22], [[11, 22]]:
            check_refused("check_embedding_ctx_length=False", embed, client, ids)
        for texts in [], "", ["a", None], ["a"] * 2049:
            check_refused("`input`", embed, client, texts)
        check_refused(r"input\[1\] exceed .* 64", embed, client, ["a", "x" * 63])
        assert len(embed(client, "x" * 62)) == 1
        check_refused("from 1 to 32", embed, client, dimensions=33)
        check_refused("float or base64", embed, client, encoding_format="int8")
        check_refused("only makes embeddings", client.completions.create, model="m", prompt="a")


def check_poolings():
    # The mean as older versions spell it.
    older = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}
    for mode, expected in EXPECTED["pooled"].items():
        config = older if mode == "mean" else {"pooling_mode": mode}
        model, _ = export(files={"modules.json": MODULES[:2], POOLING: config})
        with serving(model, "--batch-size", 4) as client:
            check_close(embed(client, TEXTS * 2), expected * 2)
    model, _ = export(files={"config_sentence_transformers.json": EXPECTED["prompt"]})
    with serving(model) as client:
        check_close(embed(client), EXPECTED["prompted"])


def check_what_is_not_implemented():
    """A model that can still write is exported all the same."""
    norm = {"path": "2_LayerNorm", "type": "sentence_transformers.models.LayerNorm"}
    tied = json.loads((fixtures / "embeddings/model/config.json").read_text())
    tied["tie_word_embeddings"] = True
    for part, files in {
        b"LayerNorm": {"modules.json": [*MODULES[:2], norm]},
        b"'mean, max'": {POOLING: {"pooling_mode": ["mean", "max"]}},
    }.items():
        model, notices = export(files=files | {"config.json": tied})
        assert part in notices and b"will give no embeddings" in notices, notices
        with serving(model) as client:
            check_refused("in a way that Ingot lacks", embed, client)


def check_plain_model():
    """It gives its last token's state, whatever the head's input is rounded to."""
    for flags, least_cosine in {
        (): 0.9999,
        ("--dtype", "fp32", "--device", "cuda", "--target", "ptx"): 0.9999,
        ("--dtype", "bf16", "--target", "native"): 0.99,
        ("--quantize", INT8, "--device", "cuda", "--target", "ptx"): 0.99,
        ("--quantize", INT8, "--target", "native"): 0.99,
    }.items():
        with serving(export(*flags, source="models/llama")[0]) as client:
            check_close(embed(client, TEXTS[0]), [unit(EXPECTED["llama_states"][-1])], least_cosine)


if len(sys.argv) == 4:
    printed = subprocess.check_output([sys.argv[3], sys.argv[2], TEXTS[0]], text=True)
    states = [list(map(float, line.split())) for line in printed.splitlines()]
    check_close(states, EXPECTED["llama_states"])
elif len(sys.argv) == 3:
    with serving(sys.argv[2]) as client:
        check_refused("exported without hidden states.* export it again", embed, client)
        assert client.completions.create(model="m", prompt="a", max_tokens=1).choices
else:
    check_saved_folder()
    check_poolings()
    check_what_is_not_implemented()
    check_plain_model()
