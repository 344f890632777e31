"""How fast is the GPU, where does its time go, and do other tuning constants do better?"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import timing
from machine import ROOT, Failed, Figures, Machine, Skipped
from models import FORMATS, RECIPES, checkpoint, exported

DEPTHS = (2048, 7680)
STEP_ROWS = (4, 8, 16, 17, 32, 64, 128)
# What else to time, for a tuning whose name has this word.
TIMINGS = {
    "span": ("_at_4096", {"prompt_tokens": 0, "depth": 4096}),
    "least_tile": ("_by_48", {"new_tokens": 0, "prompt_tokens": 192, "batch_size": 48}),
    "split": ("_by_8", {"new_tokens": 0, "prompt_tokens": 64, "batch_size": 8}),
}


def speed(machine: Machine, shape: str, recipe: str, depth: int) -> Figures:
    return timing.speed(machine, exported(machine, shape, recipe, "cuda"), depth=depth)


def speed_of_rows(machine: Machine, rows: int) -> Figures:
    model = exported(machine, "8b", "int4", "cuda")
    return timing.bench(machine, model, prompt_tokens=4 * rows, batch_size=rows, new_tokens=0)


def speed_of_experts(machine: Machine, *switches: str) -> Figures:
    """With no rate of memory, since a token reads only some of the weights."""
    return timing.bench(machine, exported(machine, "experts", "int4", "cuda"), False, *switches)


def profile(machine: Machine) -> Figures:
    return timing.bench(machine, exported(machine, "8b", "int4", "cuda"), True)


def baseline(machine: Machine, shape: str, recipe: str) -> Figures:
    if machine.options.rehearse or not importlib.util.find_spec("torch"):
        raise Skipped("it needs PyTorch and a GPU")
    config = checkpoint(machine, shape) / "config.json"
    done = machine.run(sys.executable, ROOT / "baseline.py", config, recipe)
    return dict(json.loads(done.stdout))


def tunings(machine: Machine) -> list[str]:
    """The compiler lists all that it has when it is given another."""
    if machine.options.tuning:
        return list(machine.options.tuning)
    try:
        exported(machine, "long", "int4", "cuda", "unknown")
    except Failed as refusal:
        return re.findall(r"\w+=\d+", str(refusal))
    except Skipped:
        pass
    return []


def export_tuning(machine: Machine, tuning: str) -> None:
    with contextlib.suppress(Failed, Skipped):  # Timing it will say why.
        exported(machine, "4-layers-of-8b", "int4", "cuda", tuning)


def time_tuning(machine: Machine, tuning: str) -> Figures:
    model = exported(machine, "4-layers-of-8b", "int4", "cuda", tuning)
    others = [each for word, each in TIMINGS.items() if word in tuning or not tuning]
    rates = {}
    for place, load in [("", {}), *others]:
        figures = timing.bench(machine, model, False, repeat=7, **load)
        for part in ("prefill", "decode"):
            if rate := figures[f"{part}_tokens_per_s"]:
                rates[part + place] = round(rate)
    return rates


def sweep(machine: Machine) -> None:
    """Only times them. To adopt one, change the usual value and check its correctness."""
    settings = ["", *machine.some(tunings(machine))]
    machine.check(
        "weights for the tunings", lambda: {"folder": checkpoint(machine, "4-layers-of-8b").name}
    )
    with ThreadPoolExecutor(machine.cores) as pool:
        for tuning in settings:
            pool.submit(export_tuning, machine, tuning)
    for tuning in settings:
        machine.check(f"tuning: {tuning or 'as it is'}", time_tuning, machine, tuning)


def run(machine: Machine) -> None:
    """In the order of what matters most, since the time may run out."""
    machine.check("8b in int4", speed, machine, "8b", "int4", 0)
    machine.check("stages of 8b in int4", profile, machine)
    for depth in machine.some(DEPTHS):
        machine.check(f"8b in int4 at depth {depth}", speed, machine, "8b", "int4", depth)
    for rows in machine.some(STEP_ROWS):
        machine.check(f"8b in int4 in steps of {rows}", speed_of_rows, machine, rows)
    for shape, recipe in machine.some(
        [*(("8b", name) for name in FORMATS if name != "int4"), ("1b", "int4")]
    ):
        machine.check(f"{shape} in {recipe}", speed, machine, shape, recipe, 0)
    machine.check("experts in int4", speed_of_experts, machine)
    machine.check("experts in the host's memory", speed_of_experts, machine, "--host-experts")
    for recipe in machine.some(list(RECIPES)):
        machine.check(f"8b in {recipe} by PyTorch", baseline, machine, "8b", recipe)
