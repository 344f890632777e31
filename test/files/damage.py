"""Usage: damage.py MODEL.so COMMAND...

Overwrites one piece of the file after another, in a copy named damaged.so. Each time the command,
which writes out.npy, must either be refused or give the same bits. Prints how often it did which.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path

PIECE = 40_000  # Not aligned with the chunks, the panels or the experts.

whole, command = Path(sys.argv[1]).read_bytes(), sys.argv[2:]
Path("damaged.so").write_bytes(whole)
subprocess.run(command, check=True)
expected = Path("out.npy").read_bytes()

outcomes = Counter()
with open("damaged.so", "r+b", buffering=0) as file:
    for start in range(4096, len(whole), PIECE):
        original = whole[start : start + PIECE]
        if not any(original):  # Between the code and the weights.
            continue
        file.seek(start)
        file.write(b"\x3c" * len(original))
        Path("out.npy").unlink(missing_ok=True)
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            assert Path("out.npy").read_bytes() == expected, f"wrong logits after damage at {start}"
        else:
            assert done.returncode == 2 and "is damaged" in done.stderr, (start, done)
            assert not Path("out.npy").exists()
        outcomes["unread" if done.returncode == 0 else "refused"] += 1
        file.seek(start)
        file.write(original)
print(f"{outcomes['refused']} refused, {outcomes['unread']} unread")
