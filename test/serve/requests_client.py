"""Usage: requests_client.py RECITER.so

What a request may hold beside its messages, and what keeps a stream open. scripted.py makes the
model.
"""

import json
import signal
import sys
import time
import unittest
from pathlib import Path

from harness import Server, request_bytes

CHAT, RESPONSES, TEXT = "/v1/chat/completions", "/v1/responses", "/v1/completions"
QUESTION = {"role": "user", "content": "T"}
FUNCTION = {"name": "f", "parameters": {"type": "object"}}
OTHER = {"name": "g"}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "a", "output": "T"}
BODIES = {CHAT: {"messages": [QUESTION]}, RESPONSES: {"input": "T"}, TEXT: {"prompt": "T"}}
# From the types of OpenAI's SDK.
IDLE_IN_BOTH = {
    "metadata": {"a": "b"},
    "prompt_cache_key": "a",
    "prompt_cache_options": {"mode": "explicit", "ttl": "30m"},
    "prompt_cache_retention": "24h",
    "safety_identifier": "a",
    "service_tier": "flex",
    "store": True,
    "stream_options": {"include_obfuscation": True},
}
IDLE = {
    CHAT: {"prediction": {"type": "content", "content": "a"}, "verbosity": "medium"},
    RESPONSES: {
        "access_programs": {"cyber": "standard"},
        "background_options": {"completion_window": "soonest"},
        "context_management": [],
        "image": {"context_compression": "auto"},
        "include": ["file_search_call.results", "reasoning.encrypted_content"],
        "max_tool_calls": 1,
        "reasoning": {"context": "auto", "mode": "standard", "summary": "auto"},
        "storage_routing": {"routing_key": "a"},
        "truncation": "auto",
    },
}


def post(path, **fields):
    body = BODIES.get(path, {}) | fields
    status, answer = server.exchange(request_bytes(body, path))
    return status, json.loads(answer)


def tokens(path, **fields):
    """Of the prompt and of the reply. Each byte of a prompt is a token."""
    status, answer = post(path, temperature=0, **fields)
    assert status == 200, answer
    names = ("input", "output") if path == RESPONSES else ("prompt", "completion")
    return tuple(answer["usage"][f"{name}_tokens"] for name in names)


class Requests(unittest.TestCase):
    def assert_refused(self, name, path, **fields):
        status, answer = post(path, **fields)
        self.assertEqual((status, answer["error"]["param"]), (400, name))
        self.assertIn(f"`{name}`", answer["error"]["message"])
        return answer["error"]["message"]

    def test_what_cannot_change_the_reply_is_taken(self):
        for path, fields in IDLE.items():
            self.assertEqual(tokens(path, **IDLE_IN_BOTH, **fields), tokens(path))
        tool = {"type": "function"} | FUNCTION
        labels = {"defer_loading": False, "allowed_callers": ["direct"], "output_schema": {}}
        direct = {"id": "b", "caller": {"type": "direct"}, "status": "completed"}
        history = [QUESTION, CALL | direct, RESULT | direct | {"name": "f", "call_id": None}]
        self.assertEqual(
            tokens(RESPONSES, tools=[tool | labels], input=history),
            tokens(RESPONSES, tools=[tool], input=[QUESTION, CALL, RESULT]),
        )

    def test_what_could_is_refused(self):
        self.assert_refused("moderation", CHAT, moderation={"model": "a"})
        for name, value in {
            "prompt_cache_options.prewarm": {"prewarm": True},
            "reasoning.mode": {"mode": "pro"},
            "include": ["message.output_text.logprobs"],
            "tools[0].defer_loading": [{"type": "function", "name": "f", "defer_loading": True}],
        }.items():
            self.assert_refused(name, RESPONSES, **{name.split(".")[0].removesuffix("[0]"): value})

    def test_a_refusal_names_the_item_and_not_its_message(self):
        image = [{"type": "input_image"}]
        items = [QUESTION, CALL, CALL, RESULT | {"output": image}]
        self.assert_refused(
            "input[3].output[0].image_url", RESPONSES, instructions="a", input=items
        )

    def test_a_reference_to_an_item_gets_advice(self):
        for item in {"type": "item_reference", "id": "a"}, {"id": "a"}:
            message = self.assert_refused("input[1].type", RESPONSES, input=[QUESTION, item])
            self.assertIn("set `store` to false", message)

    def test_allowed_tools_are_the_only_ones_shown(self):
        tools = [{"type": "function", "function": each} for each in (FUNCTION, OTHER)]
        choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools[1:]}}
        alone = tokens(CHAT, tools=tools[1:])
        self.assertEqual(tokens(CHAT, tools=tools, tool_choice=choice), alone)
        tools = [{"type": "function"} | each for each in (FUNCTION, OTHER)]
        choice = {"type": "allowed_tools", "mode": "auto", "tools": tools[1:]}
        self.assertEqual(tokens(RESPONSES, tools=tools, tool_choice=choice), alone)

    def test_reasoning_of_earlier_turns_can_be_left_out(self):
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "abc"}]}
        answer = {"role": "assistant", "content": "a"}
        items = [QUESTION, thought, answer, QUESTION]
        without = tokens(RESPONSES, input=[QUESTION, answer, QUESTION])
        self.assertEqual(tokens(RESPONSES, input=items)[0], without[0] + 5)
        current = {"context": "current_turn"}
        self.assertEqual(tokens(RESPONSES, input=items, reasoning=current), without)

    def test_a_limit_beyond_the_context_is_all_that_is_left(self):
        keys = {TEXT: "max_tokens", CHAT: "max_completion_tokens", RESPONSES: "max_output_tokens"}
        for path, key in keys.items():
            for limit in -1, 2048, 2**63:
                self.assertEqual(sum(tokens(path, ignore_eos=True, **{key: limit})), 2048)
            self.assert_refused(key, path, **{key: -2})

    def test_only_its_own_vectors_are_served(self):
        for name in "reciter", "owner/Reciter":
            self.assertEqual(post("/v1/embeddings", model=name, input="a")[0], 200)
        status, answer = post("/v1/embeddings", model="another", input="a")
        self.assertEqual((status, answer["error"]["code"]), (404, "model_not_found"))
        self.assertIn("--model-name", answer["error"]["message"])

    def test_a_silent_stream_gets_comments(self):
        """It writes only control tokens, which have no text, and is paused until one is due."""
        silent = {"stream": True, "ignore_eos": True, "temperature": 0, "max_tokens": 2000}
        body = {"prompt": "T", "n": 32, "logit_bias": {control: 100}} | silent
        request = request_bytes(body, headers="Connection: close\r\n")

        def has_comment():
            with server.send(request) as connection, connection.makefile("rb") as stream:
                while stream.readline().strip():
                    pass
                server.process.send_signal(signal.SIGSTOP)
                time.sleep(5.1)
                server.process.send_signal(signal.SIGCONT)
                return b": keep-alive\n" in stream

        # The pause may fall on the end of a choice, which is an event.
        self.assertTrue(any(has_comment() for _ in range(5)))


tokenizer = Path(sys.argv[1]).with_suffix("") / "tokenizer.json"
control = json.loads(tokenizer.read_text())["added_tokens"][1]["id"]
with Server(sys.argv[1], "--threads", 1, "--kv-memory", "4MiB") as server:
    passed = unittest.main(argv=sys.argv[:1], exit=False).result.wasSuccessful()
sys.exit(not passed)
