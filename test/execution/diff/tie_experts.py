"""Usage: tie_experts.py MODEL COPY

Gives every expert of the first layer the score 0.
"""

import json
import shutil
import sys
from pathlib import Path

path = Path(shutil.copytree(*sys.argv[1:]), "model.safetensors")
data = bytearray(path.read_bytes())
start = 8 + int.from_bytes(data[:8], "little")
first, end = json.loads(data[8:start])["model.layers.0.mlp.gate.weight"]["data_offsets"]
data[start + first : start + end] = bytes(end - first)
path.write_bytes(data)
