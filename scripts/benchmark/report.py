"""The benchmark's results, as a Markdown table and as a chart."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Row:
    model: str
    recipe: str
    test: str
    ours: float
    theirs: float
    peer: str
    ratio: float
    # For decoding: the bytes that a token reads on each side, and the speeds of plain reads.
    our_bytes: int = 0
    their_bytes: int = 0
    bandwidth: float = 0
    usual_bandwidth: float = 0


def table(rows: list[Row]) -> str:
    lines = [
        "| Model | Weights | Test | Ingot, tok/s | Peer, tok/s | Ratio | Fastest peer "
        "| MB a token | Ingot, GB/s | Of the ceiling | Of usual reads |",
        "|---|---|---|--:|--:|--:|---|--:|--:|--:|--:|",
    ]
    for row in rows:
        cells = [row.model, row.recipe, row.test, f"{row.ours:.1f}", f"{row.theirs:.1f}"]
        cells += [f"**{row.ratio:.2f}x**", row.peer]
        if row.bandwidth:
            rate = row.ours * row.our_bytes
            cells += [f"{row.our_bytes / 1e6:.0f} / {row.their_bytes / 1e6:.0f}"]
            cells += [f"{rate / 1e9:.1f}", f"{rate / row.bandwidth:.0%}"]
            cells += [f"{rate / row.usual_bandwidth:.0%}" if row.usual_bandwidth else ""]
        else:
            cells += [""] * 4
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(rows: list[Row]) -> str:
    """An SVG with one bar for each ratio."""
    left, unit, pitch, top = 330, 150, 20, 44
    width = left + round(unit * max(row.ratio for row in rows)) + 60
    bottom = top + pitch * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-size="14" font-weight="bold">'
        "Ingot's speed, as a multiple of the fastest peer's</text>",
    ]
    for number, row in enumerate(rows):
        y, length = top + number * pitch, round(unit * row.ratio)
        colour = "#c8743a" if row.test.startswith("prefill") else "#3a6ea8"
        label = escape(f"{row.model}, {row.recipe}, {row.test}")
        parts += [
            f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y}" width="{length}" height="15" fill="{colour}"/>',
            f'<text x="{left + max(length, unit) + 6}" y="{y + 12}">{row.ratio:.2f}x</text>',
        ]
    parts += [
        f'<path d="M{left + unit} {top - 6}V{bottom + 2}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + unit}" y="{bottom + 16}" text-anchor="middle">the peer</text></svg>\n',
    ]
    return "\n".join(parts)
