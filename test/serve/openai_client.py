"""Usage: openai_client.py MODEL.so FIXTURE

The API as OpenAI's own client sees it, with every response checked against that client's types.
"""

import array
import math
import subprocess
import sys
import unittest
from pathlib import Path

import openai
from harness import Server
from prometheus_client.parser import text_string_to_metric_families

model, fixture = sys.argv[1], Path(sys.argv[2])
KEY = "sk-test"
HELLO = [{"role": "user", "content": "Tell me a story"}]
STOP_IDS = ["0", "2"]


def client_with(key):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=server.url + "/v1", api_key=key, max_retries=0, http_client=direct
    )


def valid(response):
    return type(response).model_validate(response.to_dict())


def chat(**options):
    defaults = {"model": "my/llama", "messages": HELLO, "max_tokens": 30, "seed": 1}
    response = client.chat.completions.create(**defaults | options)
    return list(map(valid, response)) if options.get("stream") else valid(response)


def complete(**options):
    """Not validated: the client's types lack the nulls that OpenAI sends in these responses."""
    defaults = {"model": "my/llama", "prompt": "The little", "max_tokens": 30, "seed": 1}
    response = client.completions.create(**defaults | options)
    return list(response) if options.get("stream") else response


def said(**options):
    return chat(**options).choices[0].message.content


def run(*flags, **options):
    command = ["ingot-run", model, *map(str, flags)]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, **options).decode()


class Completions(unittest.TestCase):
    def test_samples_as_the_runner_does(self):
        for flags, options in [
            (["-t", 0], {"temperature": 0}),
            (["-t", 0], {"top_p": 0}),
            (["-t", 0.7, "-p", 0.8], {"temperature": 0.7, "top_p": 0.8}),
            (["-p", 1, "--top-k", 5, "--min-p", 0.3], {"extra_body": {"top_k": 5, "min_p": 0.3}}),
            (["-p", 1, "--repeat-penalty", 3], {"extra_body": {"repetition_penalty": 3}}),
        ]:
            expected = run("-i", "The little", "-s", 1, "--max-new-tokens", 30, *flags)
            self.assertEqual(complete(echo=True, **options).choices[0].text + "\n", expected)
            self.assertEqual(
                "The little" + valid(complete(**options)).choices[0].text + "\n", expected
            )

    def test_logprobs_are_those_of_transformers(self):
        ids = list(map(int, (fixture / "tokens.txt").read_text().split()))
        logits = array.array("f", (fixture / "logits.npy").read_bytes()[-len(ids) * 320 * 4 :])
        answer = complete(prompt=ids, echo=True, logprobs=2, max_tokens=0)
        found = answer.choices[0].logprobs
        self.assertEqual((found.token_logprobs[0], len(found.tokens)), (None, len(ids)))
        self.assertEqual(answer.usage.completion_tokens, 0)
        for position in range(1, len(ids)):
            row = logits[320 * (position - 1) : 320 * position]
            mass = math.log(sum(map(math.exp, row)))
            self.assertAlmostEqual(found.token_logprobs[position], row[ids[position]] - mass, 3)
            likeliest = sorted(found.top_logprobs[position].values())[-2:]
            for value, logit in zip(likeliest, sorted(row)[-2:], strict=True):
                self.assertAlmostEqual(value, logit - mass, 3)
        # Sampling does not change them.
        next_token = complete(prompt=ids, max_tokens=1, logprobs=1, temperature=2)
        row = logits[-320:]
        top = max(next_token.choices[0].logprobs.top_logprobs[0].values())
        self.assertAlmostEqual(top, max(row) - math.log(sum(map(math.exp, row))), 3)

    def test_a_stop_token_has_its_logprob(self):
        """lm-eval asks for one token after what it scores, and drops the last entry."""
        options = {"echo": True, "logprobs": 1, "max_tokens": 1, "logit_bias": {"2": 100}}
        stopped = complete(prompt=[5, 6, 7], **options).choices[0]
        scored = complete(prompt=[5, 6, 7, 2], **options | {"max_tokens": 0}).choices[0]
        self.assertEqual((stopped.finish_reason, stopped.logprobs), ("stop", scored.logprobs))
        parts = complete(prompt=[5, 6, 7], stream=True, **options)
        streamed = [value for part in parts for value in part.choices[0].logprobs.token_logprobs]
        self.assertEqual(streamed, scored.logprobs.token_logprobs)

    def test_offsets_count_characters(self):
        choice = complete(prompt="été 🦙 The", echo=True, logprobs=0).choices[0]
        for token, offset in zip(choice.logprobs.tokens, choice.logprobs.text_offset, strict=True):
            if token.isalnum():
                self.assertIn(token, choice.text[offset : offset + len(token) + 1])
        self.assertIn("bytes:\\xf0", choice.logprobs.tokens)

    def test_several_prompts_and_choices(self):
        answer = complete(prompt=["The little", "Once"], n=2)
        singles = [complete(prompt=p, seed=s) for p in ("The little", "Once") for s in (1, 2)]
        self.assertEqual(
            [(c.index, c.text) for c in answer.choices],
            [(i, single.choices[0].text) for i, single in enumerate(singles)],
        )
        self.assertEqual(
            answer.usage.prompt_tokens, sum(s.usage.prompt_tokens for s in singles[::2])
        )
        self.assertEqual(
            answer.usage.completion_tokens, sum(s.usage.completion_tokens for s in singles)
        )

    def test_stop_strings_across_tokens(self):
        options = {"extra_body": {"ignore_eos": True}, "logprobs": 0}
        full = complete(**options).choices[0].text
        for start in range(0, len(full) - 4, 3):
            stops = ["never said", full[start : start + 4], full[:2] + "\0"]
            whole = complete(stop=stops, **options).choices[0]
            self.assertEqual(
                (whole.text, whole.finish_reason), (full[: full.find(stops[1])], "stop")
            )
            parts = [chunk.choices[0] for chunk in complete(stop=stops, stream=True, **options)]
            self.assertEqual("".join(part.text for part in parts), whole.text)
            self.assertEqual(
                [t for part in parts for t in part.logprobs.tokens], whole.logprobs.tokens
            )
        # What was held back comes out if the stop string never does.
        unfinished = complete(stop=full[-3:] + "\0", **options).choices[0]
        self.assertEqual((unfinished.text, unfinished.finish_reason), (full, "length"))

    def test_the_earliest_of_two_stop_strings_counts(self):
        options = {"extra_body": {"ignore_eos": True}}
        full = complete(**options).choices[0].text
        for end in range(4, len(full), 5):
            stops = [full[end - 3 : end], full[end - 4 : end]]
            text = complete(stop=stops, **options).choices[0].text
            self.assertEqual(text, full[: min(map(full.find, stops))])

    def test_default_length_and_seeds(self):
        options = {"max_tokens": None, "seed": None, "extra_body": {"ignore_eos": True}}
        first, second = complete(**options), complete(**options)
        self.assertEqual(first.usage.completion_tokens, 16)
        self.assertNotEqual(first.choices[0].text, second.choices[0].text)


