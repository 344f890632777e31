"""Usage: damage_served.py MODEL KEPT.so

Damages the middle of the experts in the cache's export, which `ingot serve` starts without reading.
"""

import json
import subprocess
import sys

from harness import TIMEOUT, Server, request_bytes

model, kept = sys.argv[1:]
description = json.loads(subprocess.check_output(["ingot", "inspect", "--json", kept]))
experts = max(description["tensors"], key=lambda tensor: tensor["panels"] * tensor["panel_bytes"])
size = experts["panels"] * experts["stride"]
with open(kept, "r+b") as file:
    file.seek(description["weights_offset"] + experts["offset"] + size // 4)
    file.write(b"\x3c" * (size // 2))

with Server(model, "--quantize", "{}", program=["ingot", "serve"]) as server:
    status, answer = server.exchange(request_bytes({"prompt": list(range(3, 40)), "max_tokens": 1}))
    assert status >= 500, answer
    assert server.process.wait(TIMEOUT) == 2
    assert "now removed" in server.process.stderr.read()
