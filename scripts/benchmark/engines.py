"""Runs Ingot and its peers, each at given settings, and reads their speeds."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

BIN = Path(__file__).resolve().parents[2] / "build/bin"
Command = list[str | Path | int]
# The recipe that loses nothing. Weights stay in the checkpoint's type, which fp32 holds exactly.
EXACT = {"precision": {"compute": "fp32", "kv_cache": "fp32"}}


@dataclass(frozen=True)
class Load:
    """What to time. A count of 0 skips that part."""

    prompt_tokens: int
    new_tokens: int
    depth: int = 0


# Tokens per second, under "prefill" and "decode".
Speeds = dict[str, float]
PARTS = ("prefill", "decode")
PROBE = Load(prompt_tokens=128, new_tokens=16)


class Engine(Protocol):
    """Ingot or a peer, with one model and at one choice of settings."""

    @property
    def name(self) -> str: ...

    def measure(self, load: Load) -> Speeds: ...


class Rival(Engine, Protocol):
    def candidates(self) -> list[Self]:
        """The settings that may be its best."""

    def version(self) -> str: ...


AnyRival = TypeVar("AnyRival", bound=Rival)


def output_of(command: Command, with_log: bool = False) -> str:
    # ik_llama.cpp leaves a log in the folder where it runs.
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=folder)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
    return result.stdout + (result.stderr if with_log else "")


@cache
def help_of(program: Path) -> str:
    return output_of([program, "--help"])


def seconds_and_bytes(command: Command) -> tuple[float, int]:
    """The wall time and the peak resident memory of a whole process."""
    start = time.perf_counter()
    nothing = subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), stdin=nothing, stdout=nothing, stderr=nothing
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def warm(path: Path) -> None:
    """Brings a file into the page cache."""
    with path.open("rb", buffering=0) as file:
        buffer = bytearray(8 << 20)
        while file.readinto(buffer):
            pass


def share_read(tensor: Any) -> float:
    """Of a tensor of experts, a token reads only those that it chooses."""
    return float(tensor.get("chosen_experts", 1) / tensor.get("experts", 1))


@dataclass(frozen=True)
class Ingot:
    model: Path
    threads: int
    name: str = "Ingot"

    def command(self, *flags: str | int) -> Command:
        return [BIN / "ingot-run", self.model, "--threads", self.threads, *flags]

    def bench_command(self, load: Load) -> Command:
        sizes = [f"--prompt-tokens={load.prompt_tokens}", f"--new-tokens={load.new_tokens}"]
        return self.command("-m", "bench", "--json", *sizes, f"--depth={load.depth}", "--repeat=1")

    def measure(self, load: Load) -> Speeds:
        warm(self.model)
        result = json.loads(output_of(self.bench_command(load)))
        rates = {part: result[f"{part}_tokens_per_s"] for part in ("prefill", "decode")}
        return {part: rate for part, rate in rates.items() if rate}

    def describe(self) -> Any:
        return json.loads(output_of([BIN / "ingot", "inspect", self.model, "--json"]))

    def tensors_read(self) -> list[Any]:
        """By each token: all but the tables that are only looked up."""
        tensors = self.describe()["tensors"]
        return [t for t in tensors if not all(op.endswith("embedding") for op in t["ops"])]

    def weights_read(self) -> int:
        return round(sum(math.prod(t["shape"]) * share_read(t) for t in self.tensors_read()))

    def weight_bytes_read(self) -> int:
        return round(
            sum(t["panels"] * t["panel_bytes"] * share_read(t) for t in self.tensors_read())
        )

    def cache_bytes(self, positions: int) -> int:
        """With any recurrent state."""
        model = self.describe()
        pages = positions * model["kv_block_bytes"] // model["kv_block_positions"]
        return pages + model["state_bytes"]


@dataclass(frozen=True)
class Peer:
    """llama.cpp or ik_llama.cpp, through its llama-bench."""

    name: str
    program: Path
    model: Path
    threads: int
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} `{' '.join(self.settings)}`"

    def is_ik(self) -> bool:
        return "--run-time-repack" in help_of(self.program)

    def version(self) -> str:
        test = json.loads(output_of(self.command("-p", 1, "-n", 0, "-r", 1, "-o", "json")))[0]
        return f"commit {test['build_commit']}, on {test['cpu_info']}"

    def candidates(self, flash: str = "10", repack: str = "10") -> list[Self]:
        """Flash attention, and ik's repacking, on and off."""
        extras = [("-rtr", choice) for choice in repack] if self.is_ik() else [()]
        return [replace(self, settings=("-fa", f, *extra)) for f in flash for extra in extras]

    def generation_settings(self) -> list[str]:
        """The settings as the peer's other programs spell them."""
        options = dict(zip(self.settings[::2], self.settings[1::2], strict=True))
        flash = "on" if options["-fa"] == "1" else "off"
        return ["-fa", flash, *(["-rtr"] if options.get("-rtr") == "1" else [])]

    def command(self, *flags: str | int) -> Command:
        cold = ["-w", "0"] if self.is_ik() else ["--no-warmup"]
        return [self.program, "-m", self.model, "-t", self.threads, *self.settings, *cold, *flags]

    def first_token_command(self) -> Command:
        """With nothing repacked, tokenized or sampled, so no front end of the peer's is faster."""
        plain = [] if self.is_ik() else ["--repack", "0"]
        return self.command("-p", 4, "-n", 0, "-r", 1, *plain)

    def measure(self, load: Load) -> Speeds:
        warm(self.model)
        if load.depth and self.is_ik():
            return self.sweep(load)
        # A short first prompt touches every weight, in less time than the peer's own warm-up.
        sizes = ["-p", f"8,{load.prompt_tokens}", "-n", str(load.new_tokens)]
        depth = ["-d", str(load.depth)] if load.depth else []
        tests = json.loads(output_of(self.command(*sizes, *depth, "-r", 1, "-o", "json")))
        return {"decode" if t["n_gen"] else "prefill": t["avg_ts"] for t in tests[1:]}

    def sweep(self, load: Load) -> Speeds:
        """ik_llama.cpp's llama-bench has no depth; the llama-sweep-bench beside it has."""
        command: Command = [self.program.with_name("llama-sweep-bench"), "-m", self.model]
        command += ["-t", self.threads, *self.generation_settings(), "--output-format", "jsonl"]
        command += ["-c", load.depth + load.prompt_tokens, "-ub", load.prompt_tokens]
        command += ["-n", load.new_tokens, "--sweep-stride", load.depth // load.prompt_tokens]
        lines = output_of(command, with_log=True).splitlines()
        rows = [json.loads(line) for line in lines if line.startswith('{"n_kv_max"')]
        row = next(row for row in rows if row["n_kv"] == load.depth)
        return {"prefill": row["speed_pp"], "decode": row["speed_tg"]}


def progress(*words: object) -> None:
    print(*words, file=sys.stderr, flush=True)


def probe(peers: list[AnyRival]) -> dict[AnyRival, Speeds]:
    """Of each peer with each of its settings, on a short run."""
    speeds = {peer: peer.measure(PROBE) for each in peers for peer in each.candidates()}
    for peer, speed in speeds.items():
        progress("  probe:", peer, speed)
    return speeds


def best_of(speeds: dict[AnyRival, Speeds]) -> list[AnyRival]:
    """Each peer's best settings for prefill and for decode, which may be the same.

    A short run is too noisy to rule a peer out.
    """
    best = (
        max((peer for peer in speeds if peer.name == name), key=lambda peer: speeds[peer][part])
        for name in dict.fromkeys(peer.name for peer in speeds)
        for part in PARTS
    )
    return list(dict.fromkeys(best))


def memory_bandwidth(threads: int, size: int) -> tuple[float, float]:
    """The bytes a second at which a buffer of this size is read: at best, and usually."""
    best, usual = output_of([BIN / "ingot-bandwidth", threads, size]).split()
    return float(best) * 1e9, float(usual) * 1e9
