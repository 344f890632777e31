"""Images through the server: its protocols, its caches, and requests in company."""

import json
import random
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pictures import FIXTURES, SMALL, WIDE, address, encoded, plain_png, turn, user

sys.path.append(str(Path(__file__).parents[1] / "serve"))
from harness import Server, memory_of_blocks, request_bytes

CHAT = "/v1/chat/completions"
# With tiles; with attention in both directions and a window; with a state and positions in parts.
MODELS = ["idefics3.so", "gemma3.so", "qwen3.5.so"]
GREEDY = {"max_tokens": 6, "temperature": 0, "logprobs": True, "ignore_eos": True}
RED, BLUE = plain_png(40, 30, (255, 0, 0)), plain_png(40, 30, (0, 0, 255))
LONG = "Some text that fills more than two blocks of the cache, and so is worth reusing. "


def serve(model, *flags):
    return Server(
        model, "--threads", 2, *([] if "--kv-memory" in flags else ["--kv-memory", "16MiB"]), *flags
    )


def ask(server, *messages, **fields):
    """The answer with its log-probabilities, and the tokens that were reused."""
    answer = server.complete(GREEDY | {"messages": messages} | fields, CHAT)
    return answer["choices"], answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def refusal(server, body, path=CHAT):
    status, answer = server.exchange(request_bytes(body, path))
    return status, json.loads(answer)["error"]["message"]


def views(server):
    return server.wait_for_idle()["image_views_total"]


class Images(unittest.TestCase):
    def test_the_cache_tells_pictures_apart(self):
        for model in MODELS:
            with (
                self.subTest(model),
                serve(model, "--prefix-memory", 0) as fresh,
                serve(model) as server,
            ):
                red, blue = (ask(fresh, user(LONG, each, LONG))[0] for each in (RED, BLUE))
                self.assertNotEqual(red, blue)
                answers = [ask(server, user(LONG, each, LONG)) for each in (RED, BLUE, RED, BLUE)]
                self.assertEqual([choices for choices, _ in answers], [red, blue, red, blue])
                self.assertGreater(answers[2][1], 2 * len(LONG) - 32)
                # Where a state is needed, the first to part from a prompt leaves one for the next.
                least = 32 if model == "qwen3.5.so" else 64
                self.assertIn(ask(server, user(LONG, SMALL, LONG))[1], range(least, len(LONG) + 20))

    def test_the_tower_reads_an_image_once(self):
        for model in MODELS:
            with self.subTest(model), serve(model) as server:
                first = user(WIDE, "What?")
                reply = ask(server, first, n=3)[0][0]["message"]["content"]
                read = views(server)
                self.assertEqual(read, 10 if model == "idefics3.so" else 1)
                ask(server, first, turn("assistant", reply), user("Why?"))
                ask(server, user("Other text comes first.", WIDE))
                self.assertEqual(views(server), read)
                ask(server, first, cache_salt="another user")
                self.assertEqual(views(server), 2 * read)

    def test_company_preemption_and_speculation_change_no_bit(self):
        rng = random.Random(0)
        parts = [WIDE, SMALL, RED, BLUE, "a", "ab ab ab ab", LONG]
        requests = [
            {"messages": [user(*rng.choices(parts, k=rng.randint(1, 3)))], "seed": seed}
            | {"temperature": rng.choice([0, 1]), "repetition_penalty": 1.1, "max_tokens": 40}
            for seed in range(40)
        ]
        for model in MODELS:
            with serve(model, "--prefix-memory", 0, "--speculate", "off") as alone:
                expected = [ask(alone, **request)[0] for request in requests]
            tight = ["--kv-memory", memory_of_blocks(model, 16), "--batch-size", 7]
            for flags in ["--speculate", "lookup"], tight:
                with self.subTest(model=model, flags=flags), serve(model, *flags) as server:
                    with ThreadPoolExecutor(8) as pool:
                        got = list(pool.map(lambda each, to=server: ask(to, **each)[0], requests))
                    self.assertEqual(got, expected)
                    server.wait_for_idle()

    def test_every_protocol_takes_them(self):
        with serve("gemma3.so") as server:
            expected = server.complete(
                {"messages": [user("A", WIDE, "B")], "temperature": 0, "max_tokens": 6}, CHAT
            )
            text, tokens = (
                expected["choices"][0]["message"]["content"],
                expected["usage"]["prompt_tokens"],
            )
            source = {"type": "base64", "media_type": "image/png", "data": encoded(WIDE)}
            image = {"type": "image", "source": source}
            blocks = [{"type": "text", "text": "A"}, image, {"type": "text", "text": "B"}]
            body = {"messages": [{"role": "user", "content": blocks}]}
            answer = server.complete(body | {"temperature": 0, "max_tokens": 6}, "/v1/messages")
            self.assertEqual(answer["content"][0]["text"], text)
            self.assertEqual(
                server.complete(body, "/v1/messages/count_tokens")["input_tokens"], tokens
            )
            source["data"] = "AAAA"
            self.assertIn(
                "messages[0].content[1].source.data", refusal(server, body, "/v1/messages")[1]
            )

            image = {"type": "input_image", "image_url": address(WIDE), "detail": "auto"}
            parts = [
                {"type": "input_text", "text": "A"},
                image,
                {"type": "input_text", "text": "B"},
            ]
            body = {
                "input": [{"role": "user", "content": parts}],
                "temperature": 0,
                "max_output_tokens": 6,
            }
            self.assertEqual(
                server.complete(body, "/v1/responses")["output"][0]["content"][0]["text"], text
            )

    def test_text_that_spells_a_marker_stays_text(self):
        def tokens(text):
            return server.complete({"messages": [user(WIDE, text)], "max_tokens": 1}, CHAT)[
                "usage"
            ]["prompt_tokens"]

        with serve("idefics3.so") as server:
            self.assertEqual(tokens("<image>"), tokens("x" * len("<image>")))

    def test_what_cannot_be_shown_is_refused(self):
        def at(url):
            return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}

        jpeg = (FIXTURES / "images/plain.jpg").read_bytes()
        with serve("qwen3.5.so") as server:
            for message, words in [
                (at(server.url + "/icon.svg"), "fetches nothing"),
                (at("file:///etc/hostname"), "fetches nothing"),
                (at("data:image/png;base64,?"), "not base64"),
                (user(b"BM" + bytes(100)), "not a PNG, JPEG, WebP or GIF"),
                (user(jpeg[:-40]), "JPEG file cannot be read"),
                (user(plain_png(60_000, 60_000, rows=1)), "60000 x 60000 pixels"),
                (user(plain_png(500, 2)), "200 times the other"),
                (user(*[SMALL] * 101), "100 images"),
                (turn("assistant", SMALL), "must be text"),
            ]:
                status, error = refusal(server, {"messages": [message]})
                self.assertEqual(status, 400, error)
                self.assertRegex(error, rf"messages\[0\]\.content\[\d+\].*{words}")
            # A photo is larger than any request of text.
            self.assertEqual(
                ask(server, user(SMALL + bytes(8 << 20)))[0], ask(server, user(SMALL))[0]
            )
        with serve("blind.so") as server:
            self.assertIn("takes no images", refusal(server, {"messages": [user(SMALL)]})[1])

    def test_text_alone_is_as_without_a_tower(self):
        with serve("gemma3.so") as server, serve("blind.so") as blind:
            self.assertEqual(ask(server, user(LONG)), ask(blind, user(LONG)))
            listed = [json.loads(each.get("/v1/models")[1])["data"][0] for each in (server, blind)]
            self.assertEqual([each["images"] for each in listed], [True, False])


unittest.main(argv=sys.argv[:1])
