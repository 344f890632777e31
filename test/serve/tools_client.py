"""Usage: tools_client.py RECITER.so BABBLER.so TEMPLATES

Tools, reasoning and schemas through both routes, as OpenAI's own client sees them. scripted.py
makes the models.
"""

import json
import subprocess
import sys
import unittest
from contextlib import contextmanager
from pathlib import Path

import openai
import pydantic
from harness import Server

reciter, babbler, templates = sys.argv[1], sys.argv[2], Path(sys.argv[3])
FLAGS = ["--threads", 1, "--kv-memory", "4MiB"]
SMALL = {"type": "object", "required": ["z", "a"], "additionalProperties": False}
SMALL["properties"] = {"z": {"type": "boolean"}, "a": {"type": "string", "enum": ["x", "y"]}}
FUNCTIONS = [{"name": "f", "parameters": SMALL}, {"name": "g", "parameters": {"properties": {}}}]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
FLAT_TOOLS = [{"type": "function", "strict": False} | function for function in FUNCTIONS]
CALLS = [("f", '{"n":7}'), ("g", '{"o":{"k":[1]}}')]


class Small(pydantic.BaseModel):
    z: bool


@contextmanager
def serving(model, *flags):
    with Server(model, *FLAGS, *flags) as server:
        direct = openai.DefaultHttpxClient(trust_env=False)
        yield openai.OpenAI(
            base_url=server.url + "/v1", api_key="-", max_retries=0, http_client=direct
        )


def valid(response):
    return type(response).model_validate(response.to_dict())


def user(text):
    return {"role": "user", "content": text}


def calls_of(message):
    return [(call.function.name, call.function.arguments) for call in message.tool_calls or []]


def chat(client, cue="C", **options):
    """The one choice, which a stream must add up to as well."""
    options = {"model": "m", "messages": [user(cue)], "seed": 1, "max_tokens": 600} | options
    whole = valid(client.chat.completions.create(**options)).choices[0]
    parts = [
        valid(chunk).choices[0] for chunk in client.chat.completions.create(stream=True, **options)
    ]
    calls = []
    for call in (call for part in parts for call in part.delta.tool_calls or []):
        if call.id:
            calls.append((call.function.name, ""))
        assert call.index == len(calls) - 1
        calls[-1] = (calls[-1][0], calls[-1][1] + call.function.arguments)
    assert calls == calls_of(whole.message), calls
    for key in "content", "reasoning_content":
        text = "".join(getattr(part.delta, key, None) or "" for part in parts)
        assert text == (getattr(whole.message, key, None) or ""), text
    assert [part.finish_reason for part in parts if part.finish_reason] == [whole.finish_reason]
    if whole.logprobs:
        assert [t for part in parts for t in part.logprobs.content] == whole.logprobs.content
    return whole


