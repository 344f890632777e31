"""Usage: changes.py MODEL

Disturbs each program at a known point: as it opens a pipe for its text, or starts to write.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

CALIBRATED = '{"linear:int8": {}, "calibration": {"text_file": "pipe"}}'
WEIGHTS = "model/model.safetensors"


def shrink(path):
    os.truncate(path, 100)


def alter(path):
    with open(path, "r+b") as file:
        file.seek(-2000, os.SEEK_END)
        file.write(bytes(8))


def start(*command):
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def outputs():
    return list(Path().glob("out*"))


def start_writing(*command):
    process = start(*command, "-o", "out")
    while not any(path.stat().st_size for path in outputs()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)
    return process


def expect_complaint(process, path):
    result, errors = process.communicate()
    assert process.returncode == 2, (process.args, process.returncode, errors)
    assert f"{path} changed while it was in use" in errors, (process.args, errors)
    assert not result.strip() and not outputs(), (process.args, result)


def start_disturbed(command, path, change):
    shutil.copytree(sys.argv[1], "model", dirs_exist_ok=True)
    shutil.copy("first.so", "model.so")
    for each in (WEIGHTS, "model.so"):
        os.utime(each, (0, 0))  # The file system's clock may be slower than this test.
    process = start(*command)
    with open("pipe", "w") as pipe:
        change(path)
        pipe.write("1 2 3 4 5 6 7 8\n")
    return process


os.mkfifo("pipe")
subprocess.check_call(["ingot", "export", sys.argv[1], "-o", "first.so"])
export = ["ingot", "export", "model", "--quantize", CALIBRATED]
evaluate = ["ingot", "eval", "model", "--quantize", CALIBRATED, "--tokens", "model/tokens.txt"]
diff = ["ingot", "diff", "model", "--dso-path", "model.so", "--tokens", "pipe"]
logits = ["ingot-run", "model.so", "-m", "logits", "--tokens", "pipe", "-o", "out"]
for change in (shrink, alter):
    for command in ([*export, "-o", "out"], [*export, "--emit", "llm"], evaluate, diff):
        expect_complaint(start_disturbed(command, WEIGHTS, change), WEIGHTS)
    for command in (diff, logits):
        expect_complaint(start_disturbed(command, "model.so", change), "model.so")

for harmless in (os.unlink, lambda path: os.chmod(path, 0o700), lambda path: os.rename(path, "b")):
    process = start_disturbed(logits, "model.so", harmless)
    assert process.wait() == 0, process.communicate()
    os.unlink("out")

# In the midst of the work, where several threads fault at once.
process = start_writing("ingot", "export", "large")
shrink("large/model.safetensors")
expect_complaint(process, "large/model.safetensors")

subprocess.check_call(["ingot", "export", "long", "-o", "long.so"])
logits = ["ingot-run", "long.so", "-m", "logits", "--tokens", "long/tokens.txt"]
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_DFL)  # A child would inherit what `nohup` ignores.
    process = start_writing(*logits)
    process.send_signal(number)
    assert process.wait() == -number
    assert not outputs()
process = start_writing(*logits)
shrink("long.so")
expect_complaint(process, "long.so")
