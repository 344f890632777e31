"""Usage: abi.py FOLDER [CLANG FLAG...]

Prints the layouts, constants and signatures that clang finds in the C headers of the folder.
"""

import re
import subprocess
import sys
from pathlib import Path

source = "".join(f'#include "{path}"\n' for path in sorted(Path(sys.argv[1]).glob("*.h")))


def clang(*flags):
    command = ["clang", "-xc", "-ffreestanding", "-fsyntax-only", *sys.argv[2:], "-Xclang", *flags]
    return subprocess.check_output([*command, "-"], input=source, text=True)


for record in clang("-fdump-record-layouts-complete").split("*** Dumping AST Record Layout"):
    if name := re.match(r"\s+0 \| struct (Ingot\w+)", record):
        for offset, field in re.findall(r"(\d+) \|   (\S.*)", record):
            print(f"{name[1]} at {offset}: {field}")
        print(name[1], "has", re.search(r"sizeof=(\d+)", record)[1], "bytes")

tree = clang("-ast-dump")
for name, value in re.findall(
    r"EnumConstantDecl .* (INGOT_\w+) (?:.*\n){2}.*value: Int (\d+)", tree
):
    print(name, "=", value)
for name, signature in re.findall(r"FunctionDecl .* (ingot_\w+) '([^']*)'", tree):
    print(f"{name}: {signature}")