class Recited(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.client = cls.enterClassContext(serving(reciter))

    def prompt_tokens(self, messages, **options):
        answer = self.client.chat.completions.create(
            model="m", messages=messages, max_tokens=1, **options
        )
        return answer.usage.prompt_tokens

    def test_reasoning_text_and_two_calls(self):
        choice = chat(self.client, tools=TOOLS, logprobs=True)
        message = choice.message
        self.assertEqual((message.reasoning_content, message.content), ("Hm, so.", "Let me see."))
        self.assertEqual((calls_of(message), choice.finish_reason), (CALLS, "tool_calls"))
        self.assertEqual(len({call.id for call in message.tool_calls}), 2)
        self.assertEqual(len(choice.logprobs.content), 10)

        results = [
            {"role": "tool", "tool_call_id": call.id, "content": "T"} for call in message.tool_calls
        ]
        after = chat(self.client, messages=[user("C"), message, *results], tools=TOOLS)
        self.assertEqual(
            (after.message.content, after.finish_reason), ("It is so. STOP here", "stop")
        )

    def test_one_call_only(self):
        choice = chat(self.client, tools=TOOLS, parallel_tool_calls=False)
        self.assertEqual(
            (calls_of(choice.message), choice.finish_reason), (CALLS[:1], "tool_calls")
        )

    def test_a_cut_call_ends_with_length(self):
        for more in {}, {"parallel_tool_calls": False}:
            choice = chat(self.client, tools=TOOLS, max_tokens=7, **more)
            self.assertEqual(
                (calls_of(choice.message), choice.finish_reason), ([("f", '{"n":')], "length")
            )

    def test_a_call_of_the_wrong_types_is_text(self):
        function = {"name": "f", "parameters": {"properties": {"n": {"type": "boolean"}}}}
        options = {"model": "m", "messages": [user("C")]}
        options["tools"] = [{"type": "function", "function": function}, TOOLS[1]]
        message = self.client.chat.completions.create(**options).choices[0].message
        self.assertIn('{"name": "f", "arguments": {"n":7}}\n</tool_call>', message.content)
        self.assertEqual(calls_of(message), CALLS[1:])

        # A stream has sent its start already, so must not report it as finished.
        *_, last = self.client.chat.completions.create(stream=True, **options)
        self.assertEqual(last.choices[0].finish_reason, "stop")
        tools = [{"type": "function", "strict": False} | function]
        *_, last = self.client.responses.create(model="m", input="C", tools=tools, stream=True)
        calls = [item for item in last.response.output if item.type == "function_call"]
        self.assertEqual([call.status for call in calls], ["incomplete", "completed"])

    def test_without_tools_a_call_is_text(self):
        message = chat(self.client).message
        self.assertEqual((message.tool_calls, message.content.count("<tool_call>")), (None, 2))

    def test_stops_and_special_tokens(self):
        self.assertEqual(chat(self.client, "T", stop="STOP").message.content, "It is so. ")
        shown = {"extra_body": {"skip_special_tokens": False}}
        self.assertIn("is <|im_start|>so", chat(self.client, "T", **shown).message.content)
        self.assertIn(
            "<|im_start|>",
            self.client.completions.create(model="m", prompt="T", **shown).choices[0].text,
        )

    def test_what_reaches_the_template(self):
        """Each byte is a token, and so is each tag that the template writes."""
        usual = self.prompt_tokens([user("T")])
        off = {"chat_template_kwargs": {"enable_thinking": False}}
        self.assertEqual(self.prompt_tokens([user("T")], extra_body=off), usual + 2)
        self.assertEqual(self.prompt_tokens([user("T")], reasoning_effort="none"), usual + 2)
        self.assertEqual(self.prompt_tokens([user("T") | {"name": "Ann"}]), usual + 4)
        self.assertEqual(self.prompt_tokens([user("</think>T")]), usual + 8)
        silent = {"role": "assistant", "content": None}
        self.assertEqual(
            self.prompt_tokens([silent | {"reasoning_content": "abc"}, user("T")]),
            self.prompt_tokens([silent, user("T")]) + 5,
        )

    def test_refusals_name_their_field(self):
        unknown = {"type": "function", "function": {"name": "h"}}
        strict = {"name": "f", "strict": True, "parameters": {"not": {"required": ["a"]}}}
        for options, name in [
            ({"tools": [{"type": "custom"}]}, "tools"),
            (
                {"tools": [{"type": "function", "function": strict}], "tool_choice": "required"},
                "tools",
            ),
            ({"tools": TOOLS, "tool_choice": unknown}, "tool_choice"),
            ({"tool_choice": "always"}, "tool_choice"),
            ({"extra_body": {"chat_template_kwargs": {"messages": []}}}, "chat_template_kwargs"),
            (
                {
                    "response_format": {
                        "type": "json_schema",
                        "json_schema": {"schema": {"enum": []}},
                    }
                },
                "response_format",
            ),
            ({"messages": [{"role": "tool", "content": "a"}]}, "messages[0].tool_call_id"),
        ]:
            with self.subTest(options), self.assertRaises(openai.BadRequestError) as caught:
                chat(self.client, **options)
            self.assertEqual(caught.exception.param, name)

    def test_responses_and_their_events(self):
        options = {"model": "m", "input": "C", "tools": FLAT_TOOLS}
        whole = valid(self.client.responses.create(**options))
        events = list(map(valid, self.client.responses.create(stream=True, **options)))
        self.assertEqual([event.sequence_number for event in events], list(range(len(events))))
        self.assertEqual(events[0].response.id, events[-1].response.id)
        self.assertEqual(events[-1].type, "response.completed")
        for response in whole, events[-1].response:
            reasoning, _, *calls = response.output
            self.assertEqual(
                (reasoning.content[0].text, response.output_text), ("Hm, so.", "Let me see.")
            )
            self.assertEqual([(call.name, call.arguments) for call in calls], CALLS)
            self.assertEqual(response.usage.output_tokens_details.reasoning_tokens, 4)
        for index, item in enumerate(events[-1].response.output):
            first, *inner, last = [e for e in events if getattr(e, "output_index", None) == index]
            self.assertEqual((first.type, first.item.id), ("response.output_item.added", item.id))
            self.assertEqual((last.type, last.item), ("response.output_item.done", item))
            self.assertEqual({event.item_id for event in inner}, {item.id})
            text = "".join(event.delta for event in inner if event.type.endswith(".delta"))
            self.assertEqual(text, getattr(item, "arguments", None) or item.content[0].text)
        with self.client.responses.stream(**options) as stream:
            self.assertEqual(len(stream.get_final_response().output), 4)

    def test_items_make_the_same_prompt_as_messages(self):
        output = self.client.responses.create(model="m", input="C", tools=FLAT_TOOLS).output
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": "T"}
            for call in output[2:]
        ]
        after = self.client.responses.create(model="m", input=[user("C"), *output, *results])
        self.assertEqual(after.output_text, "It is so. STOP here")
        message = chat(self.client, tools=TOOLS).message
        answers = [
            {"role": "tool", "tool_call_id": c.id, "content": "T"} for c in message.tool_calls
        ]
        self.assertEqual(
            after.usage.input_tokens, self.prompt_tokens([user("C"), message, *answers])
        )

    def test_what_a_coding_agent_sends(self):
        tools = [
            *FLAT_TOOLS,
            {"type": "web_search"},
            {"type": "namespace", "name": "n", "tools": []},
        ]
        developer = {"role": "developer", "content": [{"type": "input_text", "text": "Two"}]}
        options = {"model": "m", "tools": tools, "store": False, "prompt_cache_key": "k"}
        options |= {"include": ["reasoning.encrypted_content"], "reasoning": {"summary": "auto"}}
        answer = self.client.responses.create(
            instructions="One", input=[developer, user("C")], **options
        )
        self.assertEqual(
            (answer.output[2].name, answer.ignored_tools), ("f", ["web_search", "namespace"])
        )
        joined = self.client.responses.create(instructions="One\n\nTwo", input="C", **options)
        self.assertEqual(answer.usage.input_tokens, joined.usage.input_tokens)

    def test_a_cut_response_and_stored_state(self):
        options = {"model": "m", "input": "T", "max_output_tokens": 1}
        last = valid(list(self.client.responses.create(stream=True, **options))[-1])
        self.assertEqual(last.type, "response.incomplete")
        self.assertEqual(last.response.incomplete_details.reason, "max_output_tokens")
        with self.assertRaisesRegex(openai.BadRequestError, "stores nothing"):
            self.client.responses.create(previous_response_id="resp_1", **options)

    def test_the_runner_has_them_too(self):
        def run(*flags, lines=""):
            command = ["ingot-run", reciter, "--threads", "1", *flags]
            return subprocess.run(command, input=lines, capture_output=True, text=True, check=True)

        Path("tools.json").write_text("\ufeff" + json.dumps(TOOLS, indent=1), newline="\r\n")
        done = run("-m", "chat", "--tools", "tools.json", "--stop", "STOP", lines="C\none\nT\n")
        first, *calls, last = done.stdout.splitlines()
        self.assertEqual((first, last), ("Let me see.", "It is so. "))
        self.assertEqual(
            calls, [f'{{"name": "{name}", "arguments": {text}}}' for name, text in CALLS]
        )
        self.assertIn("Hm, so.\n", done.stderr)
        done = run("-i", "T", "--special", "--stop", "so", "--logprobs", "2")
        self.assertEqual(done.stdout, "TIt is <|im_start|>\n")
        self.assertRegex(done.stderr, r"logprob: (\d+ 'It is ' -?0); likeliest: \1, \d+ .* -7\d")


