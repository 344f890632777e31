"""The benchmark's results, as a Markdown table and as a chart."""

from dataclasses import dataclass
from html import escape
from statistics import median

OURS = "Ingot"
LOSS = "loss"


@dataclass(frozen=True)
class Row:
    model: str
    recipe: str
    test: str
    # By engine: its tokens a second in each round at its best settings, or its loss in each window.
    runs: dict[str, list[float]]

    def figure(self, engine: str) -> str:
        if engine not in self.runs:
            return ""
        runs = self.runs[engine]
        if self.test == LOSS:
            return f"{sum(runs) / len(runs):.3f}"
        return f"{median(runs):.{0 if median(runs) >= 100 else 1}f}"

    def fastest_peer(self) -> str:
        return max(self.runs.keys() - {OURS}, key=lambda peer: median(self.runs[peer]))

    def ratio(self) -> float:
        """Of the figures as they are printed, so that a reader can check it."""
        return float(self.figure(OURS)) / float(self.figure(self.fastest_peer()))

    def lead(self) -> str:
        if self.test == LOSS:
            return ""
        pairs = zip(self.runs[OURS], self.runs[self.fastest_peer()], strict=True)
        ratios = [ours / theirs for ours, theirs in pairs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else "one round"
        return f"**{self.ratio():.2f}x** ({spread})"


def table(rows: list[Row]) -> str:
    engines = list(dict.fromkeys(engine for row in rows for engine in row.runs))
    lines = [
        f"| Model | Weights | Test | {' | '.join(engines)} | Against the fastest peer |",
        "|---|---|---|" + "--:|" * (len(engines) + 1),
    ]
    for row in rows:
        cells = [row.model, row.recipe, row.test, *map(row.figure, engines), row.lead()]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(rows: list[Row]) -> str:
    """An SVG with one bar for each ratio."""
    rows = [row for row in rows if row.test != LOSS]
    left, unit, pitch, top = 330, 150, 20, 44
    width = left + round(unit * max(row.ratio() for row in rows)) + 60
    bottom = top + pitch * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-size="14" font-weight="bold">'
        "Ingot's speed, as a multiple of the fastest peer's</text>",
    ]
    for number, row in enumerate(rows):
        y, length = top + number * pitch, round(unit * row.ratio())
        colour = "#c8743a" if row.test.startswith("prefill") else "#3a6ea8"
        label = escape(f"{row.model}, {row.recipe}, {row.test}")
        parts += [
            f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y}" width="{length}" height="15" fill="{colour}"/>',
            f'<text x="{left + max(length, unit) + 6}" y="{y + 12}">{row.ratio():.2f}x</text>',
        ]
    parts += [
        f'<path d="M{left + unit} {top - 6}V{bottom + 2}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + unit}" y="{bottom + 16}" text-anchor="middle">the peer</text></svg>\n',
    ]
    return "\n".join(parts)
