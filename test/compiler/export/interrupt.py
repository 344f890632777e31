"""Usage: interrupt.py MODEL RANDOM_LLAMA

Signals exports over model.so, which is an export of MODEL, and replaces a file that is in use.
"""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

model, random_llama = sys.argv[1:]
# Large enough to be caught while its weights are written.
shape = ["hidden_size=1024", "intermediate_size=16384", "num_hidden_layers=16", "blank=true"]
subprocess.check_call([sys.executable, random_llama, "large", *shape])


def partial_files():
    return list(Path().glob("model.so.*"))


for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
    export = subprocess.Popen(
        ["ingot", "export", "large", "-o", "model.so"],
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(path.stat().st_size for path in partial_files()):
        assert export.poll() is None
        time.sleep(0.005)
    export.send_signal(number)
    assert export.wait() == -number
    assert len(partial_files()) == (number == signal.SIGKILL)

(left,) = partial_files()
assert left.suffix == ".partial"
refusal = subprocess.run(["ingot-run", left], capture_output=True, text=True)
assert "not an Ingot model" in refusal.stderr, refusal
left.unlink()


def chat(between_turns):
    shutil.copy("model.so", "open.so")
    command = ["ingot-run", "open.so", "-m", "chat", "-t", "0", "--max-new-tokens", "4"]
    runner = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    runner.stdin.write(b"Hello\n")
    start = runner.stdout.read(1)
    between_turns()
    replies = start + runner.communicate(b"More\n")[0]
    assert runner.returncode == 0
    return replies


replace = ["ingot", "export", model, "--quantize", "int8", "-o", "open.so"]
assert chat(lambda: subprocess.check_call(replace)) == chat(lambda: None)