class Constrained(unittest.TestCase):
    """The babbler writes at random, so whatever has a form is the grammar's doing."""

    def assert_small(self, text):
        value = json.loads(text)
        self.assertEqual(list(value), ["z", "a"])
        self.assertIn((value["z"], value["a"]), [(z, a) for z in (True, False) for a in "xy"])

    def test_every_format(self):
        for template in sorted(templates.glob("*.jinja")):
            with (
                self.subTest(template.name),
                serving(babbler, "--chat-template", template) as client,
            ):
                self.check_format(client)

    def check_format(self, client):
        tokens = json.loads(Path(babbler).with_suffix("").joinpath("tokenizer.json").read_text())
        # It ends its reasoning soon, and is eager to call and to stop.
        bias = {token["id"]: 4 for token in tokens["added_tokens"]}
        named = {"type": "function", "function": {"name": "g"}}
        schema = {"type": "json_schema", "json_schema": {"name": "s", "schema": SMALL}}
        strict = [{"type": "function", "function": FUNCTIONS[0] | {"strict": True}}]
        for seed in range(4):
            common = {"seed": seed, "logit_bias": bias}
            choice = chat(client, tools=TOOLS, tool_choice="required", **common)
            self.assertEqual((choice.finish_reason, choice.message.content), ("tool_calls", None))
            for name, arguments in calls_of(choice.message):
                if name == "f":
                    self.assert_small(arguments)
                else:
                    self.assertEqual((name, json.loads(arguments)), ("g", {}))
            choice = chat(client, tools=TOOLS, tool_choice=named, **common)
            self.assertEqual([name for name, _ in calls_of(choice.message)], ["g"])
            message = chat(client, tools=TOOLS, tool_choice="none", max_tokens=60, **common).message
            self.assertEqual((message.tool_calls, "tool_call>" in message.content), (None, False))
            choice = chat(client, tools=strict, **common)
            for _, arguments in (
                calls_of(choice.message) if choice.finish_reason != "length" else []
            ):
                self.assert_small(arguments)
            self.assert_small(chat(client, response_format=schema, **common).message.content)

    def test_schemas_with_and_without_thinking(self):
        with serving(babbler, "--chat-template", templates / "qwen-xml.jinja") as client:
            for thinks in True, False:
                more = {"seed": 1, "chat_template_kwargs": {"enable_thinking": thinks}}
                common = {"model": "m", "extra_body": more}
                parsed = client.chat.completions.parse(
                    messages=[user("a")], response_format=Small, **common
                )
                self.assertIsInstance(parsed.choices[0].message.parsed, Small)
                self.assertEqual(hasattr(parsed.choices[0].message, "reasoning_content"), thinks)
                response = client.responses.parse(input="a", text_format=Small, **common)
                self.assertIsInstance(response.output_parsed, Small)
                self.assertEqual(response.output[0].type == "reasoning", thinks)

            schema = {"type": "json_schema", "json_schema": {"schema": SMALL}}
            options = {"model": "m", "prompt": "a", "max_tokens": 99}
            self.assert_small(
                client.completions.create(extra_body={"response_format": schema}, **options)
                .choices[0]
                .text
            )
            wanted = chat(client, response_format={"type": "json_object"}, reasoning_effort="none")
            self.assertEqual(wanted.message.content[0], "{")

    def test_an_awkward_schema_of_a_tool_is_no_obstacle(self):
        text = {"type": "string", "maxLength": 500_000, "not": {"const": ""}}
        tool = {"name": "f", "parameters": {"properties": {"s": text}, "required": ["s"]}}
        with serving(babbler, "--chat-template", templates / "llama3.jinja") as client:
            options = {"tool_choice": "required", "parallel_tool_calls": False}
            choice = chat(
                client,
                tools=[{"type": "function", "function": tool}],
                logit_bias={ord('"'): 3},
                **options,
            )
            self.assertIsInstance(json.loads(calls_of(choice.message)[0][1])["s"], str)

    def test_the_runner_takes_a_schema(self):
        Path("schema.json").write_text("\ufeff" + json.dumps(SMALL, indent=1), newline="\r\n")
        off = ["--chat-template-kwargs", '{"enable_thinking": false}']
        for flags in [], ["-m", "chat", *off]:
            command = ["ingot-run", babbler, "--json-schema", "schema.json", "-i", " ", *flags]
            self.assert_small(
                subprocess.check_output(command, input=b"Hi\n", stderr=subprocess.DEVNULL)
            )


unittest.main(argv=[sys.argv[0], *sys.argv[4:]], warnings="ignore")
