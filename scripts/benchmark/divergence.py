"""KL divergence from fp32, taken alike for an export and for llama.cpp."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from benchmark.engines import BIN, output_of

Floats: TypeAlias = NDArray[np.float32]
Item = TypeVar("Item")

# A folder for each kind of text.
TEXTS = Path(__file__).resolve().parent / "texts"
WINDOW = 512
# A model parks huge values on its first token, and what it predicts there is far off in any format.
SCORED = slice(1, None)


def in_turns(lists: Iterable[list[Item]]) -> list[Item]:
    return [item for item in chain(*zip_longest(*lists)) if item is not None]


def windows_of(export: Path, count: int) -> tuple[list[str], list[list[int]]]:
    """The kind and the tokens of each window, which starts as a prompt would.

    The kinds take turns, as do the texts of a kind, so that a few windows are varied too.
    """

    def tokens(*source: str | Path) -> list[int]:
        listed = output_of([BIN / "ingot-run", export, "-m", "tokenize", *source])
        return list(map(int, listed.split()))

    lead = tokens("-i", "")
    fresh = WINDOW - len(lead)

    def cut(ids: list[int]) -> list[list[int]]:
        return [lead + ids[at : at + fresh] for at in range(0, len(ids) - fresh + 1, fresh)]

    def of_kind(folder: Path) -> list[tuple[str, list[int]]]:
        texts = [tokens("-f", text)[len(lead) :] for text in sorted(folder.glob("*.txt"))]
        ends = [token for ids in texts for token in ids[len(ids) // fresh * fresh :]]
        return [(folder.name, window) for window in in_turns(map(cut, texts)) + cut(ends)]

    windows = in_turns(map(of_kind, sorted(TEXTS.iterdir())))
    if len(windows) < count:
        raise SystemExit(f"the texts fill {len(windows)} windows, and {count} are needed")
    return [kind for kind, _ in windows[:count]], [window for _, window in windows[:count]]


def logits_of(export: Path, windows: list[list[int]]) -> Iterator[Floats]:
    with tempfile.TemporaryDirectory() as folder:
        ids, saved = Path(folder, "ids.txt"), Path(folder, "logits.npy")
        for window in windows:
            ids.write_text(" ".join(map(str, window)))
            output_of([BIN / "ingot-run", export, "-m", "logits", "--tokens", ids, "-o", saved])
            yield np.load(saved)


def log_probabilities(logits: Floats) -> Floats:
    logits -= logits.max(1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(1, keepdims=True))
    return logits


def mean_by_window(reference: Floats, logits: Iterable[Floats]) -> list[float]:
    """`reference` holds log-probabilities."""
    pairs = zip(reference, map(log_probabilities, logits), strict=True)
    return [float((np.exp(exact) * (exact - own)).sum(1)[SCORED].mean()) for exact, own in pairs]
