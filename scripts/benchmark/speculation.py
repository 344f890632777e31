"""Times speculation without a draft model: the lookup, and a model's own drafter."""

import re
import subprocess
from statistics import median

from benchmark.engines import BIN, Ingot, output_of, warm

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


def generate(
    ingot: Ingot, flags: list[str], speculate: str, tokens: int = NEW_TOKENS
) -> tuple[bytes, float]:
    command = ingot.command(*flags, "--max-new-tokens", tokens, "--speculate", speculate)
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


def own_drafter_figures(ingot: Ingot, rounds: int) -> list[str]:
    """With random weights, the second figure is that of a head which is never right."""
    warm(ingot.model)
    costs, ratios = [], []
    for _ in range(rounds):
        seconds = output_of([BIN / "ingot-round", ingot.model, ingot.threads]).split()
        plain, guesses, check = map(float, seconds)
        costs.append((guesses / plain, check / plain))
        plain_text, plain_speed = generate(ingot, CASES["does not quote"], "off", 200)
        text, speed = generate(ingot, CASES["does not quote"], "auto", 200)
        if text != plain_text:
            raise SystemExit("speculation changed the reply")
        ratios.append(speed / plain_speed)
    guesses, check = (median(part) for part in zip(*costs, strict=True))
    return [
        f"- Three guesses cost {guesses:.2f} plain steps, and their check {check:.2f}",
        f"- `auto` over `off`: {median(ratios):.3f}x ({min(ratios):.3f} to {max(ratios):.3f})",
    ]
