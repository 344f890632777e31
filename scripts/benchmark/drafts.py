"""Times speculation with a draft model on varied chat requests, beside the peers' own."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmark.engines import Command, Ingot, Peer, output_of, progress, warm

# Five each of prose, code, reasoning and chat. Nothing is tuned on them.
REQUESTS = Path(__file__).with_name("requests.txt").read_text().splitlines()
KINDS = ("prose", "code", "reasoning", "chat")
PROBES = ["Why is the sky blue?", "Write a Python class for a stack."]
CHAT = (
    "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
NEW_TOKENS = 96
PROBE_TOKENS = 48
GREEDY = ("-t", "0")
SAMPLED = ("-t", "0.7", "-s", "1")


@dataclass(frozen=True)
class Reply:
    """The time leaves out the prompt."""

    tokens: int
    seconds: float
    text: bytes = b""
    drafted: int = 0
    accepted: int = 0


def speed_of(replies: list[Reply]) -> float:
    return sum(reply.tokens for reply in replies) / sum(reply.seconds for reply in replies)


def numbers_in(pattern: str, log: str) -> list[float]:
    found = re.search(pattern, log)
    if not found:
        raise SystemExit(f"no line like {pattern!r} in:\n{log[-2000:]}")
    return [float(number) for number in found.groups()]


def ask_ingot(ingot: Ingot, flags: tuple[str, ...], request: str) -> Reply:
    warm(ingot.model)
    command = ingot.command(*flags, "-i", CHAT.format(request), "--max-new-tokens", NEW_TOKENS)
    result = subprocess.run(list(map(str, command)), capture_output=True, check=True)
    log = result.stderr.decode()
    accepted, drafted = numbers_in(r"speculation: (\d+) of (\d+)", log)
    tokens, speed = numbers_in(r"new tokens: (\d+)\s+achieved tok/s: (\S+)", log)
    return Reply(int(tokens) - 1, (tokens - 1) / speed, result.stdout, int(drafted), int(accepted))


@dataclass(frozen=True)
class DraftingPeer:
    peer: Peer
    draft: Path
    most: int
    least_probability: float

    def __str__(self) -> str:
        limits = f"up to {self.most} tokens above {self.least_probability}"
        return f"{self.peer} with {self.draft.name}, {limits}"

    def ask(self, request: str, tokens: int) -> Reply:
        """Runs the program for speculation that lies beside the peer's llama-bench."""
        peer = self.peer
        for path in (peer.model, self.draft):
            warm(path)
        flags: Command = ["-m", peer.model, "-md", self.draft, "-t", peer.threads, "-c", 512]
        flags += ["-td", peer.threads, "--temp", 0, "-n", tokens, *peer.generation_settings()]
        flags += ["-p", CHAT.format(request)]
        if peer.is_ik():
            flags += ["--spec-type", f"draft:n_max={self.most},p_min={self.least_probability}"]
            # The first keeps it from applying a chat template of its own.
            flags += ["--in-prefix-bos", "--output-format", "jsonl"]
            lines = output_of([peer.program.with_name("llama-spec-bench"), *flags]).splitlines()
            summary = json.loads(lines[-1])
            return Reply(summary["generated"], summary["decode_s"])
        flags += ["--spec-type", "draft-simple", "--spec-draft-n-max", self.most]
        flags += ["--spec-draft-p-min", str(self.least_probability)]
        log = output_of([peer.program.with_name("llama-speculative-simple"), *flags], with_log=True)
        count, seconds = numbers_in(r"decoded +(\d+) tokens in +(\S+) seconds", log)
        return Reply(int(count), seconds)


def best_drafting(peer: Peer, drafts: list[Path]) -> DraftingPeer:
    """Finds the best length and threshold with the first draft, and then the best draft."""
    speeds: dict[DraftingPeer, float] = {}

    def best_of(candidates: list[DraftingPeer]) -> DraftingPeer:
        for each in candidates:
            speeds[each] = speed_of([each.ask(request, PROBE_TOKENS) for request in PROBES])
            progress("  probe:", each, f"{speeds[each]:.1f}")
        return max(speeds, key=lambda each: speeds[each])

    limits = [(1, 0.0), (2, 0.0), (3, 0.0), (3, 0.5), (7, 0.5), (7, 0.75)]
    best = best_of([DraftingPeer(peer, drafts[0], *pair) for pair in limits])
    return best_of([DraftingPeer(peer, d, best.most, best.least_probability) for d in drafts[1:]])


def draft_figures(
    ingot: Ingot, useless: Ingot | None, peers: list[Peer], drafts: list[Path]
) -> list[str]:
    """All take turns on each request. The texts with and without speculation must be the same."""
    off = ("--speculate", "off")
    # Each has the case whose speed it is compared with.
    cases = {
        "greedy, without speculation": (ingot, (*GREEDY, *off), None),
        "greedy": (ingot, GREEDY, "greedy, without speculation"),
        "at 0.7, without speculation": (ingot, (*SAMPLED, *off), None),
        "at 0.7": (ingot, SAMPLED, "at 0.7, without speculation"),
        "at 0.7, `--gumbel`": (ingot, (*SAMPLED, "--gumbel"), "at 0.7, without speculation"),
    }
    if useless:
        cases["greedy, a useless draft"] = (useless, GREEDY, "greedy, without speculation")
    rivals = [best_drafting(peer, drafts) for peer in peers] if drafts else []
    replies: dict[object, list[Reply]] = {key: [] for key in [*cases, *rivals]}
    for request in REQUESTS:
        for name, (runner, flags, base) in cases.items():
            replies[name].append(ask_ingot(runner, flags, request))
            if (
                base
                and "--gumbel" not in flags
                and replies[name][-1].text != replies[base][-1].text
            ):
                raise SystemExit(f"speculation changed the reply, {name}: {request}")
        for rival in rivals:
            replies[rival].append(rival.ask(request, NEW_TOKENS))
        progress(" ", *(f"{speed_of(each[-1:]):.1f}" for each in replies.values()))

    lines = [
        f"| Decoding | tok/s | Ratio | {' | '.join(KINDS)} | Drafted tokens accepted |",
        "|---|" + "--:|" * (len(KINDS) + 3),
    ]
    share = len(REQUESTS) // len(KINDS)
    parts = [slice(None), *(slice(n * share, (n + 1) * share) for n in range(len(KINDS)))]

    def add_row(name: str, own: list[Reply], over: list[Reply], under: list[Reply]) -> None:
        ratios = [f"{speed_of(over[p]) / speed_of(under[p]):.2f}x" if under else "" for p in parts]
        drafted, accepted = sum(r.drafted for r in own), sum(r.accepted for r in own)
        rate = f"{accepted} of {drafted}" if drafted else ""
        lines.append(f"| {name} | {speed_of(own):.1f} | {' | '.join(ratios)} | {rate} |")

    for name, (_, _, base) in cases.items():
        add_row(f"Ingot, {name}", replies[name], replies[name], replies[base] if base else [])
    for rival in rivals:
        add_row(f"{rival}; Ingot over it", replies[rival], replies["greedy"], replies[rival])
    return lines
