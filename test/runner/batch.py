"""Usage: batch.py MODEL.so OTHER.so"""

import fcntl
import json
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "serve"))
from harness import Server, wait_until

model, other = sys.argv[1:]


def request(number, tokens=8, **changes):
    body = {"messages": [{"role": "user", "content": f"é {number}"}], "seed": number}
    body |= {"max_tokens": tokens, "ignore_eos": True}
    line = {
        "custom_id": f"r{number}",
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body,
    }
    return json.dumps(line | changes, ensure_ascii=False)


def command(name, export=model):
    return ["ingot-run", export, "-m", "batch", "-f", f"{name}.jsonl", "-o", f"{name}.out"]


def read(name):
    return [json.loads(line) for line in Path(f"{name}.out").read_bytes().splitlines()]


def run(name, text, encoding="utf-8"):
    Path(f"{name}.jsonl").write_bytes(text.encode(encoding))
    subprocess.run(command(name), check=True)
    return read(name)


def choices(answers):
    return [(each["custom_id"], each["response"]["body"]["choices"]) for each in answers]


class Batch(unittest.TestCase):
    def assert_refused(self, part, arguments, kept):
        before = Path(kept).read_bytes()
        result = subprocess.run(arguments, capture_output=True, text=True)
        self.assertEqual((result.returncode, Path(kept).read_bytes()), (2, before), result.stderr)
        self.assertIn(part, result.stderr)

    def test_killed_three_times_it_has_each_answer_once(self):
        lines = [request(number, tokens=100) for number in range(1000)]
        Path("killed.jsonl").write_text("\n".join(lines))
        output, kept = Path("killed.out"), []
        output.touch()
        for _ in range(3):
            with subprocess.Popen(command("killed")) as process:
                wait_until(lambda kept=kept: output.read_bytes().count(b"\n") > len(kept))
                process.kill()
            kept = output.read_bytes().split(b"\n")[:-1]
        self.assertLess(len(kept), 1000)
        # As a kill in the middle of a write leaves it.
        output.write_bytes(b"\n".join(kept)[:-9])
        subprocess.run(command("killed"), check=True)
        answers = read("killed")
        self.assertEqual([each["custom_id"] for each in answers], [f"r{n}" for n in range(1000)])
        # An answer has a random id, so those of the earlier runs were not made again.
        self.assertLessEqual(set(kept[:-1]), set(output.read_bytes().splitlines()))
        with Server(model, "--kv-memory", "32MiB") as server:
            for line, answer in list(zip(lines, answers, strict=True))[::50]:
                served = server.complete(json.loads(line)["body"], "/v1/chat/completions")
                self.assertEqual(answer["response"]["body"]["choices"], served["choices"])

    def test_a_file_as_people_save_it(self):
        lines = [request(number) for number in range(5)]
        expected = choices(run("clean", "\n".join(lines) + "\n"))
        self.assertEqual(
            choices(run("windows", "\r\n \r\n".join(["", *lines, ""]), "utf-8-sig")), expected
        )
        self.assertEqual(choices(run("wide", "\r\n".join(lines), "utf-16")), expected)
        piped = subprocess.check_output(command("")[:4], input="\n".join(lines).encode())
        self.assertEqual(sorted(choices(map(json.loads, piped.splitlines()))), expected)

    def test_a_bad_line_gets_its_own_error_and_can_be_mended(self):
        faults = {
            "not valid JSON": '{"custom_id": "a",',
            "must be a JSON object": "[]",
            "nested more than": "[" * 100_000,
            "as in an earlier line": request(0),
            "`custom_id` is required": request(1, custom_id=None),
            "there is nothing at": request(2, url="/v1/images"),
            "`body.stream`": request(3, body={"stream": True}),
            "`max_tokens`": request(4, tokens=-5),
        }
        embedding = request(5, url="/v1/embeddings", body={"input": "a"})
        first, *errors, last = run("bad", "\n".join([request(0), *faults.values(), embedding]))
        for line, (part, answer) in enumerate(zip(faults, errors, strict=True), start=2):
            self.assertIn(part, answer["error"]["message"])
            self.assertEqual(answer["error"]["line"], line)
        self.assertEqual([each["custom_id"] for each in errors], [None] * 5 + ["r2", "r3", "r4"])
        self.assertEqual((errors[-1]["response"]["status_code"], first["error"]), (400, None))
        self.assertTrue(last["response"]["body"]["data"][0]["embedding"])
        mended = run("bad", "\n".join([request(0), request(4), embedding]))
        self.assertEqual((mended[0], mended[1]["error"], mended[2]), (first, None, last))

    def test_no_other_file_is_touched(self):
        run("own", request(0))
        self.assert_refused("from another model", command("own", other), "own.out")
        self.assert_refused("is an input", [*command("own")[:-1], "own.jsonl"], "own.jsonl")
        self.assert_refused("would not be read", [*command("own"), "-t", "0"], "own.out")
        with open("own.out") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            self.assert_refused("another run", command("own"), "own.out")
        Path("own.jsonl").write_text(request(0, tokens=9))
        self.assert_refused("has since changed", command("own"), "own.out")
        for text in "precious", '{"id": 1}\n':
            Path("own.out").write_text(text)
            self.assert_refused("stays as it is", command("own"), "own.out")


unittest.main(argv=sys.argv[:1])
