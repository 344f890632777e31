"""The size, speed and loss of each format, as a Markdown table and as a chart."""

import math
from dataclasses import dataclass
from html import escape

import numpy as np


@dataclass
class Format:
    model: str
    name: str
    is_ours: bool
    bytes: int
    loss: float
    # Only ours is known at every position.
    loss_everywhere: float = 0
    prefill: float = 0
    decode: float = 0


def frontier(formats: list[Format], model: str) -> list[Format]:
    """The peer's formats that no smaller one beats."""
    best: list[Format] = []
    for each in sorted(formats, key=lambda each: each.bytes):
        if each.model == model and not each.is_ours and (not best or each.loss < best[-1].loss):
            best.append(each)
    return best


def peer_loss(formats: list[Format], own: Format) -> float | None:
    """At the same bytes: on a straight line between the logarithms of its neighbours' losses."""
    best = frontier(formats, own.model)
    if not best or not best[0].bytes <= own.bytes <= best[-1].bytes:
        return None
    return math.exp(np.interp(own.bytes, [f.bytes for f in best], [math.log(f.loss) for f in best]))


def table(formats: list[Format]) -> str:
    lines = [
        "| Model | Format | MB | KL | Against llama.cpp at these bytes | KL at all positions "
        "| Prefill, tok/s | Decode, tok/s |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    for each in formats:
        theirs = peer_loss(formats, each) if each.is_ours else None
        cells = [each.model, each.name, f"{each.bytes / 1e6:.1f}", f"{each.loss:.4f}"]
        cells.append(f"**{each.loss / theirs:.2f}x**" if theirs else "")
        cells.append(f"{each.loss_everywhere:.4f}" if each.is_ours else "")
        cells += [f"{rate:.1f}" if rate else "" for rate in (each.prefill, each.decode)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def panel(formats: list[Format], model: str, top: int) -> list[str]:
    """Loss against size, for the formats near four bits."""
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
