"""Usage: damage.py MODEL.so OUT.so KERNEL PATTERN REPLACEMENT [NUMBER]

Replaces one match of PATTERN, by default the first, in the PTX of the kernels whose names
match KERNEL. Spaces keep the file's length.
"""

import re
import sys
from pathlib import Path

source, target, kernel, pattern, replacement, *number = sys.argv[1:]
data = bytearray(Path(source).read_bytes())
bodies = re.finditer(rf"\.entry {kernel}\(.*?\n}}".encode(), bytes(data), re.DOTALL)
matches = [
    each for body in bodies for each in re.compile(pattern.encode()).finditer(data, *body.span())
]
match = matches[int(number[0]) if number else 0]
text = match.expand(replacement.encode()).ljust(len(match[0]))
assert len(text) == len(match[0]), "the replacement is too long"
data[match.start() : match.end()] = text
Path(target).write_bytes(data)
