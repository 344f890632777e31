"""Usage: commands.py PAGE...

Runs each page's `sh` blocks in turn, as they are written, in a folder where a tiny model stands
under the names that they use. Blocks marked `shell` need root, a peer, a GPU or the real hub.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "test/fixtures"
NAMES = ["MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct", "models/Llama-3.2-1B"]
ENVIRONMENT = os.environ | {"HF_HUB_OFFLINE": "1", "HOME": os.getcwd()}


def run(script):
    command = ["bash", "-euxo", "pipefail", "-c", f"trap 'jobs -p | xargs -r kill' EXIT\n{script}"]
    subprocess.run(command, input=b"Hello\n", env=ENVIRONMENT, check=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


for name in NAMES:
    config = shutil.copytree(FIXTURES / "models/llama", Path(name)) / "config.json"
    config.write_text(re.sub(r'(?<="max_position_embeddings": )\d+', "600", config.read_text()))
shutil.copy(FIXTURES / "models/llama2c-v0/model.bin", "stories15M.bin")
shutil.copy(FIXTURES / "models/llama/tokenizer.json", "tokenizer.bin")
Path("text.txt").write_text("The little dog ran home.")
run("""ingot export MODEL --dtype fp32 -o first.so
ingot-run first.so -m tokenize -f text.txt > ids.txt
ingot-run first.so -m logits --tokens ids.txt -o logits.npy""")

count = 0
for page in sys.argv[1:]:
    shutil.copy("first.so", "model.so")
    for block in re.findall(r"^```sh\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE):
        print("==", page, flush=True)
        run(block.replace("8080", free_port()))
        count += 1
assert count > 0
