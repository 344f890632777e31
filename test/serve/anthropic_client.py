"""Usage: anthropic_client.py TEMPLATES

/v1/messages, as Anthropic's own client sees it. The model recites the script whose letter ends the
latest message.
"""

import json
import sys
import unittest
from pathlib import Path

import anthropic
import scripted
from harness import Server, request_bytes

scripted.SCRIPTS["B"] = ['<tool_call>\n{"name": "f", "arguments": {"n": ', '"seven"}}</tool_call>']
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [{"name": "f", "description": "d", "input_schema": SCHEMA}]
TOOLS.append({"name": "g", "input_schema": {"type": "object"}})
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
SYSTEM = "You are an agent. " * 10


def user(content):
    return {"role": "user", "content": content}


def client_with(**key):
    direct = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=server.url, max_retries=0, http_client=direct, **key)


def blocks_of(message):
    return [
        block.model_dump(include={"type", "text", "thinking", "name", "input"})
        for block in message.content
    ]


def create(*messages, **options):
    """The whole answer, which a stream must add up to as well."""
    options = {"model": "m", "messages": messages, "max_tokens": 100} | options
    whole = client.messages.create(**options)
    anthropic.types.Message.model_validate(whole.to_dict())
    with client.messages.stream(**options) as stream:
        events = [event for event in stream if event.type.startswith(("message", "content_block"))]
        streamed = stream.get_final_message()
    assert blocks_of(streamed) == blocks_of(whole), streamed
    assert (streamed.stop_reason, streamed.stop_sequence) == (
        whole.stop_reason,
        whole.stop_sequence,
    )
    assert prompt_tokens(streamed) == prompt_tokens(whole)
    edges = [
        (each.type, each.index)
        for each in events
        if each.type.endswith(("block_start", "block_stop"))
    ]
    assert edges == [
        (f"content_block_{edge}", index)
        for index in range(len(whole.content))
        for edge in ("start", "stop")
    ]
    return whole


