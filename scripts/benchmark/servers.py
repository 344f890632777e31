"""Runs a server for a benchmark."""

import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmark.engines import Command

ADDRESS = re.compile(r"listening on http://127\.0\.0\.1:(\d+)")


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
