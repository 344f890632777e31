"""Usage: excerpts.py PAGE COMMAND...

Each line of a block marked `mlir FORM` is in what `COMMAND --emit FORM` prints. Three dots stand
for anything.
"""

import re
import subprocess
import sys
from pathlib import Path

page, *command = sys.argv[1:]
blocks = re.findall(r"^```mlir (\w+)\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE)
assert blocks
for form, excerpt in blocks:
    emitted = subprocess.check_output([*command, "--emit", form], text=True)
    for line in excerpt.splitlines():
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert re.search(pattern, emitted), f"{form} has no {line}"
