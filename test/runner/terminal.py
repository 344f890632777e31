"""Usage: terminal.py model.so

Chats on a pseudo-terminal, with editing keys and Ctrl-C, and compares with a chat through a pipe.
Then checks that a terminal is never sent the control characters that a model writes.
"""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def spelled(output):
    text = output.decode().replace("\r", "")
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


signal.alarm(600)
command = ["ingot-run", sys.argv[1], "-m", "chat", "-t", "0", "--max-new-tokens", "3"]
expected = subprocess.check_output([*command, "-y", "0"], input="1é3\n".encode())

child, terminal = pty.fork()
if child == 0:
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm", "EDITRC": os.devnull})


def is_asleep(process):
    return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] == "S"


def read_through(prompt):
    shown = b""
    while not shown.endswith(prompt):
        shown += os.read(terminal, 1)
    # The editor shows its prompt before it takes over the keys.
    while termios.tcgetattr(terminal)[3] & termios.ICANON or not is_asleep(child):
        time.sleep(0.01)
    return shown.replace(b"\r\n", b"\n")


read_through(b"Enter system prompt (optional): ")
os.write(terminal, b"0\n")
read_through(b"User: ")
os.write(terminal, b"discarded")
read_through(b"discarded")
os.write(terminal, b"\x03")
read_through(b"User: ")
# Types "é34", deletes the 4, then goes to the start of the line and types the 1.
os.write(terminal, "é34\x7f\x011\n".encode())
shown = read_through(b"User: ")
assert b"Assistant: " + spelled(expected) in shown, (expected, shown)

# A pasted block is one turn, and a command that fails costs nothing.
saved = Path(sys.argv[1] + ".json")
saved.unlink(missing_ok=True)
for line in "/clear", "\x1b[200~a\r\tb\r\x1b[201~c", "/svae", f"/save {saved}":
    os.write(terminal, line.encode() + b"\n")
    read_through(b"\x1b[?2004l")
    shown += read_through(b"User: ")
assert b"did you mean '/save'" in shown, shown
messages = json.loads(saved.read_text())["messages"]
assert [message["content"] for message in messages[:-1]] == ["0", "a\n\tb\nc"], messages
os.write(terminal, b"\x04")
assert os.waitpid(child, 0)[1] == 0

# At this temperature the model writes any bytes.
babble = ["ingot-run", sys.argv[1], "-i", "\x1b[2J", "-t", "100", "-p", "1", "-s", "1"]
piped = subprocess.check_output(babble)
assert piped.startswith(b"\x1b[2J") and CONTROL.search(piped[4:].decode()), piped
terminal, screen = pty.openpty()
subprocess.check_call(babble, stdout=screen)
os.write(screen, b"<end>")
shown = b""
while not shown.endswith(b"<end>"):
    shown += os.read(terminal, 4096)
assert shown.replace(b"\r\n", b"\n") == spelled(piped) + b"<end>", (piped, shown)
