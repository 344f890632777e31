"""Runs a server for a benchmark, and times streams through it."""

import http.client
import json
import random
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmark.engines import Command, Load

ADDRESS = re.compile(r"listening on http://127\.0\.0\.1:(\d+)")
WARM_UP = Load(prompt_tokens=2, new_tokens=2)


@contextmanager
def serving(command: Command) -> Iterator[int]:
    """Starts a server on a free port, which it gives."""
    words = [*map(str, command), "--host", "127.0.0.1", "--port", "0"]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(words, stdout=log, stderr=log) as server,
    ):
        try:
            while not (found := ADDRESS.search(text := Path(log.name).read_text(errors="replace"))):
                if server.poll() is not None:
                    raise SystemExit(f"{shlex.join(words)} failed:\n{text[-2000:]}")
                time.sleep(0.1)
            yield int(found[1])
        finally:
            server.kill()


@contextmanager
def serving_warm(command: Command) -> Iterator[int]:
    with serving(command) as port:
        measure(port, 2, WARM_UP)
        yield port


def stream(port: int, prompt: list[int], new_tokens: int) -> None:
    body = {"prompt": prompt, "max_tokens": new_tokens, "temperature": 0, "ignore_eos": True}
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(
        "POST", "/v1/completions", json.dumps(body), {"Content-Type": "application/json"}
    )
    answer = connection.getresponse().read().decode()
    connection.close()
    counts = re.findall(r'"completion_tokens":(\d+)', answer)
    if counts[-1:] != [str(new_tokens)]:
        raise SystemExit(f"a stream did not have {new_tokens} tokens:\n{answer[-2000:]}")


def measure(port: int, streams: int, load: Load, seed: int = -1) -> float:
    """In tokens a second. Each seed has its own prompts, which no cache has seen."""
    generator = random.Random(f"{seed} {streams} {load}")
    prompts = [generator.choices(range(300, 10_000), k=load.prompt_tokens) for _ in range(streams)]
    start = time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        list(pool.map(lambda prompt: stream(port, prompt, load.new_tokens), prompts))
    return streams * load.new_tokens / (time.perf_counter() - start)