def prompt_tokens(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


def count(*messages, **options):
    return client.messages.count_tokens(model="m", messages=messages, **options).input_tokens


def openai_chat(*messages, **fields):
    body = {"messages": messages, "reasoning_effort": "none", "temperature": 0} | fields
    status, answer = server.exchange(
        request_bytes(body, "/v1/chat/completions", headers="x-api-key: k\r\n")
    )
    return json.loads(answer) if status == 200 else json.loads(answer)["error"]


class Messages(unittest.TestCase):
    def assert_refused(self, kind, part, *messages, **options):
        with self.assertRaisesRegex(kind, part) as caught:
            create(*messages or [user("T")], **options)
        self.assertEqual(caught.exception.body["type"], "error")
        return caught.exception.body["error"]["type"]

    def test_text_and_why_it_stops(self):
        for options, expected in [
            ({}, ("It is so. STOP here", "end_turn", None)),
            ({"stop_sequences": ["here", "STOP"]}, ("It is so. ", "stop_sequence", "STOP")),
            ({"max_tokens": 1}, ("It is ", "max_tokens", None)),
        ]:
            answer = create(user("T"), **options)
            self.assertEqual(
                (answer.content[0].text, answer.stop_reason, answer.stop_sequence), expected
            )

    def test_a_loop_of_calls_with_thinking(self):
        options = THINKING | {"tools": TOOLS, "system": SYSTEM}
        first = create(user("C"), **options)
        self.assertEqual(
            blocks_of(first),
            [
                {"type": "thinking", "thinking": "Hm, so."},
                {"type": "text", "text": "Let me see."},
                {"type": "tool_use", "name": "f", "input": {"n": 7}},
                {"type": "tool_use", "name": "g", "input": {"o": {"k": [1]}}},
            ],
        )
        self.assertEqual(first.stop_reason, "tool_use")
        ids = [block.id for block in first.content[2:]]
        results = [
            {"type": "tool_result", "tool_use_id": ids[0], "content": "no", "is_error": True}
        ]
        results.append(
            {
                "type": "tool_result",
                "tool_use_id": ids[1],
                "content": [{"type": "text", "text": "T"}],
            }
        )
        history = [user("C"), {"role": "assistant", "content": first.content}, user(results)]
        second = create(*history, **options)
        self.assertEqual(second.stop_reason, "end_turn")
        self.assertGreaterEqual(second.usage.cache_read_input_tokens, prompt_tokens(first) - 32)
        self.assertEqual(count(*history, **options), prompt_tokens(second))

        # Each byte of a prompt is a token, and the same chat in OpenAI's form has as many.
        calls = [
            {"id": block.id, "function": {"name": block.name, "arguments": block.input}}
            for block in first.content[2:]
        ]
        functions = [
            {"name": "f", "description": "d", "parameters": SCHEMA},
            {"name": "g", "parameters": {"type": "object"}},
        ]
        theirs = openai_chat(
            {"role": "system", "content": SYSTEM},
            user("C"),
            {
                "role": "assistant",
                "content": "Let me see.",
                "reasoning_content": "Hm, so.",
                "tool_calls": calls,
            },
            {"role": "tool", "tool_call_id": ids[0], "content": "Error: no"},
            {"role": "tool", "tool_call_id": ids[1], "content": "T"},
            tools=[{"type": "function", "function": each} for each in functions],
            reasoning_effort="low",
        )
        self.assertEqual(theirs["usage"]["prompt_tokens"], prompt_tokens(second))

    def test_a_call_is_whole_or_absent(self):
        cut = create(user("C"), tools=TOOLS, max_tokens=7)
        self.assertEqual((cut.content[-1].type, cut.stop_reason), ("text", "max_tokens"))
        broken = create(user("B"), tools=TOOLS)
        self.assertEqual(
            (broken.stop_reason, [each.type for each in broken.content]), ("end_turn", ["text"])
        )
        self.assertIn('"seven"', broken.content[0].text)

    def test_the_choice_of_tools(self):
        def names(**choice):
            answer = create(
                user("C"), tools=TOOLS, tool_choice=choice, max_tokens=400, extra_body={"seed": 1}
            )
            return [block.name for block in answer.content if block.type == "tool_use"]

        self.assertEqual(names(type="auto", disable_parallel_tool_use=True), ["f"])
        self.assertEqual(names(type="none"), [])
        self.assert_refused(
            anthropic.BadRequestError,
            "not among",
            tools=TOOLS,
            tool_choice={"type": "tool", "name": "h"},
        )

    def test_thinking_may_be_left_out(self):
        answer = create(user("C"), thinking={"type": "adaptive", "display": "omitted"})
        self.assertEqual(blocks_of(answer)[0], {"type": "thinking", "thinking": ""})

    def test_a_schema_holds(self):
        schema = {
            "type": "object",
            "properties": {"z": {"const": 1}},
            "required": ["z"],
            "additionalProperties": False,
        }
        answer = create(
            user("T"),
            output_config={"format": {"type": "json_schema", "schema": schema}},
            extra_body={"seed": 1},
        )
        self.assertEqual(json.loads(answer.content[-1].text), {"z": 1})

    def test_a_billing_header_does_not_spoil_the_prefix(self):
        plain = create(user("T"), system=SYSTEM)
        header = "x-anthropic-billing-header: cc_version=2.1.9.{0}; cc_entrypoint=cli; cch={0};"
        for system in (
            [
                {"type": "text", "text": header.format("a1")},
                {"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}},
            ],
            header.format("b22") + SYSTEM,
            header.format("c333").rstrip(";") + "\r\n\r\n" + SYSTEM,
        ):
            answer = create(user("T"), system=system)
            self.assertEqual(
                (prompt_tokens(answer), answer.usage.input_tokens), (prompt_tokens(plain), 1)
            )
        other = create(user("T"), system=SYSTEM, metadata={"user_id": "another"})
        self.assertEqual(other.usage.cache_read_input_tokens, 0)

    def test_a_last_message_of_the_assistant_is_continued(self):
        begun = {"role": "assistant", "content": "Well T"}
        answer = create(user("?"), begun)
        self.assertEqual(answer.content[0].text, "It is so. STOP here")
        theirs = openai_chat(
            user("?"), begun, continue_final_message=True, add_generation_prompt=False
        )
        self.assertEqual(theirs["choices"][0]["message"]["content"], answer.content[0].text)
        thought = openai_chat(
            user("?"), begun | {"content": "<think>T"}, continue_final_message=True
        )
        self.assertEqual(
            thought["choices"][0]["message"]["reasoning_content"], "It is so. STOP here"
        )
        for name, fields in {
            "add_generation_prompt": {"add_generation_prompt": True},
            "continue_final_message": {"response_format": {"type": "json_object"}},
        }.items():
            self.assertEqual(
                openai_chat(user("?"), begun, continue_final_message=True, **fields)["param"], name
            )
        self.assertIn(
            "the assistant's", openai_chat(user("T"), continue_final_message=True)["message"]
        )

    def test_every_format_can_be_continued(self):
        for template in sorted(Path(sys.argv[1]).glob("*.jinja")):
            with Server("reciter.so", "--chat-template", template, "--kv-memory", "4MiB") as other:
                body = {
                    "messages": [user("?"), {"role": "assistant", "content": "Well T"}],
                    "stop_sequences": ["STOP"],
                }
                answer = other.complete(body, "/v1/messages")
                self.assertEqual(
                    answer["content"], [{"type": "text", "text": "It is so. "}], template
                )

    def test_errors_and_keys(self):
        bad = anthropic.BadRequestError
        image = {"type": "image", "source": {"type": "url", "url": "a"}}
        self.assertEqual(
            self.assert_refused(bad, r"messages\[0\].content\[0\].source.type", user([image])),
            "invalid_request_error",
        )
        self.assert_refused(bad, "prompt is too long", user("T" * 3000))
        self.assertGreater(count(user("T" * 3000)), 3000)
        self.assert_refused(
            bad, r"tools\[0\].type", tools=[{"type": "web_search_20250305", "name": "web_search"}]
        )
        self.assert_refused(bad, "`container`", container="a")
        with self.assertRaisesRegex(anthropic.AuthenticationError, "authentication_error"):
            client_with(api_key="wrong").models.list()
        listed = client_with(auth_token="k").models.list().data
        self.assertEqual(
            [anthropic.types.ModelInfo.model_validate(each.to_dict()).id for each in listed],
            ["reciter"],
        )
        edits = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
        client.beta.messages.create(
            model="m", messages=[user("T")], max_tokens=1, context_management=edits
        )


with Server(
    scripted.export_reciter("reciter"), "--threads", 1, "--kv-memory", "8MiB", "--api-key", "k"
) as server:
    client = client_with(api_key="k")
    sys.exit(not unittest.main(argv=sys.argv[:1], exit=False).result.wasSuccessful())
