"""Embeds texts of mixed lengths, and one short query, in Ingot, ONNX Runtime and OpenVINO.

Every engine is timed from texts to vectors, so with its tokenizer and its pooling. The peers get
what their users give them: texts sorted by length, in the size of batch that suits them best.
"""

import ctypes
import itertools
import json
import math
import os
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmark.engines import BIN, progress

# Neither peer then reports its use to its makers.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}

Embed = Callable[[list[str]], Any]
# Gives the last hidden states of each batch.
Forward = Callable[[list[dict[str, Any]]], list[Any]]

QUERY = "How do I export a model in four bits?"
BATCH_SIZES = (4, 1, 8, 32)
HOPELESS = 2.5


def varied_texts(count: int) -> list[str]:
    """Runs of 3 to 120 words of prose, chat and code, as many short as long on a log scale."""
    draw = random.Random(0)
    files = sorted(Path(__file__).with_name("texts").iterdir())
    sources = [path.read_text().split() for path in files]
    texts = []
    for _ in range(count):
        words, length = draw.choice(sources), round(3 * math.exp(draw.random() * math.log(40)))
        first = draw.randrange(len(words) - length)
        texts.append(" ".join(words[first : first + length]))
    return texts


class String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


def ingot_embedder(path: Path, width: int, threads: int) -> Embed:
    library = ctypes.CDLL(str(BIN.parent / "lib/libingot.so"))
    library.ingot_last_error.restype = ctypes.c_char_p
    model, engine = ctypes.c_void_p(), ctypes.c_void_p()

    def check(status: int) -> None:
        if status:
            raise SystemExit(library.ingot_last_error().decode())

    # IngotEngineOptions, as far as its `threads`.
    options = (ctypes.c_uint32 * 2)(8, threads)
    check(library.ingot_model_open(bytes(path), None, ctypes.byref(model)))
    check(library.ingot_engine_create(model, options, ctypes.byref(engine)))

    def embed(texts: list[str]) -> Any:
        encoded = [text.encode() for text in texts]
        strings = (String * len(texts))(*(String(data, len(data)) for data in encoded))
        vectors = np.empty((len(texts), width), np.float32)
        count, results = ctypes.c_size_t(len(texts)), ctypes.c_void_p(vectors.ctypes.data)
        check(library.ingot_embed(engine, strings, count, None, results))
        return vectors

    return embed


