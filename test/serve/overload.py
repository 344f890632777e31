"""Usage: overload.py MODEL.so

Under a cap on its address space, the server gets 500 requests from 8 clients. Half ask for too
much. Each ordinary one must be answered at its first try, exactly as it is on an idle server.
"""

import json
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness import ENDLESS, Server, read_response, request_bytes

CAP = 256 << 20
CHAT = "/v1/chat/completions"
SCORED = {"prompt": "The", "n": 128, "logprobs": 20, "ignore_eos": True, "max_tokens": 4000}


def ordinary_requests():
    for seed in range(10):
        text = "Once upon a time, there was a little girl. " * (1 + seed * seed)
        common = {"max_tokens": 20, "seed": seed}
        messages = [{"role": "user", "content": text}]
        yield common | {"prompt": text, "n": 2}, "/v1/completions"
        yield common | {"prompt": text[:200], "echo": True, "logprobs": 5}, "/v1/completions"
        yield common | {"messages": messages, "stream": True, "logprobs": True}, CHAT


def filled(start, item, end):
    """A body of nearly 4 MiB."""
    return start + item * (((4 << 20) - 100) // len(item)) + end


@cache
def excesses():
    """Each with how often it is sent, and whether its client leaves instead of being refused."""
    message = b'{"role":"user","content":"a"}'
    words = filled(b'{"messages":[{"role":"user","content":"', b"a b ", b'"}]}')
    unforeseen = SCORED | {"stop": "\0never"}
    return {
        "logprobs": (6, False, request_bytes(SCORED)),
        "logprobs that only grow": (1, False, request_bytes(unforeseen)),
        "scored prompts": (4, False, request_bytes(SCORED | {"prompt": [5] * 9000, "echo": True})),
        "text": (4, False, request_bytes(filled(b'{"prompt":"', b"a", b'"}'))),
        "chat text": (4, False, request_bytes(words, CHAT)),
        "ids": (4, False, request_bytes(filled(b'{"prompt":[', b"5,", b"5]}"))),
        "objects": (4, False, request_bytes(filled(b'{"prompt":[', b"{},", b"{}]}"))),
        "nesting": (4, False, request_bytes(filled(b"", b"[", b""))),
        "messages": (
            4,
            False,
            request_bytes(filled(b'{"messages":[', message + b",", message + b"]}"), CHAT),
        ),
        "128 choices": (4, True, request_bytes(ENDLESS | {"n": 128})),
        "40,000 tokens": (4, True, request_bytes({"prompt": [7] * 40_000})),
        "unread stream": (4, True, request_bytes(SCORED | {"stream": True})),
        "stalled body": (3, True, request_bytes(filled(b"", b" ", b""))[:-1]),
    }


def choices_of(answer):
    """Of a stream, the choices of every event."""
    return [each["choices"] for each in (answer if isinstance(answer, list) else [answer])]


def send_ordinary(index):
    body, path = ordinary[index]
    assert choices_of(server.complete(body, path)) == expected[index], body
    return "ordinary: right"


def send_excess(name):
    _, leaves, data = excesses()[name]
    if leaves:
        with server.send(data):
            time.sleep(0.3)
        return f"{name}: left"
    status, answer = server.exchange(data)
    assert status in (400, 413, 429) and json.loads(answer)["error"]["message"], (name, answer)
    return f"{name}: {status}"


ordinary = list(ordinary_requests())
work = [(send_ordinary, index % len(ordinary)) for index in range(250)]
work += [(send_excess, name) for name, (count, *_) in excesses().items() for _ in range(5 * count)]
random.Random(0).shuffle(work)
assert len(work) == 500

with Server(sys.argv[1], "--threads", 1, "--kv-memory", "32MiB", address_space=CAP) as server:
    expected = [choices_of(server.complete(*request)) for request in ordinary]
    with ThreadPoolExecutor(8) as pool:
        outcomes = Counter(pool.map(lambda item: item[0](item[1]), work))
    server.wait_for_idle()
    send_ordinary(0)
    status = Path(f"/proc/{server.process.pid}/status").read_text()

for outcome, count in sorted(outcomes.items()):
    print(f"{count:4} {outcome}")
peaks = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) >> 10 for name in ("VmPeak", "VmHWM"))
print("cap {} MiB; at most {} MiB mapped and {} MiB resident".format(CAP >> 20, *peaks))

# Wherever a request reaches its limit, it gets the 413 and the server goes on.
with Server(sys.argv[1], "--threads", 1, "--kv-memory", "32MiB", "--request-memory", 0) as server:
    for path, key in (CHAT, "messages"), ("/v1/messages", "messages"), ("/v1/responses", "input"):
        statuses = Counter()
        for count in range(1, 700, 3):
            body = {key: [{"role": "user", "content": "a b"}] * count}
            body["max_output_tokens" if key == "input" else "max_tokens"] = 1
            statuses[server.exchange(request_bytes(body, path))[0]] += 1
        assert set(statuses) == {200, 413}, statuses
    server.wait_for_idle()

# With a budget above the cap, allocations do fail. That too ends only the request. All go over one
# connection, as there may be no room left for the thread of another.
flags = ["--threads", 1, "--kv-memory", "32MiB", "--request-memory", "4GiB"]
for name in "logprobs", "ids", "objects", "messages":
    with Server(sys.argv[1], *flags, address_space=80 << 20) as server, server.send(b"") as client:
        client.sendall(excesses()[name][2])
        assert read_response(client)[0] == 503, name
        client.sendall(request_bytes(*ordinary[0]))
        assert choices_of(json.loads(read_response(client)[1])) == expected[0], name
