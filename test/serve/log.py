"""Usage: log.py MODEL.so

The request log tells what was served, and nothing that a client wrote but a refused field's name.
"""

import re
import sys

from harness import ENDLESS, Server, request_bytes

FLAGS = ["--threads", 1, "--kv-memory", "32MiB"]
START = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ 127\.0\.0\.1 "


def expect(line):
    """The next line of the log, where TIME stands for the seconds."""
    logged = server.process.stderr.readline()
    assert re.fullmatch(START + line.replace("TIME", r"seconds=\d+\.\d{3}") + "\n", logged), logged


def rest_of_log():
    server.process.terminate()
    return server.process.stderr.read()


with Server(sys.argv[1], *FLAGS) as server:
    body = {"prompt": [7] * 40, "max_tokens": 3, "ignore_eos": True}
    for cached in 0, 39:
        server.complete(body, "/v1/completions?secret")
        tokens = f"prompt_tokens=40 cached_tokens={cached} completion_tokens=3"
        expect(f"POST /v1/completions 200 TIME {tokens}")
    assert [server.get(path)[0] for path in ("/health", "/metrics", "/")] == [200] * 3
    server.exchange(request_bytes({"prompt": "secret", "made\n up": "secret"}))
    expect(r"POST /v1/completions 400 TIME param=made\?\?up")
    server.get("/secret")
    expect("- - 404 TIME")
    server.get("/v1/models/secret")
    expect(r"GET /v1/models/\* 200 TIME")
    server.get("/health", "Origin: https://secret.example\r\n")
    expect("GET /health 403 TIME code=foreign_origin")
    with server.send(request_bytes(ENDLESS | {"stream": True})) as connection:
        received = b""
        while b"data:" not in received:
            received += connection.recv(4096)
    expect(r"POST /v1/completions 499 TIME prompt_tokens=\d+ cached_tokens=0 \w+=[1-9]\d*")

    # More lines than a pipe holds, which nobody reads.
    for _ in range(2000):
        assert server.get("/v1/models")[0] == 200
    assert 100 < rest_of_log().count("/v1/models") < 2000

with Server(sys.argv[1], *FLAGS, "--no-request-log") as server:
    server.get("/v1/models")
    assert "/v1/models" not in rest_of_log()
