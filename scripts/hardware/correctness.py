"""Is the GPU right? And a first timing, lest the other parts never run.

The kernels round as IEEE says, so a GPU must give the very bits that the double gives for the same
PTX. Only the sums of floats within tensor cores are left open. The double adds those as Hopper
does, and on any other GPU `ingot diff` judges them.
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
from machine import INGOT, ON_DOUBLE, ROOT, Failed, Figures, Machine, find_tool
from models import ASSISTANT, DECODERS, INT4, OTHERS, RECIPES, checkpoint, device_flags, exported

# Each kernel of a linear and of attention. Those of few rows must all give the same bits.
FEW_ROWS = (1, 4, 8)
STEP_ROWS = (*FEW_ROWS, 17, 512)
SERVER_SECONDS = 60


class Case(NamedTuple):
    name: str
    model: str
    flags: list[str]
    step_rows: tuple[int, ...] = (1, 512)


FP32 = ["--dtype", "fp32"]
INT8_CACHE = ["--quantize", '{"precision": {"kv_cache": "int8"}}']
CASES = [
    Case("long-int4", "long", ["--quantize", INT4], STEP_ROWS),
    Case("long-fp32", "long", FP32, STEP_ROWS),
    Case("long-bf16", "long", RECIPES["bf16"], STEP_ROWS),
    Case("long-fp16", "long", ["--dtype", "fp16"]),
    Case("long-int8-cache", "long", INT8_CACHE),
    Case("wide-heads", "wide-heads", ["--quantize", INT4]),
    Case("latent-int8-cache", "deepseek-v3", INT8_CACHE),
    *(Case(name, "llama", ["--quantize", name]) for name in ("int4-quick", "int4", "int3", "int8")),
    *(Case(name.replace("/", "-"), name, ["--quantize", "int8"], ()) for name in OTHERS),
    *(
        Case(name, name, [] if name.startswith(("gguf", "gptq")) else ["--quantize", INT4])
        for name in DECODERS
    ),
]
# Between them, they have every kind of kernel.
SANITIZED = (
    *("long-int4", "long-bf16", "long-fp32", "wide-heads"),
    *("qwen35-drafter", "deepseek-v3", "qwen4-exp"),
)


def logits_command(model: Path, source: Path, rows: int) -> list[object]:
    flags = ["--tokens", source / "tokens.txt", "--batch-size", rows]
    return [INGOT, "run", model, "-m", "logits", *flags, "-o", model.with_suffix(".npy")]


def relative_error(actual_npy: bytes, expected_npy: bytes) -> float:
    start = 10 + int.from_bytes(actual_npy[8:10], "little")
    actual, expected = (array.array("f", data[start:]) for data in (actual_npy, expected_npy))
    return math.dist(actual, expected) / math.hypot(*expected)


def diff(machine: Machine, model: Path, source: Path, *more: object) -> Figures:
    """Checks each stage of each variant that the GPU runs against the eager model."""
    tokens = source / "tokens.txt"
    flags = ["--dso-path", model, "--json", *(["--tokens", tokens] if tokens.exists() else [])]
    report = json.loads(machine.run(INGOT, "diff", source, *flags, *more, **machine.on_gpu).stdout)
    return {"diff_passed": report["passed"]}


def adds_as_the_double(machine: Machine) -> bool:
    return bool(machine.options.rehearse or machine.target == "sm_90")


def compare(machine: Machine, case: Case) -> Figures:
    source, model = checkpoint(machine, case.model), machine.work / f"small-{case.name}.so"
    machine.run(INGOT, "export", source, *case.flags, *device_flags(machine, "cuda"), "-o", model)

    def logits(rows: int, flags: list[str], variables: dict[str, str]) -> bytes:
        done = machine.run(*logits_command(model, source, rows), *flags, **variables)
        if "does not load" in done.stderr:
            raise Failed(done.stderr)
        return model.with_suffix(".npy").read_bytes()

    unequal: Figures = {}
    of_few_rows = set()
    ptx = ["--variant", "ptx"]
    for rows in case.step_rows:
        expected = logits(rows, ptx, {**ON_DOUBLE, "DOUBLE_SEED": "2"})
        actual = logits(rows, [], machine.on_gpu)
        if actual != expected:
            unequal[f"{rows} rows"] = relative_error(actual, expected)
        if rows in FEW_ROWS:
            of_few_rows.add(actual)
    if len(of_few_rows) > 1:
        raise Failed(f"steps of {FEW_ROWS} rows do not give the same bits")
    if unequal and adds_as_the_double(machine):
        # Its verdict tells a wrong kernel from one that only rounds otherwise.
        try:
            verdict: object = diff(machine, model, source)
        except Failed as failure:
            verdict = failure
        raise Failed(f"the logits differ from the double's by {unequal}; {verdict}")
    return {"errors_from_tensor_cores": unequal, **diff(machine, model, source)}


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
    actual = served_logprobs(model, machine.on_gpu)
    if not adds_as_the_double(machine):
        actual, expected = ([each["tokens"] for each in both] for both in (actual, expected))
    if actual != expected:
        raise Failed(f"the GPU gives {actual}, and the double {expected}")
    return {"sequences": len(actual)}


def diff_real_layer(machine: Machine, recipe: str) -> Figures:
    model = exported(machine, "layer-of-8b", recipe, "cuda")
    return diff(machine, model, checkpoint(machine, "layer-of-8b"))


def diff_assistant(machine: Machine) -> Figures:
    source, model = checkpoint(machine, "gemma4"), machine.work / "small-assistant.so"
    assistant = ["--assistant", ROOT / "fixtures" / ASSISTANT]
    flags = [*RECIPES["int4"], *device_flags(machine, "cuda")]
    machine.run(INGOT, "export", source, *assistant, *flags, "-o", model)
    return diff(machine, model, source, *assistant)


def time_8b(machine: Machine) -> Figures:
    return timing.speed(machine, exported(machine, "8b", "int4", "cuda"))


def sanitize(machine: Machine, tool: str, case: Case) -> Figures:
    model, source = machine.work / f"small-{case.name}.so", checkpoint(machine, case.model)
    sanitizer = [find_tool("compute-sanitizer"), "--tool", tool, "--error-exitcode", "1"]
    for rows in (1, 4, 512):
        machine.run(*sanitizer, *logits_command(model, source, rows))
    return {}


def run(machine: Machine) -> None:
    cases = machine.some(CASES)
    with ThreadPoolExecutor(machine.cores) as pool:
        for recipe in machine.some(list(RECIPES)):
            pool.submit(
                machine.check, f"a layer of 8b in {recipe}", diff_real_layer, machine, recipe
            )
        pool.submit(machine.check, "mixed batches", compare_mixed_batches, machine)
        if not machine.options.brief:
            pool.submit(machine.check, "an assistant", diff_assistant, machine)
        for case in cases:
            pool.submit(machine.check, case.name, compare, machine, case)
    machine.check("speed of 8b in int4", time_8b, machine)
    if machine.options.rehearse:
        return  # NVIDIA's sanitizer needs NVIDIA's driver.
    for tool in ("memcheck", "racecheck", "synccheck"):
        with ThreadPoolExecutor(machine.cores) as pool:
            for case in (each for each in cases if each.name in SANITIZED):
                pool.submit(machine.check, f"{tool} of {case.name}", sanitize, machine, tool, case)
