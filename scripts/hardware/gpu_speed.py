"""How fast is the GPU, where does its time go, and do other tuning constants do better?"""

from __future__ import annotations

import importlib.util
import json
import sys

import timing
from correctness import diff
from machine import ROOT, Figures, Machine, Skipped
from models import RECIPES, checkpoint, exported

DEPTHS = (2048, 7680)
STEP_ROWS = (4, 16, 17, 32, 64, 128)
# The other values of compiler/codegen/cuda/Tuning.cpp.
TUNINGS = (
    "joined_blocks=0",
    "large_block_threads=256",
    "small_block_threads=128",
    "small_block_threads=512",
    "least_tensor_rows=5",
    "least_tensor_rows=33",
    "span_blocks=8",
    "span_blocks=32",
    "row_threads=256",
)


def speed(machine: Machine, shape: str, recipe: str, depth: int) -> Figures:
    return timing.speed(machine, exported(machine, shape, recipe, "cuda"), depth=depth)


def speed_of_rows(machine: Machine, rows: int) -> Figures:
    model = exported(machine, "8b", "int4", "cuda")
    return timing.bench(machine, model, prompt_tokens=4 * rows, batch_size=rows, new_tokens=0)


def profile(machine: Machine) -> Figures:
    return timing.bench(machine, exported(machine, "8b", "int4", "cuda"), profile=True)


def baseline(machine: Machine, shape: str, recipe: str) -> Figures:
    if machine.options.rehearse or not importlib.util.find_spec("torch"):
        raise Skipped("it needs PyTorch and a GPU")
    config = checkpoint(machine, shape) / "config.json"
    done = machine.run(sys.executable, ROOT / "baseline.py", config, recipe)
    return dict(json.loads(done.stdout))


def try_tuning(machine: Machine, tuning: str) -> Figures:
    """A speed counts only if the same constants give right kernels."""
    small = exported(machine, "long", "int4", "cuda", tuning)
    verdict = diff(machine, small, checkpoint(machine, "long"))
    model = exported(machine, "4-layers-of-8b", "int4", "cuda", tuning)
    runs = {
        "decode": timing.bench(machine, model, prompt_tokens=0),
        "decode_at_7680": timing.bench(machine, model, prompt_tokens=0, depth=7680),
        "steps_of_8": timing.bench(machine, model, new_tokens=0, batch_size=8),
        "steps_of_24": timing.bench(machine, model, new_tokens=0, batch_size=24),
    }
    rates = {k: v["decode_tokens_per_s"] or v["prefill_tokens_per_s"] for k, v in runs.items()}
    return {"tokens_per_s": rates, **verdict}


def run(machine: Machine) -> None:
    """In the order of what matters most, since the time may run out."""
    machine.check("8b in int4", speed, machine, "8b", "int4", 0)
    machine.check("stages of 8b in int4", profile, machine)
    for depth in machine.some(DEPTHS):
        machine.check(f"8b in int4 at depth {depth}", speed, machine, "8b", "int4", depth)
    for rows in machine.some(STEP_ROWS):
        machine.check(f"8b in int4 in steps of {rows}", speed_of_rows, machine, rows)
    for recipe in machine.some(list(RECIPES)):
        machine.check(f"8b in {recipe} by PyTorch", baseline, machine, "8b", recipe)
    for tuning in ("", *machine.some(TUNINGS)):
        machine.check(f"tuning: {tuning or 'as it is'}", try_tuning, machine, tuning)
    for shape, recipe in machine.some([("8b", "bf16"), ("1b", "int4"), ("1b", "bf16")]):
        machine.check(f"{shape} in {recipe}", speed, machine, shape, recipe, 0)
