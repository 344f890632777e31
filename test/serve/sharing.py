"""Usage: sharing.py MODEL.so

No request keeps the steps, the queue, the cache or the memory from the others.
"""

import json
import select
import sys
import unittest
from contextlib import ExitStack

from harness import (
    ENDLESS,
    TIMEOUT,
    Server,
    memory_of_blocks,
    read_response,
    request_bytes,
    wait_until,
)

model = sys.argv[1]
SHORT = {"prompt": "Once", "max_tokens": 5, "temperature": 0, "ignore_eos": True}
SCORED = {"prompt": "The", "n": 128, "logprobs": 20, "ignore_eos": True}
CHAT = "/v1/chat/completions"


class Sharing(unittest.TestCase):
    def start(self, *flags):
        server = self.enterContext(Server(model, "--threads", 1, *flags))
        self.expected = server.complete(SHORT)["choices"]
        return server

    def assert_serves(self, server):
        self.assertEqual(server.complete(SHORT)["choices"], self.expected)

    def assert_refuses(self, server, data, status, code):
        found, answer = server.exchange(data)
        self.assertEqual((found, json.loads(answer)["error"]["code"]), (status, code))

    def test_a_newcomer_passes_large_requests(self):
        """Each of these outlasts the test, so any answer at all has overtaken it."""
        many, long = ENDLESS | {"n": 128}, {"prompt": [5] * 250_000}
        small_cache = ["--kv-memory", memory_of_blocks(model, 100)]
        for flags, bodies in [
            ([], [many] * 3),
            ([], [long]),
            (small_cache, [many | {"max_tokens": 3000}]),
        ]:
            with self.subTest(flags=flags, requests=len(bodies)), ExitStack() as clients:
                server = self.start(*flags)
                for body in bodies:
                    clients.enter_context(server.send(request_bytes(body)))
                choices = sum(body.get("n", 1) for body in bodies)
                server.wait_for(requests=choices)
                self.assert_serves(server)
                self.assertGreater(server.metrics()["requests"], choices * 0.9)

    def test_users_do_not_see_each_others_prompts(self):
        server = self.start()

        def cached(headers="", **fields):
            data = request_bytes(SHORT | {"prompt": [7] * 70} | fields, headers=headers)
            usage = json.loads(server.exchange(data)[1])["usage"]
            return usage["prompt_tokens_details"]["cached_tokens"]

        scopes = [{}, {"user": "a"}, {"user": "b"}, {"safety_identifier": "a"}, {"cache_salt": "a"}]
        scopes += [{"user": "a", "cache_salt": "b"}, {"user": "ab"}]
        scopes += [{"headers": f"Authorization: Bearer {key}\r\n"} for key in "ab"]
        self.assertEqual([cached(**scope) for scope in scopes], [0] * len(scopes))
        self.assertEqual([cached(**scope) for scope in scopes], [69] * len(scopes))

    def test_a_request_that_needs_too_much_memory(self):
        server = self.start("--request-memory", "8MiB")
        biases = dict.fromkeys(map(str, range(320)), 0)
        for body in [
            SCORED | {"max_tokens": 1000},
            SCORED | {"max_tokens": 1000, "stop": "\0never"},
            SHORT | {"prompt": [5] * 10_000, "n": 128},
            SHORT | {"prompt": [5] * 7600, "n": 128, "logit_bias": biases},
            SHORT | {"prompt": "a" * 240_000},
            SHORT | {"metadata": [{}] * 100_000},
            json.dumps(SHORT).encode().ljust(4 << 20),
        ]:
            with self.subTest(str(body)[:100]):
                self.assert_refuses(server, request_bytes(body), 413, "request_too_large")
                self.assert_serves(server)
        server.wait_for_idle()

    def test_a_stream_holds_only_what_is_unread(self):
        server = self.start("--request-memory", "8MiB")
        before = server.metrics()["steps_total"]
        with server.send(request_bytes(SCORED | {"max_tokens": 9000, "stream": True})) as unread:
            wait_until(lambda: server.metrics()["steps_total"] > before)
            server.wait_for(requests=0)
            last = read_response(unread)[1].split(b"data: ")[-1]
        self.assertEqual(json.loads(last)["error"]["code"], "request_too_large")
        server.wait_for_idle()

    def test_large_requests_leave_memory_for_small_ones(self):
        server = self.start("--request-memory", "8MiB")
        large = request_bytes(json.dumps(SHORT).encode().ljust(500_000))
        with ExitStack() as clients:
            # Each holds its body, so 17 are too many.
            unfinished = [clients.enter_context(server.send(large[:-1])) for _ in range(17)]
            status, answer = read_response(select.select(unfinished, [], [], TIMEOUT)[0][0])
            self.assertEqual((status, json.loads(answer)["error"]["code"]), (429, "memory_full"))
            self.assert_serves(server)
        server.wait_for_idle()
        self.assertEqual(server.exchange(large)[0], 200)

    def test_a_huge_text_is_too_long_for_the_context(self):
        server = self.start("--kv-memory", "1MiB")
        text = "été " * 250_000
        chat = request_bytes({"messages": [{"role": "user", "content": text}]}, CHAT)
        for data in request_bytes({"prompt": text}), chat:
            self.assert_refuses(server, data, 400, "context_length_exceeded")

    def test_a_long_answer_comes_in_pieces(self):
        server = self.start()
        request = SCORED | {"max_tokens": 10, "seed": 1}
        choices = server.complete(request)["choices"]
        self.assertGreater(len(json.dumps(choices)), 500_000)
        last = server.complete(request | {"n": 1, "seed": 128})["choices"][0]
        self.assertEqual(choices[-1], last | {"index": 127})


unittest.main(argv=sys.argv[:1])
