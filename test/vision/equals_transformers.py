"""Usage: equals_transformers.py NAME...

Holds the models of test/fixtures/vision to the ids and logits that transformers gave.
"""

import array
import json
import subprocess
import sys
import zlib
from pathlib import Path

from pictures import FIXTURES, SMALL, WIDE, plain_png, turn, user

CHAT = [user(WIDE, "What?"), turn("assistant", "A"), user("And\n", SMALL, "this?")]
EXACT = '{"precision": {"dtype": "fp32", "kv_cache": "fp32"}}'


def ids_of(chats, placeholder, *scoring):
    lines = "".join(json.dumps(chat) + "\n" for chat in chats)
    printed = subprocess.check_output(["score-chat", "model.so", *scoring], input=lines, text=True)
    return [
        [placeholder if id == "-1" else int(id) for id in line.split()]
        for line in printed.splitlines()
    ]


def check(name):
    folder, source = FIXTURES / "vision" / name, FIXTURES / "vision" / name.removeprefix("gguf-")
    model = [folder] if folder == source else [folder, "-z", source]
    subprocess.check_call(["ingot", "export", *model, "--quantize", EXACT, "-o", "model.so"])
    expected = json.loads((folder / "expected.json").read_text())
    config = json.loads((source / "config.json").read_text())
    placeholder = config.get("image_token_id", config.get("image_token_index"))

    logits = set()
    for rows in "512", "64", "5", "1":
        assert ids_of([CHAT], placeholder, rows, "logits") == [expected["ids"]], name
        logits.add(Path("logits").read_bytes())
    assert len(logits) == 1, f"{name}: the bits depend on the rows of a step"
    saved = (folder / "logits.npy").read_bytes()
    wanted = array.array("f", saved[10 + int.from_bytes(saved[8:10], "little") :])
    got = array.array("f", logits.pop())[-len(wanted) :]
    differences = [abs(one - other) for one, other in zip(got, wanted, strict=True)]
    print(f"{name}: largest difference {max(differences):.2g}")
    assert all(difference < 1e-3 for difference in differences), name

    chats = [[user(plain_png(*map(int, size.split("x"))))] for size in expected["sizes"]]
    for (size, checksum), ids in zip(
        expected["sizes"].items(), ids_of(chats, placeholder), strict=True
    ):
        assert zlib.crc32(json.dumps(ids).encode()) == checksum, (name, size, ids)


for each in sys.argv[1:]:
    check(each)