def onnx_runtime(path: Path, threads: int) -> Iterator[tuple[str, Forward]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def forward(batches: list[dict[str, Any]]) -> list[Any]:
        return [session.run(None, {name: batch[name] for name in names})[0] for batch in batches]

    yield f"ONNX Runtime {version('onnxruntime')}, {path.name}", forward


def open_vino(path: Path, threads: int) -> Iterator[tuple[str, Forward]]:
    """In its default precision, with the threads on one batch, or each on a batch of its own."""
    import openvino

    for streams in sorted({1, threads}):
        settings = {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": streams}
        model = openvino.Core().compile_model(path, "CPU", settings)
        requests = [model.create_infer_request() for _ in range(streams)]
        names = [each.any_name for each in model.inputs]

        def alone(batches: list[dict[str, Any]], request: Any, names: list[str]) -> list[Any]:
            return [request.infer({name: batch[name] for name in names})[0] for batch in batches]

        def queued(batches: list[dict[str, Any]], queue: Any, names: list[str]) -> list[Any]:
            states = {}
            queue.set_callback(
                lambda request, at: states.update({at: request.get_output_tensor(0).data.copy()})
            )
            for at, batch in enumerate(batches):
                queue.start_async({name: batch[name] for name in names}, at)
            queue.wait_all()
            return [states[at] for at in range(len(batches))]

        forward: Forward = partial(alone, request=requests[0], names=names)
        if streams > 1:
            forward = partial(
                queued, queue=openvino.AsyncInferQueue(model, 2 * streams), names=names
            )
        precision = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        label = f"OpenVINO {version('openvino')}, {path.name}, {precision}, {streams} stream(s)"
        yield label, forward


def peer_embed(forward: Forward, tokenizer: Any, size: int, texts: list[str]) -> Any:
    """The mean of each text's states, at length 1."""
    ids = [each.ids for each in tokenizer.encode_batch_fast(texts)]
    order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
    groups = [order[first : first + size] for first in range(0, len(order), size)]
    batches = []
    for group in groups:
        tokens = np.zeros((len(group), len(ids[group[-1]])), np.int64)
        mask = np.zeros_like(tokens)
        for row, index in enumerate(group):
            tokens[row, : len(ids[index])] = ids[index]
            mask[row, : len(ids[index])] = 1
        batches.append({"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask})
    sums = [
        (batch["attention_mask"][:, None].astype(np.float32) @ states)[:, 0]
        for batch, states in zip(batches, forward(batches), strict=True)
    ]
    vectors = np.concatenate(sums)[np.argsort(order)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def seconds_of(embed: Embed, texts: list[str], repeat: int = 1) -> float:
    # The threads of the engine before stop spinning.
    time.sleep(0.3)
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        embed(texts)
        times.append(time.perf_counter() - start)
    return median(times)


@dataclass
class Contender:
    name: str
    many: Embed
    one: Embed


def peers_for(
    paths: list[Path], tokenizer: Any, texts: list[str], threads: int
) -> tuple[list[Contender], list[str]]:
    """For each engine and file, the settings that are fastest on a short run. Those that take far
    longer there than an earlier one are only noted, so name the fastest file first."""
    # Sorted, a sample would pad more than the whole does, so this takes runs of the whole.
    ordered = sorted(texts, key=len)
    sample = [text for start in (200, 500, 800) for text in ordered[start : start + 32]]
    peers, notes, least = [], [], math.inf
    for path in paths:
        for engine in (onnx_runtime, open_vino) if path.suffix == ".onnx" else (open_vino,):
            forwards = list(engine(path, threads))
            tried: dict[str, Embed] = {}
            seconds: dict[str, float] = {}
            for size, (settings, forward) in itertools.product(BATCH_SIZES, forwards):
                name = f"{settings}, batches of {size}"
                tried[name] = partial(peer_embed, forward, tokenizer, size)
                seconds[name] = seconds_of(tried[name], sample, 2)
                if min(seconds.values()) > HOPELESS * least:
                    break
            best = min(seconds, key=seconds.__getitem__)
            progress(best)
            if seconds[best] > HOPELESS * least:
                notes.append(f"- {best}: {seconds[best] / least:.1f}x as long on the short run")
                continue
            least = min(least, seconds[best])
            one = partial(peer_embed, forwards[0][1], tokenizer, 1)
            peers.append(Contender(best, tried[best], one))
    return peers, notes


def encoder_figures(
    int8: Path, exact: Path, folder: Path, paths: list[Path], threads: int, rounds: int
) -> list[str]:
    """`folder` is that of sentence-transformers, for a model that pools the mean."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    limit = json.loads((folder / "sentence_bert_config.json").read_text())["max_seq_length"]
    tokenizer.enable_truncation(limit)
    width = json.loads((folder / "config.json").read_text())["hidden_size"]
    texts = varied_texts(1000)
    tokens = sum(len(each) for each in tokenizer.encode_batch(texts))

    ours = ingot_embedder(int8, width, threads)
    peers, notes = peers_for(paths, tokenizer, texts, threads)
    contenders = [Contender("Ingot, int8", ours, ours), *peers]
    reference = ingot_embedder(exact, width, threads)(texts)
    cosines = [float((each.many(texts) * reference).sum(axis=1).min()) for each in contenders]
    times = [
        [(seconds_of(each.many, texts), seconds_of(each.one, [QUERY], 101)) for each in contenders]
        for _ in range(rounds)
    ]
    many, one = np.median(times, axis=0).T
    lines = [
        f"{len(texts)} texts of {tokens / len(texts):.0f} tokens on average, and a query of "
        f"{len(tokenizer.encode(QUERY))}; medians of {rounds} rounds on {threads} threads",
        "",
        "| Engine | Tokens a second | One query, ms | Lowest cosine with fp32 |",
        "|---|--:|--:|--:|",
    ]
    for each, seconds, query, cosine in zip(contenders, many, one, cosines, strict=True):
        lines.append(
            f"| {each.name} | {tokens / seconds:,.0f} | {query * 1e3:.2f} | {cosine:.5f} |"
        )
    if paths:
        ratios = min(many[1:]) / many[0], min(one[1:]) / one[0]
        lines += ["", "Against the fastest peer: {:.2f}x, and {:.2f}x on the query".format(*ratios)]
    return [*lines, *notes]
