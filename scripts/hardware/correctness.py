"""Is the GPU right? And a first timing, lest the other parts never run.

The kernels round as IEEE says, so a GPU must give the very bits that the double gives for the same
PTX. Only the sums within 16-bit tensor cores are left open, and `ingot diff` judges those.
"""

from __future__ import annotations

import array
import json
import math
import os
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import timing
from machine import INGOT, ON_DOUBLE, Failed, Figures, Machine, find_tool
from models import FIXTURES, INT4, RECIPES, checkpoint, device_flags, exported

# Each kernel of a linear, on both sides of the change to tensor cores.
STEP_ROWS = (1, 4, 16, 17, 512)
SERVER_SECONDS = 60


class Case(NamedTuple):
    name: str
    model: str
    flags: list[str]
    is_16_bit: bool = False


FP32 = ["--dtype", "fp32"]
CASES = [
    Case("long-int4", "long", ["--quantize", INT4]),
    Case("long-fp32", "long", FP32),
    Case("long-bf16", "long", RECIPES["bf16"], is_16_bit=True),
    Case("long-fp16", "long", ["--dtype", "fp16"], is_16_bit=True),
    Case("long-int8-cache", "long", ["--quantize", '{"precision": {"kv_cache": "int8"}}']),
    *(Case(name, "llama", ["--quantize", name]) for name in ("int4-quick", "int4", "int3", "int8")),
    *(Case(name, name, FP32) for name in FIXTURES),
]


def logits_command(model: Path, source: Path, rows: int) -> list[object]:
    flags = ["--tokens", source / "tokens.txt", "--batch-size", rows]
    return [INGOT, "run", model, "-m", "logits", *flags, "-o", model.with_suffix(".npy")]


def relative_error(actual_npy: bytes, expected_npy: bytes) -> float:
    start = 10 + int.from_bytes(actual_npy[8:10], "little")
    actual, expected = (array.array("f", data[start:]) for data in (actual_npy, expected_npy))
    return math.dist(actual, expected) / math.hypot(*expected)


def diff(machine: Machine, model: Path, source: Path) -> Figures:
    """Checks each stage of each variant that the GPU runs against the eager model."""
    flags = ["--dso-path", model, "--tokens", source / "tokens.txt", "--json"]
    report = json.loads(machine.run(INGOT, "diff", source, *flags, **machine.on_gpu).stdout)
    return {"diff_passed": report["passed"]}


def compare(machine: Machine, case: Case) -> Figures:
    source, model = checkpoint(machine, case.model), machine.work / f"small-{case.name}.so"
    machine.run(INGOT, "export", source, *case.flags, *device_flags(machine, "cuda"), "-o", model)

    def logits(rows: int, flags: list[str], variables: dict[str, str]) -> bytes:
        done = machine.run(*logits_command(model, source, rows), *flags, **variables)
        if "does not load" in done.stderr:
            raise Failed(done.stderr)
        return model.with_suffix(".npy").read_bytes()

    unequal: Figures = {}
    excused: Figures = {}
    ptx = ["--variant", "ptx"]
    for rows in STEP_ROWS:
        expected = logits(rows, ptx, {**ON_DOUBLE, "DOUBLE_SEED": "2"})
        for code, flags in {"best": [], "ptx": ptx}.items():
            if (actual := logits(rows, flags, machine.on_gpu)) != expected:
                kind = excused if case.is_16_bit and rows > 16 else unequal
                kind[f"{code} code, {rows} rows"] = relative_error(actual, expected)
    if unequal:
        # Its verdict tells a wrong kernel from one that only rounds otherwise.
        try:
            verdict: object = diff(machine, model, source)
        except Failed as failure:
            verdict = failure
        raise Failed(f"the logits differ from the double's by {unequal}; {verdict}")
    return {"errors_of_16_bit_sums": excused, **diff(machine, model, source)}


def served_logprobs(model: Path, variables: dict[str, str], *flags: str) -> Any:
    """The prompts of one request arrive together, and so share the same steps in every run."""
    prompts = [list(range(5, 5 + length)) for length in (21, 1, 7, 2)]
    request = {"prompt": prompts, "max_tokens": 4, "temperature": 0, "logprobs": 5}
    words = [str(INGOT), "serve", str(model), "--port=0", "--kv-memory=1MiB", "--speculate=off"]
    environment = {**os.environ, **variables, "INGOT_API_KEY": "check"}
    with subprocess.Popen(
        [*words, *flags], env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        timer = threading.Timer(SERVER_SECONDS, server.kill)
        timer.start()
        try:
            log = ""
            while "listening on" not in log:
                if not (line := server.stderr.readline() if server.stderr else ""):
                    raise Failed(f"the server did not start: {log}")
                log += line
            message = urllib.request.Request(
                f"{log.split()[-1]}/v1/completions",
                json.dumps(request).encode(),
                {"Authorization": "Bearer check", "Content-Type": "application/json"},
            )
            without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with without_proxy.open(message) as response:
                return [choice["logprobs"] for choice in json.load(response)["choices"]]
        finally:
            timer.cancel()
            server.kill()


def compare_mixed_batches(machine: Machine) -> Figures:
    source, model = checkpoint(machine, "llama"), machine.work / "small-mixed.so"
    flags = [*RECIPES["int4"], *device_flags(machine, "cuda")]
    machine.run(INGOT, "export", source, *flags, "-o", model)
    expected = served_logprobs(model, {**ON_DOUBLE, "DOUBLE_SEED": "2"}, "--variant=ptx")
    if (actual := served_logprobs(model, machine.on_gpu)) != expected:
        raise Failed(f"the GPU gives {actual}, and the double {expected}")
    return {"sequences": len(actual)}


def diff_real_layer(machine: Machine, recipe: str) -> Figures:
    model = exported(machine, "layer-of-8b", recipe, "cuda")
    return diff(machine, model, checkpoint(machine, "layer-of-8b"))


def time_8b(machine: Machine) -> Figures:
    return timing.speed(machine, exported(machine, "8b", "int4", "cuda"))


def sanitize(machine: Machine, tool: str, case: Case) -> Figures:
    model, source = machine.work / f"small-{case.name}.so", checkpoint(machine, case.model)
    sanitizer = [find_tool("compute-sanitizer"), "--tool", tool, "--error-exitcode", "1"]
    for rows in (1, 4, 512):
        machine.run(*sanitizer, *logits_command(model, source, rows))
    return {}


def run(machine: Machine) -> None:
    # Alone, since it makes the checkpoint that later cases share.
    first, *others = cases = machine.some(CASES)
    machine.check(first.name, compare, machine, first)
    with ThreadPoolExecutor(machine.cores) as pool:
        for case in others:
            pool.submit(machine.check, case.name, compare, machine, case)
    machine.check("mixed batches", compare_mixed_batches, machine)
    for recipe in machine.some(list(RECIPES)):
        machine.check(f"a layer of 8b in {recipe}", diff_real_layer, machine, recipe)
    machine.check("speed of 8b in int4", time_8b, machine)
    if machine.options.rehearse:
        return  # NVIDIA's sanitizer needs NVIDIA's driver.
    for tool in ("memcheck", "racecheck", "synccheck"):
        with ThreadPoolExecutor(machine.cores) as pool:
            for case in cases:
                pool.submit(machine.check, f"{tool} of {case.name}", sanitize, machine, tool, case)
