"""The time from a photo to the first token, and the memory that it takes, against llama.cpp."""

import base64
import json
import urllib.request
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmark.engines import BIN, Command, Ingot, Peer, output_of, progress, seconds_and_bytes
from benchmark.servers import serving

QUESTION = "What is in this picture?"


def views_of(ingot: Ingot, image: Path) -> int:
    """The tiles and the thumbnail, as the server counts them."""
    url = f"data:;base64,{base64.b64encode(image.read_bytes()).decode()}"
    content = [{"type": "image_url", "image_url": {"url": url}}]
    body = json.dumps({"messages": [{"role": "user", "content": content}], "max_tokens": 1})
    with serving([BIN / "ingot-serve", ingot.model, "--threads", ingot.threads]) as port:
        server = f"http://127.0.0.1:{port}"
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{server}/v1/chat/completions", body.encode(), headers)
        urllib.request.urlopen(request).read()
        words = urllib.request.urlopen(f"{server}/metrics").read().decode().split()
    return int(dict(pairwise(words))["ingot_image_views_total"])


def peer_command(peer: Peer, tower: Path, image: Path) -> Command:
    program = peer.program.with_name("llama-mtmd-cli")
    files: Command = ["-m", peer.model, "--mmproj", tower, "--image", image]
    flags: Command = ["-t", peer.threads, "--no-warmup", *peer.generation_settings()]
    return [program, *files, *flags, "-p", QUESTION, "-n", 1]


def image_figures(
    ingot: Ingot, peer: Peer, towers: list[Path], images: list[Path], rounds: int
) -> list[str]:
    """Whole processes are timed. The peer's settings are tried on the first image."""

    def probe(choice: tuple[Peer, Path]) -> float:
        seconds = seconds_and_bytes(peer_command(*choice, images[0]))[0]
        progress("  probe:", choice[0], choice[1].name, f"{seconds:.1f} s")
        return seconds

    best = min(((each, tower) for each in peer.candidates() for tower in towers), key=probe)
    lines = [f"- {best[0]}, with {best[1].name}"]
    for image in images:
        theirs = peer_command(*best, image)
        views = views_of(ingot, image)
        slices = output_of([*theirs, "-v"], with_log=True).count("decoding image batch 1/")
        if slices != views:
            raise SystemExit(f"Ingot cuts {image} into {views} views, and the peer into {slices}")
        ours = ingot.command(QUESTION, "--image", str(image), "--max-new-tokens", 1)
        runs = [[seconds_and_bytes(command) for command in (ours, theirs)] for _ in range(rounds)]
        ratios = [other[0] / own[0] for own, other in runs]
        own, other = (
            f"{median(run[0] for run in side):.1f} s and {max(run[1] for run in side) >> 20} MiB"
            for side in zip(*runs, strict=True)
        )
        lines.append(
            f"- {image.name}, {views} views: {own}, against {other}: "
            f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        )
    return lines
