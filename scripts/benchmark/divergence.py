"""KL divergence from fp32, taken alike for an export and for llama.cpp."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from benchmark.engines import BIN, output_of

Floats: TypeAlias = NDArray[np.float32]

WINDOW = 512
# llama-perplexity scores the second half of each window, less its last position.
SCORED = slice(WINDOW // 2, WINDOW - 1)


def windows_of(export: Path, texts: list[Path], each: int) -> list[list[int]]:
    windows = []
    for text in texts:
        ids = output_of([BIN / "ingot-run", export, "-m", "tokenize", "-f", text]).split()
        if len(ids) < each * WINDOW:
            raise SystemExit(f"{text} has {len(ids)} tokens, and {each * WINDOW} are needed")
        windows += [list(map(int, ids[n * WINDOW : (n + 1) * WINDOW])) for n in range(each)]
    return windows


def log_probabilities(export: Path, windows: list[list[int]]) -> Iterator[Floats]:
    with tempfile.TemporaryDirectory() as folder:
        ids, saved = Path(folder, "ids.txt"), Path(folder, "logits.npy")
        for window in windows:
            ids.write_text(" ".join(map(str, window)))
            output_of([BIN / "ingot-run", export, "-m", "logits", "--tokens", ids, "-o", saved])
            logits = np.load(saved)
            logits -= logits.max(1, keepdims=True)
            yield logits - np.log(np.exp(logits).sum(1, keepdims=True))


def export_divergence(export: Path, windows: list[list[int]], reference: Floats) -> Floats:
    """By window and position."""
    pairs = zip(reference, log_probabilities(export, windows), strict=True)
    return np.array([(np.exp(exact) * (exact - own)).sum(1) for exact, own in pairs])


def write_peer_reference(path: Path, windows: list[list[int]], reference: Floats) -> None:
    """What llama-perplexity's --kl-divergence-base reads: the ids, and 16-bit logarithms."""
    vocabulary = reference.shape[2]
    span = 24
    with path.open("wb") as file:
        file.write(b"_logits_" + np.array([WINDOW, vocabulary, len(windows)], "<i4").tobytes())
        file.write(np.array(windows, "<i4").tobytes())
        for window in reference:
            for row in window[SCORED]:
                lowest, step = row.max() - span, span / 65535
                codes = np.rint(np.maximum(row - lowest, 0) / step).astype("<u2")
                file.write(np.array([step, lowest], "<f4").tobytes())
                file.write(np.pad(codes, (0, vocabulary % 2)).tobytes())


def peer_divergence(program: Path, gguf: Path, reference: Path, threads: int) -> float:
    flags: list[str | Path | int] = ["-c", WINDOW, "-b", WINDOW, "-t", threads, "--kl-divergence"]
    log = output_of([program, "-m", gguf, *flags, "--kl-divergence-base", reference], with_log=True)
    return float(re.findall(r"Mean\s+KLD:\s+(\S+)", log)[0])
