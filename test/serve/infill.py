"""Usage: infill.py

/infill, `suffix`, /tokenize and /detokenize. The model recites the script of a prompt's last token.
"""

import json
import sys
import unittest

import scripted
from harness import Server, request_bytes

PLAIN = scripted.export_reciter("plain")
MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"]
LINES = ["a = 1\n", "    b\n\n", "  c\n"]
# As in Qwen's vocabulary, they are no control tokens.
scripted.TAGS = MARKERS
scripted.SCRIPTS = {"<|fim_middle|>": [*LINES, "<|file_sep|>", "the next file"]}
GAP = {"input_prefix": "def f(", "prompt": "x):", "input_suffix": "\nreturn"}


def post(path, server=None, **body):
    status, answer = (server or coder).exchange(request_bytes(body, path))
    return json.loads(answer) if status == 200 else (status, json.loads(answer)["error"]["message"])


def infill(**fields):
    """The last object, whose text a stream must add up to as well."""
    whole = post("/infill", **GAP | fields)
    _, body = coder.exchange(request_bytes(GAP | fields | {"stream": True}, "/infill"))
    events = [
        json.loads(event.removeprefix("data: "))
        for event in body.decode().split("\n\n")
        if event.startswith("data: ")
    ]
    assert "".join(event["content"] for event in events) == whole["content"], events
    assert [event["stop"] for event in events] == [False] * (len(events) - 1) + [True]
    return whole


class Infill(unittest.TestCase):
    def assert_prompt(self, spelled, **fields):
        """The cache has a prompt only if every token is the same."""
        ids = post("/tokenize", content=spelled)["tokens"]
        salt = {"cache_salt": spelled}
        post("/v1/completions", prompt=ids, max_tokens=1, **salt)
        answer = post("/infill", **GAP | fields | salt)
        self.assertEqual(
            (answer["tokens_evaluated"], answer["tokens_cached"]), (len(ids), len(ids) - 1)
        )

    def test_the_prompt(self):
        gap = "<|fim_prefix|>def f(x):<|fim_suffix|>\nreturn<|fim_middle|>"
        self.assert_prompt(gap)
        files = "<|repo_name|>project\n<|file_sep|>a.py\nimport b\n<|file_sep|>file\n"
        self.assert_prompt(files + gap, input_extra=[{"filename": "a.py", "text": "import b\n"}])

    def test_code_that_spells_a_marker_stays_text(self):
        plain = infill(input_suffix="x" * len(MARKERS[1]))
        self.assertEqual(
            infill(input_suffix=MARKERS[1])["tokens_evaluated"], plain["tokens_evaluated"]
        )

    def test_where_it_ends(self):
        for fields, expected in [
            ({}, ("".join(LINES), "eos", "")),
            ({"stop": ["b"]}, ("a = 1\n    ", "word", "b")),
            ({"n_predict": 1}, (LINES[0], "limit", "")),
            ({"n_predict": 0}, ("", "limit", "")),
            ({"n_indent": 4}, (LINES[0] + LINES[1], "limit", "")),
        ]:
            answer = infill(**fields)
            self.assertEqual(
                (answer["content"], answer["stop_type"], answer["stopping_word"]), expected
            )

    def test_what_llama_vim_sends(self):
        wanted = [
            "content",
            "timings/prompt_n",
            "timings/predicted_ms",
            "tokens_cached",
            "truncated",
        ]
        fields = {
            "samplers": ["top_k", "top_p", "infill"],
            "top_k": 40,
            "top_p": 0.9,
            "cache_prompt": True,
        }
        fields |= {"t_max_prompt_ms": 500, "t_max_predict_ms": 10**8, "id_slot": 0, "n_cmpl": 1}
        answer = post("/infill", **GAP, **fields, input_extra=[], model="", response_fields=wanted)
        self.assertEqual(sorted(answer), sorted(wanted))
        self.assertIn("`mirostat`", post("/infill", **GAP, mirostat=2)[1])

    def test_a_suffix_in_a_completion(self):
        choice = post("/v1/completions", prompt="def f(x):", suffix="\nreturn")["choices"][0]
        self.assertEqual((choice["text"], choice["finish_reason"]), ("".join(LINES), "stop"))
        self.assertIn("`suffix`", post("/v1/completions", prompt=[1], suffix="a")[1])

    def test_a_model_without_the_tokens_refuses(self):
        with Server(PLAIN, "--kv-memory", "4MiB") as plain:
            for answer in (
                post("/infill", plain, **GAP),
                post("/v1/completions", plain, prompt="a", suffix="b"),
            ):
                self.assertEqual(answer[0], 400)
                self.assertIn("no tokens for filling in the middle", answer[1])

    def test_tokens_and_back(self):
        text = " é<|im_end|>\n"
        ids = post("/tokenize", content=text)["tokens"]
        self.assertEqual(len(ids), 5)
        self.assertEqual(post("/detokenize", tokens=ids), {"content": text})
        self.assertEqual(
            post("/tokenize", content=text, parse_special=False)["tokens"], list(text.encode())
        )
        pieces = post("/tokenize", content="aé", with_pieces=True)["tokens"]
        self.assertEqual([each["piece"] for each in pieces], ["a", [0xC3], [0xA9]])
        self.assertEqual(post("/detokenize", tokens=[10**6])[0], 400)


with Server(scripted.export_reciter("coder"), "--threads", 1, "--kv-memory", "4MiB") as coder:
    sys.exit(not unittest.main(argv=sys.argv[:1], exit=False).result.wasSuccessful())
