"""What each engine's format loses, so that a speed is not read without its price. Needs NumPy."""

from collections.abc import Iterable

import numpy as np

from benchmark import divergence, llama_logits
from benchmark.engines import Engine, Ingot, Peer
from benchmark.exporters import Exporter


def losses_of(exact: Ingot, engines: Iterable[Engine], count: int) -> dict[Engine, list[float]]:
    """In each of `count` windows. ik_llama.cpp is left out: it reads llama.cpp's file."""
    _, windows = divergence.windows_of(exact.model, count)
    exact_logits = divergence.logits_of(exact.model, windows)
    reference = np.array(list(map(divergence.log_probabilities, exact_logits)))
    losses: dict[Engine, list[float]] = {}
    for engine in engines:
        logits: Iterable[divergence.Floats]
        if isinstance(engine, Ingot):
            logits = divergence.logits_of(engine.model, windows)
        elif isinstance(engine, Exporter):
            logits = engine.logits(windows)
        elif isinstance(engine, Peer) and not engine.is_ik():
            library = engine.program.with_name("libllama.so")
            logits = llama_logits.logits_of(library, engine.model, windows, engine.threads)
        else:
            continue
        losses[engine] = divergence.mean_by_window(reference, logits)
    return losses
