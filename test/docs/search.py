"""Usage: search.py ROOT

Runs the example of docs/embeddings.md as it is written, with real models.
"""

import re
import subprocess
import sys
from pathlib import Path

page = (Path(sys.argv[1]) / "docs/embeddings.md").read_text()
commands, program = (
    re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("shell", "python")
)
subprocess.run(["bash", "-ec", commands], check=True)
example = {}
exec(program, example)

QUESTIONS = {
    "How do I merge a LoRA?": "adapters.md",
    "Which NVIDIA cards does it run on?": "cuda.md",
    "How can a small model guess tokens for a large one?": "speculation.md",
    "How do I measure perplexity?": "eval.md",
    "Can one model be split over several machines?": "parallel.md",
    "Where do downloads from the hub go?": "hub.md",
}
found = {question: example["search"](question)[0] for question in QUESTIONS}
print(found)
# The manual changes, so two may go astray.
assert sum(found[question] == name for question, name in QUESTIONS.items()) >= len(QUESTIONS) - 2
