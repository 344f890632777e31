"""Projects steps onto more cores than the machine has, with ingot-projection."""

import json
from statistics import median

from benchmark.engines import BIN, Ingot, output_of, warm

LOADS = {
    "One stream": ["--streams=1", "--depth=100"],
    "One at 2,000": ["--streams=1", "--depth=2000"],
    "16 streams": ["--streams=16", "--depth=200"],
    "Prefill of 128": ["--rows=128", "--depth=0"],
}


def seconds(ingot: Ingot, load: list[str], workers: int) -> tuple[float, float]:
    """Of work, and of the step."""
    flags = [*load, f"--workers={workers}", "--rounds=5"]
    stages = json.loads(output_of([BIN / "ingot-projection", ingot.model, *flags]))
    return sum(stage["work"] for stage in stages), sum(stage["seconds"] for stage in stages)


def projection_figures(ingot: Ingot, workers: int, rounds: int) -> list[str]:
    """Smaller tasks can be more work in all, which the share that is busy does not show."""
    warm(ingot.model)
    lines = []
    for name, load in LOADS.items():
        runs = [(*seconds(ingot, load, workers), seconds(ingot, load, 1)[1]) for _ in range(rounds)]
        busy = median(work / (workers * shared) for work, shared, _ in runs)
        gain = median(alone / shared for _, shared, alone in runs)
        lines.append(f"- {name}, projected on {workers}: {busy:.0%} busy, {gain:.1f}x one worker")
    return lines
