"""Usage: package_test.py FIXTURES

Tests the installed package. The working folder has the reciter of test/serve/scripted.py.
"""

import itertools
import json
import linecache
import shutil
import signal
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import ingot
import numpy as np

FIXTURES = Path(sys.argv[1])
LLAMA = FIXTURES / "models/llama"
IDS = np.loadtxt(LLAMA / "tokens.txt", dtype=int)


class InMemory:
    """All that `export` asks of a model of transformers. test/full has the real ones."""

    def save_pretrained(self, folder):
        shutil.copytree(LLAMA, folder, dirs_exist_ok=True)


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.path = ingot.export(InMemory(), "a model.so", dtype="torch.float32", quiet=True)
        cls.model = ingot.load(cls.path)

    def test_an_image_is_a_path_its_bytes_or_an_array(self):
        model = ingot.load(ingot.export(FIXTURES / "vision/qwen3-vl", "sees.so", quiet=True))
        path = FIXTURES / "images/plain.png"
        stored = (FIXTURES / "images/plain.png.ppm").read_bytes()
        pixels = np.frombuffer(stored[-17 * 23 * 3 :], np.uint8).reshape(17, 23, 3)

        def answer(*images):
            return model.chat("What?", images=images, temperature=0, max_new_tokens=12).read()

        self.assertEqual(
            {answer(each) for each in (str(path), path.read_bytes(), pixels)}, {answer(path)}
        )
        self.assertNotEqual(answer(255 - pixels), answer(path))
        self.assertEqual((model.takes_images, self.model.takes_images), (True, False))
        self.assertRaisesRegex(TypeError, "uint8", answer, pixels / 255)

    def test_an_assistant_is_added_and_an_own_drafter_left_out(self):
        gemma, assistant = FIXTURES / "models/gemma4", FIXTURES / "assistants/gemma4"
        path = ingot.export(gemma, "assisted.so", assistant=assistant, quiet=True)
        self.assertTrue(ingot.diff(gemma, path, assistant=assistant, quiet=True)["passed"])
        self.assertRaisesRegex(ingot.IngotError, "--assistant", ingot.diff, gemma, path, quiet=True)
        ingot.export(gemma, path, assistant=assistant, own_drafter=False, quiet=True)
        self.assertTrue(ingot.diff(gemma, path, quiet=True)["passed"])

    def test_it_is_typed_and_needs_no_pytorch(self):
        self.assertTrue(Path(ingot.__file__).with_name("py.typed").exists())
        self.assertNotIn("torch", sys.modules)

    def test_logits_are_those_of_transformers(self):
        np.testing.assert_allclose(self.model.logits(IDS), np.load(LLAMA / "logits.npy"), atol=1e-3)
        self.assertEqual(list(Path().glob(".ingot-*")), [])

    def test_diff_is_data(self):
        self.assertIs(ingot.diff(LLAMA, self.path, tokens=IDS, quiet=True)["passed"], True)
        recipe = {"linear:int4": {"groupsize": 32}}
        narrow = ingot.export(LLAMA, "narrow.so", quantize=recipe, quiet=True)
        self.assertIs(ingot.diff(LLAMA, narrow, max_kl=1e-9, quiet=True)["passed"], False)

    def test_threads_get_what_each_would_alone(self):
        def write(seed):
            return self.model.generate("The little", seed=seed, max_new_tokens=30).read()

        alone = list(map(write, range(8)))
        self.assertGreater(len(set(alone)), 1)
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(write, range(8))), alone)

    def test_ctrl_c_leaves_the_model_usable(self):
        expected = self.model.logits(IDS)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(20):
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                while True:
                    self.model.logits(IDS)
            np.testing.assert_array_equal(self.model.logits(IDS), expected)

    def test_ctrl_c_at_any_line_costs_another_reply_nothing(self):
        def start(seed):
            return self.model.generate("The little", seed=seed, max_new_tokens=6)

        def interrupt(frame, event, _):
            nonlocal lines
            if not frame.f_code.co_filename.startswith(str(Path(ingot.__file__).parent)):
                return None
            lines -= event == "line"
            text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            # Unlike a signal, a trace can fall between a `with` block and its exit.
            if lines < 0 and not text.lstrip().startswith("with"):
                raise KeyboardInterrupt
            return interrupt

        expected = start(1).read()
        for first_lines in itertools.count():
            other, stopped, lines = start(1), start(2), first_lines
            next(other)
            sys.settrace(interrupt)
            with suppress(KeyboardInterrupt):
                stopped.read()
            sys.settrace(None)
            self.assertEqual(other.read(), expected, first_lines)
            if lines > 0:
                break
        self.assertGreater(first_lines, 100)

    def test_refusals_have_the_message_of_the_library(self):
        for call, message in [
            (lambda: ingot.load("absent.so"), "absent.so"),
            (lambda: ingot.export(LLAMA, "no.so", quantize={"linear:int5": {}}), "linear:int5"),
            (lambda: self.model.logits([1, 99999]), "99999"),
            (lambda: self.model.logits([2**32 + 1]), "vocabulary"),
            (lambda: self.model.generate([1] * 100).read(), "100"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ingot.IngotError, message):
                call()
        with self.assertRaises(TypeError):
            self.model.logits([1.5])

    def test_a_chat_streams_reasoning_text_and_calls(self):
        model = ingot.load(ingot.export("reciter", "reciter.so", dtype="fp32", quiet=True))
        tools = [{"type": "function", "function": {"name": name}} for name in "fg"]
        messages = [{"role": "user", "content": "C"}]
        reply = model.chat(messages, tools=tools)
        self.assertEqual((reply.read(), reply.reasoning), ("Let me see.", "Hm, so."))
        self.assertEqual(reply.finish_reason, "tool_calls")
        self.assertEqual(reply.tool_calls[0]["function"], {"name": "f", "arguments": '{"n":7}'})
        messages.append(reply.message)
        messages += [
            {"role": "tool", "tool_call_id": call["id"], "content": "T"}
            for call in reply.tool_calls
        ]
        pieces = list(model.chat(messages, tools=tools, stop="STOP"))
        self.assertGreater(len(pieces), 1)
        self.assertEqual("".join(pieces), "It is so. ")
        parts = [{"role": "developer", "content": [{"type": "text", "text": "T"}]}]
        self.assertEqual(model.chat(parts, stop="STOP").read(), "It is so. ")
        with self.assertRaisesRegex(ingot.IngotError, r"`messages\[0\]\.images` is not supported"):
            model.chat([messages[0] | {"images": ["a.png"]}])
        self.assertEqual(json.loads(model.generate("T", json_schema={"const": 7}).read()), 7)

    def test_embeddings_are_those_of_sentence_transformers(self):
        folder = FIXTURES / "embeddings"
        model = ingot.load(ingot.export(folder / "model", "embed.so", dtype="fp32", quiet=True))
        expected = json.loads((folder / "expected.json").read_text())
        np.testing.assert_allclose(model.embed(expected["texts"]), expected["saved"], atol=1e-4)

    def load_encoder(self, name):
        folder = FIXTURES / "encoders" / name
        expected = json.loads((folder / "expected.json").read_text())
        model = ingot.load(ingot.export(folder, f"{name}.so", dtype="fp32", quiet=True))
        return model, expected["texts"], np.array(expected["rows"])

    def test_a_long_job_reports_its_progress_and_what_it_cut(self):
        model, texts, rows = self.load_encoder("bert")
        texts, seen = [text for (text,) in texts] * 100, []
        with self.assertWarnsRegex(RuntimeWarning, "cut 100 of 400 .* text 3"):
            found = model.embed(texts, progress=lambda *counts: seen.append(counts))
        np.testing.assert_allclose(found, np.tile(rows, (100, 1)), atol=1e-4)
        self.assertEqual(seen, [(done, 400) for done in range(1, 401)])
        with self.assertRaisesRegex(ingot.IngotError, "text 3: .* takes 40"):
            model.embed(texts, truncate=False)

    def test_scores_are_those_of_transformers(self):
        model, pairs, rows = self.load_encoder("bert-reranker")
        self.assertEqual(model.labels, ["LABEL_0"])
        np.testing.assert_allclose(model.classify(pairs, raw_scores=True), rows, atol=1e-4)
        scores = model.rank(pairs[0][0], ["a", pairs[0][1]])
        self.assertAlmostEqual(scores[1], 1 / (1 + np.exp(-rows[0, 0])), places=4)


unittest.main(argv=sys.argv[:1])