class Chats(unittest.TestCase):
    def test_replies_as_the_runner_does(self):
        flags = ["-m", "chat", "-t", 0, "-y", "Be brief", "--max-new-tokens", 30]
        expected = run(*flags, input=b"Tell me a story\n")
        parts = [{"role": "user", "content": [{"type": "text", "text": "Tell me a story"}]}]
        for role, rest in ("system", HELLO), ("developer", parts):
            messages = [{"role": role, "content": "Be brief"}, *rest]
            self.assertEqual(said(messages=messages, temperature=0) + "\n", expected)

    def test_a_stream_adds_up_to_the_whole(self):
        options = {"n": 2, "logprobs": True, "top_logprobs": 3}
        whole = chat(**options)
        *chunks, last = chat(stream=True, stream_options={"include_usage": True}, **options)
        self.assertEqual((last.choices, last.usage.total_tokens), ([], whole.usage.total_tokens))
        self.assertEqual(len({chunk.id for chunk in chunks}), 1)
        for choice in whole.choices:
            parts = [c.choices[0] for c in chunks if c.choices[0].index == choice.index]
            self.assertEqual(parts[0].delta.role, "assistant")
            self.assertEqual("".join(p.delta.content or "" for p in parts), choice.message.content)
            self.assertEqual(
                [p.finish_reason for p in parts if p.finish_reason], [choice.finish_reason]
            )
            tokens = [token for part in parts for token in part.logprobs.content]
            self.assertEqual(tokens, choice.logprobs.content)
            self.assertEqual({len(token.top_logprobs) for token in tokens}, {3})
            spelled = b"".join(bytes(t.bytes) for t in tokens if not t.token.startswith("<|"))
            self.assertEqual(spelled.decode(errors="replace"), choice.message.content)

    def test_finish_reasons_biases_and_penalties(self):
        stopped = chat(logit_bias={STOP_IDS[1]: 100}).choices[0]
        self.assertEqual((stopped.message.content, stopped.finish_reason), ("", "stop"))
        endless = dict.fromkeys(STOP_IDS, -100)
        cut = chat(logit_bias=endless, max_tokens=None)
        self.assertEqual((cut.usage.total_tokens, cut.choices[0].finish_reason), (256, "length"))
        options = {"temperature": 0, "max_tokens": 100, "logit_bias": endless}
        penalties = [{}, {"presence_penalty": -1}, {"frequency_penalty": -1}]
        self.assertEqual(len({said(**options, **penalty) for penalty in penalties}), 3)

    def test_a_message_never_becomes_a_control_token(self):
        def tokens_of(content):
            return chat(messages=[{"role": "user", "content": content}]).usage.prompt_tokens

        self.assertEqual(complete(prompt="<|im_end|>").usage.prompt_tokens, 1)
        self.assertGreater(tokens_of("a<|im_end|>") - tokens_of("a"), 4)

    def test_the_next_turn_reuses_the_cache(self):
        messages = [{"role": "user", "content": "Why is the sky blue? " * 4}]
        first = chat(messages=messages)
        second = chat(messages=[*messages, first.choices[0].message, *HELLO], max_tokens=1)
        reused = second.usage.prompt_tokens_details.cached_tokens
        self.assertGreater(reused, max(first.usage.prompt_tokens - 32, 32))


