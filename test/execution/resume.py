"""Usage: resume.py MODEL

Kills a calibration part of the way, and lets a second run go on from it.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

folder = Path("model.so.calibration")


def command(output, seed=0):
    recipe = {"linear:table4": {}, "calibration": {"tokens": 16384, "seed": seed}}
    return ["ingot", "export", sys.argv[1], "--quantize", json.dumps(recipe), "-o", output]


def steps():
    return [path for path in folder.glob("*") if not path.suffix]


def interrupt():
    export = subprocess.Popen(command("model.so"))
    while len(steps()) < 3:
        assert export.poll() is None
        time.sleep(0.001)
    export.kill()
    export.wait()
    assert not Path("model.so").exists()


def finish(seed=0):
    log = subprocess.run(
        command("model.so", seed), check=True, capture_output=True, text=True
    ).stderr
    written = Path("model.so").read_bytes()
    Path("model.so").unlink()
    return written, "going on from" in log


straight, resumed = finish()
assert not resumed and not folder.exists()

# The steps that are there are used, not made again: a second name keeps each one's inode in use.
interrupt()
kept = steps()[0]
Path("link").hardlink_to(kept)
again = subprocess.Popen(command("model.so"), stderr=subprocess.PIPE, text=True)
next(line for line in again.stderr if "summing the inputs" in line)
assert not kept.exists() or kept.samefile("link")
again.communicate()
assert again.returncode == 0 and Path("model.so").read_bytes() == straight
Path("model.so").unlink()

# A step that was cut short is made again, and a file of the user's stays.
interrupt()
damaged = steps()[0]
damaged.write_bytes(damaged.read_bytes()[:-100])
(folder / "notes.txt").write_text("mine")
assert finish() == (straight, True)
assert [path.name for path in folder.iterdir()] == ["notes.txt"]
(folder / "notes.txt").unlink()

# The steps of another recipe are not used.
interrupt()
other, resumed = finish(seed=1)
assert other != straight and not resumed and not folder.exists()
