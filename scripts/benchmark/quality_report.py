"""The size, speed and loss of each format, as a Markdown table and as a chart."""

import math
from dataclasses import dataclass, field
from html import escape

import numpy as np
from numpy.typing import NDArray

from benchmark.engines import PARTS, Speeds


@dataclass
class Format:
    model: str
    name: str
    is_ours: bool
    bytes: int
    # The mean KL divergence in each window of text, and the kind of that text.
    losses: list[float]
    kinds: list[str]
    export_seconds: float = 0
    speeds: Speeds = field(default_factory=dict)
    # Of Ingot's export of a peer's file.
    carried_bytes: int = 0
    carried_speeds: Speeds = field(default_factory=dict)

    @property
    def loss(self) -> float:
        return float(np.mean(self.losses))


def frontier(formats: list[Format], model: str) -> list[Format]:
    """The peer's formats that neither a smaller one beats, nor the line between two others."""

    def slope(smaller: Format, larger: Format) -> float:
        return math.log(larger.loss / smaller.loss) / max(larger.bytes - smaller.bytes, 1)

    best: list[Format] = []
    for each in sorted(formats, key=lambda each: each.bytes):
        if each.model == model and not each.is_ours and (not best or each.loss < best[-1].loss):
            while len(best) > 1 and slope(best[-2], each) < slope(best[-2], best[-1]):
                best.pop()
            best.append(each)
    return best


def peer_losses(formats: list[Format], own: Format) -> NDArray[np.float64] | None:
    """At the same bytes: on a straight line between the logarithms of its neighbours' losses."""
    best = frontier(formats, own.model)
    # A file a little below the smallest, or within 1% of the largest, is held against that.
    if not best or not best[0].bytes * 0.95 <= own.bytes <= best[-1].bytes * 1.01:
        return None
    sizes = [each.bytes for each in best]
    shares = [np.interp(own.bytes, sizes, only) for only in np.eye(len(best))]
    return np.asarray(np.exp(np.array(shares) @ np.log([each.losses for each in best])))


def ratio(own: list[float], theirs: NDArray[np.float64]) -> str:
    """With the range that holds 90% of the ratios when the windows are drawn again at random."""
    draws = np.random.default_rng(0).integers(len(own), size=(2000, len(own)))
    low, high = np.quantile(np.array(own)[draws].sum(1) / theirs[draws].sum(1), [0.05, 0.95])
    return f"**{sum(own) / theirs.sum():.2f}x** ({low:.2f} to {high:.2f})"


def nearest_peer(formats: list[Format], own: Format) -> Speeds:
    """The speeds of the peer's timed format that is nearest in size."""
    timed = [f for f in formats if f.model == own.model and not f.is_ours and f.speeds]
    return min(timed, key=lambda each: abs(each.bytes - own.bytes)).speeds if timed else {}


def rates(own: Speeds, theirs: Speeds) -> list[str]:
    if not own:
        return ["" for _ in PARTS]
    return [
        f"{own[part]:.1f}" + (f" (**{own[part] / theirs[part]:.2f}x**)" if theirs else "")
        for part in PARTS
    ]


def carried_table(formats: list[Format]) -> str:
    lines = [
        "| Model | File | Size of the `.so` | Prefill, tok/s | Decode, tok/s |",
        "|---|---|--:|--:|--:|",
    ]
    for each in formats:
        if each.carried_speeds:
            cells = [each.model, each.name, f"{each.carried_bytes / each.bytes - 1:+.1%}"]
            lines.append(f"| {' | '.join(cells + rates(each.carried_speeds, each.speeds))} |")
    return "\n".join(lines)


def table(formats: list[Format]) -> str:
    lines = [
        "| Model | Format | MB | KL | Against llama.cpp at these bytes | Export, s "
        "| Prefill, tok/s | Decode, tok/s |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    for each in formats:
        theirs = peer_losses(formats, each) if each.is_ours else None
        error = np.std(each.losses) / math.sqrt(max(len(each.losses) - 1, 1))
        cells = [each.model, each.name, f"{each.bytes / 1e6:.1f}", f"{each.loss:.4f} ± {error:.4f}"]
        cells.append("" if theirs is None else ratio(each.losses, theirs))
        cells.append(f"{each.export_seconds:.0f}" if each.export_seconds else "")
        cells += rates(each.speeds, nearest_peer(formats, each) if each.is_ours else {})
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def kinds_table(formats: list[Format]) -> str:
    """Each recipe's loss on each kind of text, as a multiple of the peer's at the same bytes."""
    kinds = sorted({kind for each in formats for kind in each.kinds})
    lines = [
        f"| Model | Recipe | {' | '.join(map(str.capitalize, kinds))} |",
        "|---|---|" + "--:|" * len(kinds),
    ]
    for each in formats:
        if not each.is_ours or (theirs := peer_losses(formats, each)) is None:
            continue
        masks = [np.array(each.kinds) == kind for kind in kinds]
        own = np.array(each.losses)
        cells = [f"{own[of].sum() / theirs[of].sum():.2f}x" if of.any() else "" for of in masks]
        lines.append(f"| {' | '.join([each.model, each.name, *cells])} |")
    return "\n".join(lines)


def panel(formats: list[Format], model: str, top: int) -> list[str]:
    """Loss against size, for the formats of three to five bits."""
    own = [each for each in formats if each.model == model]
    own = [each for each in own if each.bytes < 1.6 * min(other.bytes for other in own)]
    sizes, losses = [each.bytes for each in own], [math.log10(each.loss) for each in own]
    lowest, highest = min(losses) - 0.15, max(losses) + 0.15

    def x(size: float) -> float:
        return round(float(np.interp(size, [min(sizes), max(sizes) + 1], [90, 560])), 1)

    def y(loss: float) -> float:
        return round(float(np.interp(math.log10(loss), [lowest, highest], [top + 250, top + 30])))

    parts = [f'<text x="12" y="{top + 18}" font-weight="bold">{escape(model)}</text>']
    for loss in (digit * 10.0**power for power in range(-4, 1) for digit in (1, 2, 5)):
        if lowest < math.log10(loss) < highest:
            parts.append(f'<path d="M60 {y(loss)}H740" stroke="#ddd"/>')
            parts.append(f'<text x="54" y="{y(loss) + 4}" text-anchor="end">{loss:g}</text>')
    for size in np.linspace(min(sizes), max(sizes), 5):
        label = f"{size / 1e6:.0f} MB"
        parts.append(f'<text x="{x(size)}" y="{top + 268}" text-anchor="middle">{label}</text>')
    line = " ".join(f"{x(each.bytes)},{y(each.loss)}" for each in frontier(own, model))
    parts.append(f'<polyline points="{line}" fill="none" stroke="#777"/>')
    for each in own:
        at_x, at_y, colour = x(each.bytes), y(each.loss), "#c8501a" if each.is_ours else "#555"
        name = escape(each.name.replace("`", "").removeprefix("llama.cpp "))
        parts.append(f'<circle cx="{at_x}" cy="{at_y}" r="4" fill="{colour}"/>')
        parts.append(f'<text x="{at_x + 7}" y="{at_y - 4}" fill="{colour}">{name}</text>')
    return parts


def chart(formats: list[Format]) -> str:
    models = list(dict.fromkeys(each.model for each in formats))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{40 + 285 * len(models)}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-size="14" font-weight="bold">KL divergence from fp32 by size of '
        "file: Ingot in orange, llama.cpp in grey. Lower is better.</text>",
    ]
    for number, model in enumerate(models):
        parts += panel(formats, model, 36 + 285 * number)
    return "\n".join([*parts, "</svg>\n"])
