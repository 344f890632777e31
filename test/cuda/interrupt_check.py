"""Usage: interrupt_check.py COMMAND...

Kills the command and all that it started, once it has printed two lines.
"""

import os
import signal
import subprocess
import sys

with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, start_new_session=True) as check:
    lines = [check.stdout.readline() for _ in range(2)]
    os.killpg(check.pid, signal.SIGKILL)
assert all(lines) and check.returncode == -signal.SIGKILL, lines
