"""Times steps of a few rows, alone and as streams through the server."""

import random
import re
import tempfile
from pathlib import Path
from statistics import median

from benchmark import servers
from benchmark.engines import BIN, Command, Ingot, Load, output_of, warm

ROWS = (1, 2, 4, 8)
POSITIONS = 64
STREAMS = 8
STREAM_LOAD = Load(prompt_tokens=8, new_tokens=96)


def step_seconds(ingot: Ingot, rows: int, ids: Path) -> float:
    """Every row wants its logits, as a draft's do."""
    flags = ["-m", "logits", "--tokens", str(ids), "-o", "/dev/null", "--profile"]
    log = output_of(ingot.command(*flags, "--batch-size", rows), with_log=True)
    return float(re.findall(r"total +\d+ +(\S+)", log)[-1]) / 1e3 / (POSITIONS / rows)


def batch_figures(ingot: Ingot, rounds: int) -> list[str]:
    warm(ingot.model)
    with tempfile.TemporaryDirectory() as folder:
        ids = Path(folder, "ids")
        ids.write_text(" ".join(map(str, random.Random(0).choices(range(10_000), k=POSITIONS))))
        steps = [[step_seconds(ingot, rows, ids) for rows in ROWS] for _ in range(rounds)]
    lines = [
        f"- A step of {rows} rows: {median(each[n] / each[0] for each in steps):.2f} steps of one"
        for n, rows in enumerate(ROWS)
        if rows > 1
    ]
    command: Command = [BIN / "ingot-serve", ingot.model, "--threads", ingot.threads]
    with servers.serving_warm([*command, "--speculate", "off"]) as port:
        speeds = [
            [servers.measure(port, streams, STREAM_LOAD, seed) for streams in (1, STREAMS)]
            for seed in range(rounds)
        ]
    ratio, total = median(many / one for one, many in speeds), median(many for _, many in speeds)
    return [*lines, f"- {STREAMS} streams through the server: {total:.1f} tok/s, {ratio:.2f}x one"]
