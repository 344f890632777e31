"""Times an export with `ingot run -m bench`."""

from __future__ import annotations

import json
import re
from pathlib import Path

from machine import INGOT, Figures, Machine

# A row of --profile: the stage, calls, ms, share, us/call, GB/s and GMAC/s.
PROFILE_ROW = re.compile(r"  (\S.*?) +(\d+) +\S+ +(\S+)% +(\S+) +(\S+) +(\S+)")
PROFILE_COLUMNS = ("calls", "percent", "us", "gb_s", "gmac_s")


def bench(
    machine: Machine, model: Path, profile: bool = False, *switches: str, **flags: int
) -> Figures:
    """`flags` are those of -m bench, such as depth=2048."""
    flags = {"prompt_tokens": 512, "new_tokens": 64, "repeat": 3, **flags}
    if machine.options.rehearse:
        flags = {name: min(value, 1 if name == "repeat" else 18) for name, value in flags.items()}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    words += ["--profile"] * profile + list(switches)
    done = machine.run(INGOT, "run", model, "-m", "bench", "--json", *words, **machine.on_gpu)
    figures: Figures = json.loads(done.stdout)
    if profile:
        figures["stages"] = stages_of(done.stderr)
    return figures


def stages_of(profile: str) -> list[Figures]:
    stages, phase = [], ""
    for line in profile.splitlines():
        if row := PROFILE_ROW.fullmatch(line):
            numbers = zip(PROFILE_COLUMNS, map(float, row.groups()[1:]), strict=True)
            stages.append({"phase": phase, "stage": row[1], **dict(numbers)})
        elif line.endswith("GMAC/s"):
            phase = line.split()[0]
    if not stages:
        raise ValueError(f"this is no profile: {profile}")
    return stages


def weight_bytes_read(machine: Machine, model: Path) -> int:
    """For each token. An embedding that is not also the head is only looked up."""
    tensors = json.loads(machine.run(INGOT, "inspect", "--json", model).stdout)["tensors"]
    return sum(t["panel_bytes"] * t["panels"] for t in tensors if t["ops"] != ["embedding"])


def speed(machine: Machine, model: Path, **flags: int) -> Figures:
    figures = bench(machine, model, False, **flags)
    read = figures["decode_tokens_per_s"] * weight_bytes_read(machine, model)
    return {"weights_gb_s": round(read / 1e9, 1), **figures}