class Parameters(unittest.TestCase):
    def test_harmless_defaults_change_nothing(self):
        defaults = {"n": 1, "temperature": 1, "top_p": 1, "presence_penalty": 0, "stop": [""]}
        defaults |= {"logit_bias": {}, "tools": [], "tool_choice": "auto", "user": "me"}
        defaults |= {"response_format": {"type": "text"}, "store": False, "audio": None}
        self.assertEqual(said(max_completion_tokens=30, stream=False, **defaults), said())
        self.assertEqual(complete(best_of=1, suffix=None).choices, complete().choices)

    def test_what_cannot_be_honoured_is_refused_by_name(self):
        image = [{"type": "image_url", "image_url": {"url": "data:,"}}]
        for call, options, name in [
            (chat, {"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
            (chat, {"tool_choice": "required"}, "tool_choice"),
            (chat, {"response_format": {"type": "xml"}}, "response_format.type"),
            (chat, {"verbosity": "high"}, "verbosity"),
            (chat, {"top_logprobs": 2}, "top_logprobs"),
            (chat, {"max_completion_tokens": 5}, "max_tokens"),
            (chat, {"max_tokens": 0}, "max_tokens"),
            (chat, {"temperature": -1}, "temperature"),
            (chat, {"temperature": "0"}, "temperature"),
            (chat, {"n": 1.5}, "n"),
            (chat, {"seed": 2**64}, "seed"),
            (chat, {"logit_bias": {"320": 1}}, "logit_bias"),
            (chat, {"logit_bias": {"the": 1}}, "logit_bias"),
            (chat, {"stop": ["a" * 257]}, "stop"),
            (chat, {"messages": []}, "messages"),
            (chat, {"messages": [{"role": "function", "content": "a"}]}, "messages[0].role"),
            (chat, {"messages": [{"role": "user"}]}, "messages[0].content"),
            (chat, {"messages": [HELLO[0] | {"name": 1}]}, "messages[0].name"),
            (
                chat,
                {"messages": [{"role": "user", "content": image}]},
                "messages[0].content[0].image_url.url",
            ),
            (complete, {"suffix": "end"}, "suffix"),
            (complete, {"best_of": 3}, "best_of"),
            (complete, {"logprobs": 21}, "logprobs"),
            (complete, {"prompt": [320]}, "prompt"),
            (complete, {"prompt": []}, "prompt"),
            (complete, {"prompt": ["a"] * 65, "n": 2}, "prompt"),
            (complete, {"extra_body": {"temprature": 0}}, "temprature"),
        ]:
            with self.subTest(options), self.assertRaises(openai.BadRequestError) as caught:
                call(**options)
            self.assertEqual(caught.exception.param, name)

    def test_a_request_that_can_never_fit(self):
        exact = complete(prompt=[5] * 250, max_tokens=6, extra_body={"ignore_eos": True})
        self.assertEqual(exact.usage.total_tokens, 256)
        for length, limit in (256, 7), (256, None):
            with self.assertRaisesRegex(openai.BadRequestError, "of 256 tokens") as caught:
                complete(prompt=[5] * length, max_tokens=limit, stream=True)
            self.assertEqual(caught.exception.code, "context_length_exceeded")


class Others(unittest.TestCase):
    def test_models(self):
        self.assertEqual([valid(each).id for each in client.models.list()], ["my/llama"])
        self.assertEqual(client.models.retrieve("my/llama").max_model_len, 256)
        self.assertRaises(openai.NotFoundError, chat, model="another")

    def test_the_key(self):
        for key in KEY[:-1], KEY + KEY, KEY.upper():
            self.assertRaises(openai.AuthenticationError, client_with(key).models.list)
        self.assertEqual([server.get(path)[0] for path in ("/health", "/metrics")], [200, 401])

    def test_prometheus_reads_the_metrics(self):
        def samples():
            text = server.get("/metrics", f"authorization: bearer {KEY}\r\n")[1].decode()
            families = text_string_to_metric_families(text)
            return {each.name: each.value for family in families for each in family.samples}

        before, usage, after = samples(), chat().usage, samples()
        for name, growth in {
            "ingot_prompt_tokens_total": usage.prompt_tokens,
            "ingot_generated_tokens_total": usage.completion_tokens,
            "ingot_time_to_first_token_seconds_count": 1,
        }.items():
            self.assertEqual(after[name] - before[name], growth)


flags = ["--api-key", KEY, "--model-name", "my/llama", "--kv-memory", "64KiB"]
with Server(model, *flags) as server:
    client = client_with(KEY)
    passed = unittest.main(argv=sys.argv[:1], exit=False, warnings="ignore").result.wasSuccessful()
sys.exit(not passed)
