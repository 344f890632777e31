"""Usage: compare_logits.py ACTUAL.npy EXPECTED.npy TOLERANCE

Fails unless the two float32 arrays have one shape and nowhere differ by more than TOLERANCE.
"""

import array
import ast
import math
import sys
from pathlib import Path


def read(path):
    data = Path(path).read_bytes()
    start = 10 + int.from_bytes(data[8:10], "little")
    header = ast.literal_eval(data[10:start].decode())
    assert header["descr"] == "<f4" and not header["fortran_order"], header
    values = array.array("f", data[start:])
    assert len(values) == math.prod(header["shape"]) > 0, header
    return header["shape"], values


(shape, actual), (expected_shape, expected) = read(sys.argv[1]), read(sys.argv[2])
if shape != expected_shape:
    sys.exit(f"shape {shape}, expected {expected_shape}")
if not all(map(math.isfinite, actual)):
    sys.exit("the logits are not finite")
largest = max(abs(a - b) for a, b in zip(actual, expected, strict=True))
print(f"largest difference {largest:.3g}")
sys.exit(largest > float(sys.argv[3]))
