"""Usage: seeds.py TARGET CORPUS

Adds the target's first inputs to its corpus, and to the working folder the files that it reads.
"""

import gzip
import json
import re
import shutil
import struct
import sys
import zipfile
from pathlib import Path

TEST = Path(__file__).resolve().parents[1]
FIXTURES = TEST / "fixtures"


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def safetensors():
    shutil.copy(FIXTURES / "models/gptq-v1/config.json", ".")
    return files("models/gptq-*/model.safetensors", "models/llama/model.safetensors")


def pickle():
    archives = [zipfile.ZipFile(path) for path in sorted(FIXTURES.glob("models/*/*.pt*"))]
    pickles = [zip.read(name) for zip in archives for name in zip.namelist() if ".pkl" in name]
    return pickles + files("models/llama2c-pt/*.pt")


def npy():
    def array(code, size, version):
        header = f"{{'descr': '<f{size}', 'fortran_order': False, 'shape': (2, 3), }}\n".encode()
        length = len(header).to_bytes(2 * version, "little")
        values = struct.pack(f"<6{code}", *range(6))
        return b"\x93NUMPY" + bytes([version, 0]) + length + header + values

    return [array("e", 2, 1), array("f", 4, 1), array("d", 8, 2)]


def recipe():
    tests = b"".join(path.read_bytes() for path in sorted(TEST.glob("compiler/recipe/*.test")))
    return [*re.findall(rb"'(\{[^']*\})'", tests), (TEST / "execution/widths.json").read_bytes()]


def jinja():
    shutil.copy(FIXTURES / "tokenizers/llama3.json", ".")
    cases = map(json.loads, (FIXTURES / "templates/expected.jsonl").read_text().splitlines()[1:])
    return [case[0].encode() for case in cases] + files("**/*.jinja")


SEEDS = {
    "safetensors": safetensors,
    "pickle": pickle,
    "gguf": lambda: files("models/*/*.gguf"),
    "bin": lambda: files("models/llama2c-v*/model.bin"),
    "npy": npy,
    "recipe": recipe,
    "tokenizer": lambda: files("tokenizers/*.json", "tokenizers/*.model", "tokenizers/*.bin"),
    "jinja": jinja,
    "inspect": lambda: map(gzip.decompress, files("releases/*.gz")),
}

for number, seed in enumerate(SEEDS[sys.argv[1]]()):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
