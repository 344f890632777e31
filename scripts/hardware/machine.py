"""Runs the programs against a deadline, and records what comes of each check."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent
INGOT = ROOT / "bin/ingot"
ON_DOUBLE = {"LD_LIBRARY_PATH": str(ROOT / "double")}
# One command that hangs must leave time for the others.
MOST_COMMAND_SECONDS = 180

Figures = dict[str, Any]
Case = TypeVar("Case")


class Skipped(Exception):
    pass


class Failed(Exception):
    pass


def find_tool(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    if not path:
        raise Skipped(f"{name} is not installed")
    return path


def gpu_target() -> str:
    if not shutil.which("nvidia-smi"):
        return "ptx"
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    answer = subprocess.run(query, capture_output=True, text=True).stdout.strip()
    return f"sm_{answer.replace('.', '')}" if re.fullmatch(r"\d+\.\d", answer) else "ptx"


class Machine:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.work: Path = options.work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        self.cores = len(os.sched_getaffinity(0))
        # The environment of a command that uses the GPU.
        self.on_gpu = ON_DOUBLE if options.rehearse else {}
        # The one that the GPU has, so that no export waits for the cubins of others.
        self.target = "ptx" if options.rehearse else gpu_target()
        self.outcomes: Counter[str] = Counter()
        self.lock = threading.Lock()

    def begin(self, part: str) -> None:
        self.part = part
        self.deadline = time.monotonic() + self.options.seconds
        self.check("machine", self.describe)

    def describe(self) -> Figures:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
        gpu = "the double" if self.options.rehearse else "unknown"
        if not self.options.rehearse and shutil.which("nvidia-smi"):
            query = "--query-gpu=name,driver_version,memory.total"
            gpu = self.run("nvidia-smi", query, "--format=csv,noheader").stdout.strip()
        version = self.run(INGOT, "--version").stdout.strip()
        cpu = names[0] if names else platform.machine()
        return {"cpu": cpu, "cores": self.cores, "gpu": gpu, "version": version}

    def some(self, cases: Sequence[Case]) -> Sequence[Case]:
        return cases[:1] if self.options.brief else cases

    def check(self, name: str, work: Callable[..., Figures], *arguments: Any) -> None:
        if not re.search(self.options.only, name):
            return
        start = time.monotonic()
        try:
            outcome, figures = "passed", work(*arguments)
        except Skipped as reason:
            outcome, figures = "skipped", {"reason": str(reason)}
        except Exception as error:  # Even a fault of this script must not waste the machine.
            outcome, figures = "failed", {"reason": f"{type(error).__name__}: {error}"}
        head = {"part": self.part, "check": name, "outcome": outcome}
        line = json.dumps({**head, "seconds": round(time.monotonic() - start, 1), **figures})
        with self.lock, self.options.results.open("a") as results:
            self.outcomes[outcome] += 1
            print(line, file=results, flush=True)
            print(f"{outcome}: {name} {json.dumps(figures)[:200]}", flush=True)

    def run(self, *command: object, **variables: str) -> subprocess.CompletedProcess[str]:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise Skipped("no time is left")
        words = [str(word) for word in command]
        try:
            done = subprocess.run(
                words,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=min(left, MOST_COMMAND_SECONDS),
            )
        except subprocess.TimeoutExpired:
            if left < MOST_COMMAND_SECONDS:
                raise Skipped("the time ran out") from None
            raise
        if done.returncode != 0:
            output = done.stdout[-1500:] + done.stderr[-1500:]
            raise Failed(f"{' '.join(words)} ended with status {done.returncode}: {output}")
        return done
