"""Usage: hub_test.py RESOLVE_MODEL"""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from email.utils import formatdate
from pathlib import Path

from mock_hub import MockHub, etag_of

MODELS = Path(__file__).resolve().parents[2] / "fixtures/models"
INTERRUPTED_AT = 50000


def files_of(fixture):
    return {path.name: path.read_bytes() for path in (MODELS / fixture).iterdir()}


class HubTest(unittest.TestCase):
    def setUp(self):
        self.hub = MockHub()
        self.addCleanup(self.hub.stop)
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="ingot hub ")))
        self.files = self.hub.repositories["org/tiny"] = files_of("llama")
        self.weights = self.files["model.safetensors"]
        self.cache = self.home / "hub/models--org--tiny"
        self.blob = self.cache / "blobs" / etag_of("model.safetensors", self.weights)

    def run_client(self, status, *arguments, **variables):
        self.hub.requests.clear()
        result = subprocess.run(
            [sys.argv[1], *arguments],
            env=self.hub.environment(self.home) | variables,
            cwd=self.home,
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        self.stderr = result.stderr
        return result

    def resolve(self, *arguments, **variables):
        return Path(self.run_client(0, *arguments, **variables).stdout)

    def refusal(self, *arguments, **variables):
        return self.run_client(2, *arguments, **variables).stderr

    def assert_downloads(self, **variables):
        folder = self.resolve("org/tiny", **variables)
        self.assertEqual((folder / "model.safetensors").read_bytes(), self.weights)

    def leave_partial(self, data):
        self.blob.parent.mkdir(parents=True)
        self.blob.with_suffix(".incomplete").write_bytes(data)

    def ranges(self):
        return [headers["Range"] for _, _, headers, on_storage in self.hub.requests if on_storage]

    def test_a_pasted_address_is_the_model(self):
        folder = self.resolve("org/tiny")
        site = "https://huggingface.co/org/tiny"
        for name in (
            "hf.co/org/tiny",
            "HF.co/org/tiny:latest",
            f"{site}/",
            f"{site}?library=transformers#usage",
            f"{site}/tree/main",
            f"{site}/blob/main/config.json",
        ):
            self.assertEqual(self.resolve(name), folder, name)
        file = self.resolve(f"{site}/resolve/main/model.safetensors?download=true")
        self.assertEqual(file, folder / "model.safetensors")
        self.assertIn("only 'main'", self.refusal(f"{site}/tree/v2"))

    def test_a_tag_chooses_among_gguf_files(self):
        names = ["m-Q4_K.gguf", "m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf", "m-IQ4_XS.gguf", "m-F16.gguf"]
        names += ["mmproj-F16.gguf", "m-BF16.gguf", "a.Q2_K.gguf", "b.Q2_K.gguf"]
        shards = [f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
        self.hub.repositories["org/m"] = {name: name.encode() for name in names + shards}
        for tag, name in {
            "Q4_K_M": "m-Q4_K_M.gguf",
            "q4_k": "m-Q4_K.gguf",
            "UD-Q4_K_M": "m-UD-Q4_K_M.gguf",
            "F16": "m-F16.gguf",
            "Q8_0": shards[0],
        }.items():
            self.assertEqual(self.resolve(f"hf.co/org/m:{tag}").read_text(), name)
        self.assertEqual(self.resolve("org/m:Q4_K_M", HF_HUB_OFFLINE="1").name, "m-Q4_K_M.gguf")
        self.assertIn("it has ", self.refusal("org/m:Q4_XS"))
        self.assertIn("may be a.Q2_K.gguf, b.Q2_K.gguf", self.refusal("org/m:Q2_K"))

    def test_downloads_what_is_needed_into_the_standard_layout(self):
        needed = set(self.files) - {"tokens.txt", "logits.npy", "rope.txt"}
        self.files |= dict.fromkeys(("pytorch_model.bin", "tokenizer.model", "a/b.gguf"), b"x")
        folder = self.resolve("org/tiny")
        self.assertRegex(self.stderr, r"model.safetensors +\[#+\] 100%")
        self.assertEqual(folder, self.cache / "snapshots" / self.hub.commit)
        self.assertEqual({path.name for path in folder.iterdir()}, needed)
        self.assertEqual((self.cache / "refs/main").read_text(), self.hub.commit)
        for name in needed:
            blob = Path("../../blobs") / etag_of(name, self.files[name])
            self.assertEqual((folder / name).readlink(), blob)
            self.assertEqual((folder / name).read_bytes(), self.files[name])

    def test_a_complete_cache_needs_no_network(self):
        folder = self.resolve("org/tiny")
        self.assertEqual((self.resolve("org/tiny"), self.hub.requests), (folder, []))
        offline = self.resolve("org/tiny", "--update", HF_HUB_OFFLINE="1")
        self.assertEqual((offline, self.hub.requests), (folder, []))
        self.hub.stop()
        self.assertEqual(self.resolve("org/tiny", "--update"), folder)
        self.assertIn("using the cached copy", self.stderr)
        self.assertIn("no connection", self.refusal("org/other"))

    def test_an_incomplete_cache_is_completed_or_refused(self):
        self.assertIn("HF_HUB_OFFLINE", self.refusal("org/tiny", HF_HUB_OFFLINE="true"))
        self.resolve("org/tiny")
        self.blob.unlink()
        self.assertIn("model.safetensors", self.refusal("org/tiny", HF_HUB_OFFLINE="1"))
        self.assert_downloads()

    def test_an_update_keeps_unchanged_files(self):
        self.resolve("org/tiny")
        self.hub.commit = "2" * 40
        self.assertEqual(self.resolve("org/tiny", "--update").name, "2" * 40)
        self.assertEqual(self.ranges(), [])

    def test_the_cache_can_be_moved(self):
        folder = self.resolve("org/tiny", HF_HUB_CACHE="~/else", HOME=str(self.home))
        self.assertEqual(folder.parents[2], self.home / "else")
        (self.home / "file").touch()
        self.assertIn("download cache", self.refusal("org/tiny", HF_HUB_CACHE="file/hub"))

    def test_resumes_an_earlier_run_and_broken_transfers(self):
        self.leave_partial(self.weights[:1000])
        self.hub.cut = 40000
        self.assert_downloads()
        expected = [f"bytes={first}-" for first in range(1000, len(self.weights), 40000)]
        self.assertEqual(self.ranges(), expected)

    def test_starts_over_if_ranges_are_ignored(self):
        self.leave_partial(self.weights[:1000])
        self.hub.ignores_ranges = True
        self.assert_downloads()
        self.assertEqual(len(self.ranges()), 1)

    def test_starts_over_if_what_was_left_is_damaged(self):
        self.leave_partial(bytes(1000))
        self.assert_downloads()
        self.assertEqual(self.ranges(), ["bytes=1000-", None])

    def interrupt_an_update(self, interrupt):
        """The earlier revision stays in use, and the next update continues where this one ended."""
        earlier = self.resolve("org/tiny")
        self.hub.commit = "2" * 40
        newer = self.files["model.safetensors"] = self.weights[::-1]
        blob = self.blob.with_name(etag_of("model.safetensors", newer))
        interrupt(blob.with_suffix(".incomplete"))

        self.assertFalse(blob.exists())
        self.assertEqual(list(self.cache.rglob("*.safetensors")), [earlier / "model.safetensors"])
        self.assert_downloads()
        self.hub.cut = None
        folder = self.resolve("org/tiny", "--update")
        self.assertEqual((folder / "model.safetensors").read_bytes(), newer)
        self.assertEqual(self.ranges(), [f"bytes={INTERRUPTED_AT}-"])

    def start_update(self, prepare):
        return subprocess.Popen(
            [sys.argv[1], "org/tiny", "--update"],
            env=self.hub.environment(self.home),
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
        )

    def signal_an_update(self, number):
        def interrupt(partial):
            self.hub.cut, self.hub.stalls = INTERRUPTED_AT, True
            # A job in the background inherits an ignored SIGINT.
            with self.start_update(lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as client:
                while not partial.exists() or partial.stat().st_size < INTERRUPTED_AT:
                    self.assertIsNone(client.poll())
                    time.sleep(0.005)
                client.send_signal(number)
            self.assertEqual(client.returncode, -number)

        self.interrupt_an_update(interrupt)

    def test_ctrl_c_loses_nothing(self):
        self.signal_an_update(signal.SIGINT)

    def test_a_kill_loses_nothing(self):
        self.signal_an_update(signal.SIGKILL)

    def test_a_full_disk_loses_nothing(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (INTERRUPTED_AT, INTERRUPTED_AT))

        def interrupt(partial):
            client = self.start_update(limit_files)
            self.assertIn(f"cannot write {partial}: File too large", client.communicate()[1])
            self.assertEqual(client.returncode, 2)

        self.interrupt_an_update(interrupt)

    def test_keeps_nothing_with_a_wrong_digest(self):
        self.hub.corrupts = True
        self.assertRegex(self.refusal("org/tiny"), "model.safetensors.*digest")
        self.assertEqual(list(self.blob.parent.glob(self.blob.name + "*")), [])
        self.assertFalse((self.cache / "refs").exists())

    def test_checks_small_files_too(self):
        self.hub.etag = "0" * 40
        self.assertRegex(self.refusal("org/tiny"), "config.json.*digest")

    def test_retries(self):
        self.hub.outages = [(503, {}), (429, {"RateLimit": '"api";r=7;t=9999'})]
        self.assert_downloads()
        self.assertNotIn("pause", self.stderr)

    def test_pauses_as_long_as_the_hub_asks(self):
        self.hub.outages = [(503, {"Retry-After": 1}), (429, {"RateLimit": '"api";r=0;t=1'})]
        start = time.monotonic()
        self.assert_downloads()
        self.assertGreater(time.monotonic() - start, 2.8)  # Its own pauses are 0.8 s.
        self.assertRegex(self.stderr, "(?s)429 and asks for a pause of 1 s.*503 and asks")

    def test_a_long_pause_is_left_to_the_user(self):
        for headers, seconds in [
            ({"Retry-After": 7200}, "7200"),
            ({"Retry-After": formatdate(time.time() + 7199, usegmt=True)}, "71.."),
            ({"RateLimit": '"resolvers"; r=0; t=3000', "Retry-After": 1}, "3000"),
        ]:
            self.hub.outages = [(429, headers)]
            self.assertRegex(self.refusal("org/tiny"), f"rate limit.*try again in {seconds} s")
            self.assertEqual(len(self.hub.requests), 1)

    def test_the_token_can_be_withheld(self):
        (self.home / "token").write_text("hf_test")
        self.hub.token = "hf_test"
        message = self.refusal("org/tiny", HF_TOKEN="hf_test", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
        self.assertRegex(message, "gated.*unset HF_HUB_DISABLE_IMPLICIT_TOKEN")
        self.assertEqual({request[2]["Authorization"] for request in self.hub.requests}, {None})

    def test_a_stale_token_is_told_from_a_gated_model(self):
        self.hub.token, self.hub.stale_tokens = "hf_test", ["hf_old"]
        (self.home / "token").write_text("hf_old")
        for model in "org/tiny", "org/private":
            self.assertIn(f"not accept the token from {self.home}/token", self.refusal(model))
            self.assertNotIn("gated", self.stderr)
        self.assertRegex(self.refusal("org/tiny", HF_TOKEN="hf_new"), "is gated.*from HF_TOKEN")
        self.assertIn("no such model", self.refusal("org/private", HF_TOKEN="hf_new"))
        invalid = {"X-Error-Message": "Invalid credentials in Authorization header"}
        self.hub.outages = [(401, invalid)]
        self.assertIn("not accept the token from HF_TOKEN", self.refusal("org/tiny", HF_TOKEN="x"))

    def test_a_file_over_50_gb_comes_in_ranges(self):
        self.hub.repositories["org/tiny"] = {"model.bin": b"its last bytes"}
        self.hub.huge, self.hub.etag = 60 * 10**9, "opaque"
        # Most of it is there already, as a sparse file, so the disk need not have room for it.
        partial, present = self.blob.with_name("opaque.incomplete"), self.hub.huge - 2**30 - 14
        partial.parent.mkdir(parents=True)
        partial.touch()
        os.truncate(partial, present)
        self.assertRegex(self.refusal("org/tiny"), "60 GB.*hf download org/tiny model.bin")
        self.assertEqual(self.ranges(), [f"bytes={present}-{present + 2**30 - 1}"])
        os.truncate(partial, self.hub.huge - 14)
        with (self.resolve("org/tiny") / "model.bin").open("rb") as file:
            file.seek(self.hub.huge - 14)
            self.assertEqual((file.read(), len(self.ranges())), (b"its last bytes", 2))

    def test_each_form_of_tokenizer(self):
        forms = ["tokenizer.json", "tokenizer.model", "tekken.json", "tokenizer.model.v7"]
        forms += ["tokenizer.model.v3", "vocab.json merges.txt", "tokenizer.bin"]
        always = ["model.bin", "generation_config.json", "chat_template.json"]
        for best, form in enumerate(forms):
            offered = always + " ".join(forms[best:]).split()
            self.hub.repositories[f"org/form{best}"] = {name: name.encode() for name in offered}
            fetched = os.listdir(self.resolve(f"org/form{best}"))
            self.assertCountEqual(fetched, always + form.split())

    def test_the_template_for_tools(self):
        names = ["model.bin", "additional_chat_templates/tool_use.jinja"]
        self.hub.repositories["org/tools"] = {name: name.encode() for name in names}
        self.assertEqual((self.resolve("org/tools") / names[1]).read_text(), names[1])

    def test_subfolders(self):
        shards = [f"Q8 0/m-0000{number}-of-00002.gguf" for number in (1, 2)]
        files = {name: name.encode() for name in shards}
        files |= {f"hf/last/{name}": data for name, data in files_of("rope-linear-biases").items()}
        self.hub.repositories["org/deep"] = files
        self.assertIn("\n  org/deep/Q8 0/\n  org/deep/hf/last/", self.refusal("org/deep"))
        snapshot = self.resolve(f"org/deep/{shards[0]}").parents[1]
        self.assertEqual([(snapshot / name).read_text() for name in shards], shards)
        for offline in "0", "1":
            folder = self.resolve("org/deep/hf/last/", HF_HUB_OFFLINE=offline)
            self.assertEqual(folder, snapshot / "hf/last")
        self.assertEqual((folder / "config.json").read_bytes(), files["hf/last/config.json"])
        self.assertEqual(len(list(folder.glob("*.safetensors"))), 2)
        self.assertIn("no such file or folder", self.refusal("org/deep/../escape.gguf"))

    def test_the_token_goes_to_the_hub_alone(self):
        self.hub.token = "hf_test"
        self.assertRegex(self.refusal("org/tiny"), "gated.*org/tiny.*HF_TOKEN")
        self.assertIn("your token", self.refusal("org/tiny", HF_TOKEN="hf_wrong"))
        self.assertIn("characters", self.refusal("org/tiny", HF_TOKEN="a\r\nX-Header: b"))
        (self.home / "token").write_text("hf_test\r\n")
        self.assert_downloads()
        sent = {(storage, headers["Authorization"]) for _, _, headers, storage in self.hub.requests}
        self.assertEqual(sent, {(False, "Bearer hf_test"), (True, None)})

    def test_shards(self):
        self.hub.repositories["org/tiny"] = files_of("rope-linear-biases")
        self.assertEqual(len(list(self.resolve("org/tiny").glob("*.safetensors"))), 2)

    def test_names_from_the_hub_stay_in_their_folder(self):
        del self.files["model.safetensors"]
        self.files["../escape.safetensors"] = b"x"
        self.assertIn("no checkpoint", self.refusal("org/tiny"))
        index = b'{"weight_map": {"a": "../escape.safetensors"}}'
        self.files["model.safetensors.index.json"] = index
        self.assertIn("not a file beside the index", self.refusal("org/tiny"))
        self.hub.commit, self.hub.etag = "2" * 40, "../escape"
        self.assertIn("ETag", self.refusal("org/tiny"))
        self.hub.commit = "../escape"
        self.assertIn("not a commit", self.refusal("org/tiny"))
        self.assertEqual(list(self.home.rglob("escape*")), [])

    def test_refuses_another_architecture_before_its_weights(self):
        self.files["config.json"] = b'{"model_type": "t5"}'
        self.assertIn("'t5'", self.refusal("org/tiny"))
        self.assertEqual(self.ranges(), [])

    def test_fetches_the_modules_of_an_embedding_model(self):
        folder = MODELS.parent / "encoders/distilbert"
        paths = [path for path in folder.rglob("*") if path.is_file()]
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        self.hub.repositories["org/tiny"] = files | {"onnx/model.safetensors": b"unused"}
        self.run_client(0, "org/tiny")
        self.assertEqual(len(list(self.home.rglob("snapshots/*/2_Dense/model.safetensors"))), 1)
        self.assertEqual(list(self.home.rglob("snapshots/*/onnx")), [])

    def test_refuses_a_gguf_by_its_first_bytes(self):
        data = next(MODELS.rglob("*.gguf")).read_bytes()
        at = data.index(b"general.architecture") + 32
        self.hub.repositories["org/tiny"] = {"m.gguf": data[:at] + b"x" + data[at + 1 :]}
        for self.hub.ignores_ranges in False, True:
            self.assertRegex(self.refusal("org/tiny"), "m.gguf.*'x")
            self.assertEqual(self.ranges(), ["bytes=0-4095"])
        self.hub.repositories["org/tiny"] = {"m.gguf": data}
        self.assertEqual((self.resolve("org/tiny") / "m.gguf").read_bytes(), data)

    def test_refuses_a_quantization_by_the_names_of_its_tensors(self):
        quantization = {"quantization_config": {"quant_method": "hqq"}}
        config = json.dumps(json.loads(self.files["config.json"]) | quantization).encode()
        packed = {"model.layers.0.mlp.up_proj.W_q": "model.bin"}
        header = json.dumps(packed).encode()
        for name, data in {
            "model.safetensors": len(header).to_bytes(8, "little") + header + bytes(2 << 20),
            "model.safetensors.index.json": json.dumps({"weight_map": packed}).encode(),
        }.items():
            self.hub.repositories["org/hqq"] = {"config.json": config, name: data}
            self.assertIn("'hqq'", self.refusal("org/hqq"))
            self.assertNotIn(None, self.ranges())
        self.files["config.json"] = config  # It was left over from training.
        self.assert_downloads()

    def test_an_adapter_comes_alone_or_with_its_base(self):
        adapter = files_of("../adapters/all-linear")
        needed = {"adapter_config.json", "adapter_model.safetensors"}
        self.hub.repositories["org/tuned"] = adapter | {"scaler.pt": b"x"}
        self.assertEqual({path.name for path in self.resolve("org/tuned").iterdir()}, needed)
        self.hub.repositories["org/both"] = adapter | self.files
        names = {path.name for path in self.resolve("org/both").iterdir()}
        self.assertLess(needed, names)
        self.assertNotIn("model.safetensors", names)  # The adapter may be merged into it.
        self.assertIn("org/both/model.safetensors names those weights", self.stderr)

        config = json.loads(adapter["adapter_config.json"]) | {"base_model_name_or_path": "org/own"}
        adapter["adapter_config.json"] = json.dumps(config).encode()
        self.hub.repositories["org/own"] = adapter | self.files
        names = {path.name for path in self.resolve("org/own").iterdir()}
        self.assertLess(needed | {"model.safetensors"}, names)

    def test_a_repository_is_found_under_its_old_names(self):
        self.hub.new_names = {"org/first": "org/second", "org/second": "org/tiny"}
        self.hub.token = "secret"
        weights = self.resolve("org/first", HF_TOKEN="secret") / "model.safetensors"
        self.assertEqual(weights.read_bytes(), self.weights)
        self.assertEqual(weights.resolve().name, self.blob.name)

    def test_one_file_of_several(self):
        self.hub.repositories["org/many"] = {"a Q4_0.gguf": b"a", "b.gguf": b"b"}
        self.assertIn("org/many/b.gguf", self.refusal("org/many"))
        self.assertEqual(self.resolve("org/many/a Q4_0.gguf").read_bytes(), b"a")
        self.assertIn("no file 'c.gguf'", self.refusal("org/many/c.gguf"))

    def test_aliases(self):
        stories = {"stories15M.pt": b"15", "stories110M.pt": b"110"}
        self.hub.repositories["karpathy/tinyllamas"] = stories
        self.assertEqual(len(list(self.resolve("stories15M").iterdir())), 1)
        self.assertIn("without its tokenizer", self.stderr)
        self.hub.repositories["hf-internal-testing/llama-tokenizer"] = {"tokenizer.model": b"t"}
        files = {path.name: path.read_bytes() for path in self.resolve("Stories110m").iterdir()}
        self.assertEqual(files, {"stories110M.pt": b"110", "tokenizer.model": b"t"})
        self.hub.repositories["meta-llama/Llama-2-7b-chat-hf"] = self.files
        self.assertTrue((self.resolve("llama2") / "model.safetensors").exists())

    def test_paths(self):
        (self.home / "org/tiny").mkdir(parents=True)
        self.assertEqual(self.resolve("org/tiny"), Path("org/tiny"))
        for typo in (
            "./org/tinny",
            str(self.home / "tiny"),
            "org/model.gguf",
            "lama2",
            "a/b/c",
            "",
        ):
            self.assertIn("no such file or folder", self.refusal(typo))
            self.assertEqual(self.hub.requests, [])
        self.assertRegex(self.refusal("org/tinny"), "not a file or folder.*no such model")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
