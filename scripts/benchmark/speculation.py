"""Times `--speculate lookup` on a reply that quotes its prompt, and on one that does not."""

import re
import subprocess
from statistics import median

from benchmark.engines import Ingot

PASSAGE = (
    "The ferry leaves the north quay at seven and reaches the island before nine. Passengers with "
    "bicycles should board first, by the rear ramp. In winter the afternoon crossing is often "
    "cancelled, so the harbour office posts a notice each morning beside the ticket window. "
    "Dogs travel free, but must stay on the lower deck."
)
# The flags of each case. The second samples, since a small model's greedy text repeats itself.
CASES = {
    "quotes the prompt": ["-t", "0", "-i", f"{PASSAGE}\n\nThe same text again:\n\nThe ferry"],
    "does not quote": ["-t", "1", "-s", "1", "-i", "Once upon a time"],
}
NEW_TOKENS = 60


def generate(ingot: Ingot, flags: list[str], speculate: str) -> tuple[bytes, float]:
    command = ingot.command(*flags, "--max-new-tokens", NEW_TOKENS, "--speculate", speculate)
    result = subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return result.stdout, float(re.findall(rb"achieved tok/s: (\S+)", result.stderr)[0])


def speculation_figures(ingot: Ingot, rounds: int) -> list[str]:
    lines = []
    for name, flags in CASES.items():
        ratios = []
        for _ in range(rounds):
            plain_text, plain_speed = generate(ingot, flags, "off")
            text, speed = generate(ingot, flags, "lookup")
            if text != plain_text:
                raise SystemExit(f"speculation changed the reply that {name}")
            ratios.append(speed / plain_speed)
        lines.append(f"- Speculation, when the reply {name}: {median(ratios):.2f}x")
    return lines
