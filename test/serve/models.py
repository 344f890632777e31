"""Usage: models.py FIXTURES LONG.so [REQUESTS]

Names, loading and unloading, and damaged files, in a server with several models.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ENDLESS, Server, read_response, request_bytes

fixtures, long = Path(sys.argv[1]), sys.argv[2]
REQUESTS = int(sys.argv[3]) if len(sys.argv) > 3 else 1000
CHAT, TEXT, EMBED, RERANK = (
    f"/v1/{path}" for path in ("chat/completions", "completions", "embeddings", "rerank")
)
# The caches are committed only as they are used, and so large that the weights hardly count.
CACHE = 256 << 20
FLAGS = ["--kv-memory", CACHE, "--threads", 2]
SOURCES = {
    "chat": ["models/llama", "--dtype", "fp32"],
    "embedder": ["embeddings/model"],
    "reranker": ["encoders/yes-or-no"],
    "bert": ["encoders/bert", "--quantize", "int8"],
}
FOUR = ["long.so", "chat.so", "embedder.so", "reranker.so"]


def cap_for(count):
    """The flag under which so many of the models with a cache fit."""
    command = ["ingot-serve", "chat.so", "--port", "0", "--memory-utilization", "1e-9"]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    memory = int(re.search(r"(\d+) bytes of host memory", message)[1])
    return ["--memory-utilization", (count + 0.5) * CACHE / memory]


def post(server, path, **body):
    status, answer = server.exchange(request_bytes(body, path))
    return status, json.loads(answer)


def loaded(server):
    return [
        each["id"] for each in json.loads(server.get("/v1/models")[1])["data"] if each["loaded"]
    ]


def request_for(name, rng):
    def text():
        return " ".join(rng.choices(["the", "little", "story", "end", "a"], k=rng.randint(1, 3)))

    if name == "embedder":
        return EMBED, {"input": [text(), text()]}
    if name == "reranker":
        return RERANK, {"query": "a", "documents": [text(), text()], "truncate": True}
    body = {
        "max_tokens": rng.randint(1, 12),
        "seed": rng.randrange(100),
        "stream": rng.random() < 0.3,
    }
    if name == "chat":
        return CHAT, body | {"messages": [{"role": "user", "content": text()}], "logprobs": True}
    return TEXT, body | {
        "prompt": text() * rng.randint(1, 20),
        "logprobs": 2,
        "n": 2,
        "stream": False,
    }


def results(server, name, path, body):
    """Every number and text of the answer."""
    answer = server.complete(body | {"model": name}, path)
    assert all(each["model"] == name for each in (answer if body.get("stream") else [answer]))
    if body.get("stream"):
        return [event["choices"] for event in answer]
    return answer.get("choices") or answer.get("data") or answer["results"]


class Models(unittest.TestCase):
    def test_a_request_chooses_its_model(self):
        with Server(*FOUR[:2], "bert.so", "reranker.so", *FLAGS) as server:
            listed = json.loads(server.get("/v1/models")[1])["data"]
            self.assertEqual(
                [(each["id"], each["task"]) for each in listed],
                [
                    ("long", "generate"),
                    ("chat", "generate"),
                    ("bert", "embed"),
                    ("reranker", "score"),
                ],
            )
            self.assertEqual(loaded(server), [])
            for name in "chat", "CHAT", "owner/chat":
                self.assertEqual(post(server, TEXT, model=name, prompt="a")[1]["model"], "chat")
            self.assertEqual(loaded(server), ["chat"])
            status, answer = post(server, TEXT, model="gpt-4", prompt="a")
            self.assertEqual((status, answer["error"]["code"]), (404, "model_not_found"))
            self.assertIn("'long', 'chat', 'bert', 'reranker'", answer["error"]["message"])
            self.assertEqual(server.get("/v1/models/gpt-4")[0], 404)
            # Without a name, only one model may fit the route.
            self.assertEqual(post(server, EMBED, input="a")[1]["model"], "bert")
            self.assertEqual(post(server, TEXT, prompt="a")[1]["error"]["param"], "model")
            self.assertEqual(post(server, TEXT, model="bert", prompt="a")[0], 400)

    def test_under_a_cap_each_gives_the_bits_of_a_server_of_its_own(self):
        rng, work = random.Random(0), []
        for file in FOUR:
            name = file.removesuffix(".so")
            with Server(file, *FLAGS) as alone:
                for _ in range(REQUESTS // 4):
                    request = (name, *request_for(name, rng))
                    work.append((request, results(alone, *request)))
        rng.shuffle(work)

        def check(item):
            self.assertEqual(results(server, *item[0]), item[1])
            self.assertLessEqual(len(loaded(server)), 2)

        with Server(*FOUR, *FLAGS, *cap_for(2)) as server, ThreadPoolExecutor(8) as pool:
            list(pool.map(check, work))
            self.assertGreater(server.wait_for_idle()["model_loads_total"], REQUESTS / 50)
            maps = Path(f"/proc/{server.process.pid}/maps").read_text()
            self.assertEqual(sum(f"/{file}" in maps for file in FOUR), 2)

    def test_a_model_stays_for_its_request_and_holds_up_no_other(self):
        with Server(*FOUR[:2], "bert.so", *FLAGS, *cap_for(1)) as server:
            long_prompt = server.send(
                request_bytes(ENDLESS | {"model": "long", "prompt": [7] * 50_000})
            )
            server.wait_for(requests_running=1)
            waiting = server.send(request_bytes({"model": "chat", "prompt": "a"}))
            server.wait_for(requests_waiting=1)
            with server.send(request_bytes({"model": "chat", "prompt": "given up"})):
                server.wait_for(requests_waiting=2)
            server.wait_for(requests_waiting=1)
            for _ in range(20):
                self.assertEqual(post(server, EMBED, model="bert", input="a")[0], 200)
            self.assertEqual(loaded(server), ["long", "bert"])
            long_prompt.close()
            with waiting:
                self.assertEqual(read_response(waiting)[0], 200)
            self.assertEqual(loaded(server), ["chat", "bert"])

    def test_the_models_share_their_threads(self):
        def threads():
            server.wait_for_idle()
            return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

        with Server(*FOUR[:2], "--kv-memory", CACHE, "--threads", 12) as server:
            for name in "long", "chat":
                post(server, TEXT, model=name, prompt="a")
            self.assertIn(threads(), range(12, 23))

    @unittest.skipIf("TSAN_OPTIONS" in os.environ, "the sanitizer itself reads the emptied library")
    def test_a_damaged_file_takes_down_only_its_own_model(self):
        sound = Path("chat.so").read_bytes()
        at = (2 << 20) + 5000
        Path("cut.so").write_bytes(sound[:5000])
        Path("spoilt.so").write_bytes(sound[:at] + b"XYZ" + sound[at + 3 :])
        names = ["chat", "cut", "spoilt", "emptied", "rewritten", "replaced"]
        for name in names[3:]:
            shutil.copy("chat.so", f"{name}.so")

        def ask(name):
            status, answer = post(server, TEXT, model=name, prompt="a", seed=1)
            return answer["choices"] if status == 200 else (status, answer["error"]["code"])

        with Server(*(f"{name}.so" for name in names), *FLAGS) as server:
            self.assertIn("cut cannot be served", server.log)
            expected = ask("chat")
            self.assertEqual([ask("emptied"), ask("rewritten")], [expected] * 2)
            Path("emptied.so").write_bytes(b"")
            Path("rewritten.so").write_bytes(sound)
            shutil.copy("long.so", "replaced.so")
            for name in 2 * ["cut", "spoilt", "emptied", "replaced"]:
                self.assertEqual(ask(name), (500, "model_unusable"), name)
                self.assertEqual([ask("chat"), ask("rewritten")], [expected] * 2)
            Path("emptied.so").write_bytes(sound)
            self.assertEqual(ask("emptied"), expected)


if not Path("long.so").exists():
    shutil.copy(long, "long.so")
for name, (source, *flags) in SOURCES.items():
    command = [
        "ingot",
        "export",
        fixtures / source,
        *flags,
        "--target",
        "native",
        "-o",
        f"{name}.so",
    ]
    subprocess.run(command, check=True)
unittest.main(argv=sys.argv[:1])
