"""How does the speed at int4 grow with the threads, and how does the memory's?"""

from __future__ import annotations

import json
from pathlib import Path

import timing
from machine import ROOT, Figures, Machine
from models import exported

PROMPT_TOKENS = 128
# Fewer for a larger model, which one thread takes long over.
NEW_TOKENS = {"135m": 64, "1b": 32, "8b": 8}


def bandwidth(machine: Machine, threads: int) -> Figures:
    size = 1 << (22 if machine.options.rehearse else 31)
    done = machine.run(ROOT / "bin/ingot-bandwidth", threads, size)
    best, usual = map(float, done.stdout.split())
    return {"threads": threads, "best_gb_s": best, "usual_gb_s": usual}


def speed(machine: Machine, shape: str, threads: int) -> Figures:
    model = exported(machine, shape, "int4", "cpu")
    load = {"prompt_tokens": PROMPT_TOKENS, "new_tokens": NEW_TOKENS[shape]}
    return timing.speed(machine, model, threads=threads, **load)


def speed_of_peer(machine: Machine, gguf: Path, threads: int) -> Figures:
    flags = ["-m", gguf, "-t", threads, "-p", PROMPT_TOKENS, "-n", 16, "-r", 3, "-ngl", 0]
    done = machine.run(machine.options.llama_bench.resolve(), *flags, "-o", "json")
    rates = {
        f"{'prefill' if test['n_prompt'] else 'decode'}_tokens_per_s": test["avg_ts"]
        for test in json.loads(done.stdout)
    }
    return {"threads": threads, **rates}


def run(machine: Machine) -> None:
    # The most first: they take the least time, and are what no smaller machine can show.
    powers = {1 << bit for bit in range(machine.cores.bit_length())}
    for threads in machine.some(sorted(powers | {machine.cores}, reverse=True)):
        for shape in machine.some(list(NEW_TOKENS)):
            machine.check(f"{shape} on {threads} threads", speed, machine, shape, threads)
        machine.check(f"bandwidth on {threads} threads", bandwidth, machine, threads)
        for gguf in machine.options.gguf:
            name = f"{gguf.name} by llama-bench on {threads} threads"
            machine.check(name, speed_of_peer, machine, gguf, threads)
