"""Times Ingot's exports and the peers in turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmark.engines import PARTS, Engine, Ingot, Load, Speeds, memory_bandwidth, progress
from benchmark.report import LOSS, OURS, Row


@dataclass
class Comparison:
    label: str
    # By the name of the recipe.
    ours: dict[str, Ingot]
    peers: Sequence[Engine]
    load: Load
    runs: dict[Engine, list[Speeds]] = field(default_factory=dict)
    # Of plain reads, in each round: at best, and usually.
    bandwidths: list[tuple[float, float]] = field(default_factory=list)

    def run(self, rounds: int) -> None:
        # The caches help a small model, and so must help the ceiling too.
        least_read, threads = min((i.weight_bytes_read(), i.threads) for i in self.ours.values())
        for _ in range(rounds):
            self.bandwidths.append(memory_bandwidth(threads, least_read))
            for engine in (*self.ours.values(), *self.peers):
                self.runs.setdefault(engine, []).append(engine.measure(self.load))
                progress(" ", engine, self.runs[engine][-1])

    def rates(self, engine: Engine, part: str) -> list[float]:
        return [run[part] for run in self.runs[engine]]

    def fastest(self, part: str) -> list[Engine]:
        """Each peer at its best settings."""
        return [
            max(
                (peer for peer in self.peers if peer.name == name),
                key=lambda peer: median(self.rates(peer, part)),
            )
            for name in dict.fromkeys(peer.name for peer in self.peers)
        ]

    def test(self, part: str) -> str:
        return f"{part} at {self.load.depth:,}" if self.load.depth else part

    def rows(self, losses: dict[Engine, list[float]]) -> list[Row]:
        rows = []
        for recipe, ingot in self.ours.items():
            for part in PARTS:
                runs = {each.name: self.rates(each, part) for each in (ingot, *self.fastest(part))}
                rows.append(Row(self.label, recipe, self.test(part), runs))
            if losses:
                theirs = {peer.name: losses[peer] for peer in self.peers if peer in losses}
                rows.append(Row(self.label, recipe, LOSS, {OURS: losses[ingot], **theirs}))
        return rows

    def notes(self) -> list[str]:
        lines = [
            f"- Best settings for {self.test(part)}: {', '.join(map(str, self.fastest(part)))}"
            for part in PARTS
        ]
        ceiling = max(best for best, _ in self.bandwidths)
        usual = median(usual for _, usual in self.bandwidths)
        for recipe, ingot in self.ours.items():
            cache = ingot.cache_bytes(self.load.depth + self.load.new_tokens // 2)
            weights = ingot.weight_bytes_read()
            read = weights + cache
            rate = read * median(self.rates(ingot, "decode"))
            lines.append(
                f"- {recipe}, {self.test('decode')}: {read / 1e6:.0f} MB a token, "
                f"{8 * weights / ingot.weights_read():.2f} bits a weight, "
                f"{rate / 1e9:.1f} GB/s; plain reads {usual / 1e9:.1f}, at best {ceiling / 1e9:.1f}"
            )
        return lines
