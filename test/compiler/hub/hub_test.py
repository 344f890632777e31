"""Usage: hub_test.py RESOLVE_MODEL"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
import unittest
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
        self.hub.outages = [503, 429]
        self.assert_downloads()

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
        self.files["config.json"] = b'{"model_type": "bert"}'
        self.assertIn("'bert'", self.refusal("org/tiny"))
        self.assertEqual(self.ranges(), [])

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
