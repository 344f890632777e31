"""Usage: soak.py MODEL.so [BLOCKS]

After 2,000 mixed requests from 12 clients, every block is free, no thread or descriptor is left,
and the last 1,500 have not added to the memory. The cache must be small enough to force preemption.
"""

import os
import random
import socket
import struct
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Server, memory_of_blocks, request_bytes, wait_until

model = sys.argv[1]
blocks = int(sys.argv[2]) if sys.argv[2:] else 16
CHAT = "/v1/chat/completions"
WORDS = ["the", "little", "girl", "ran", "home", "and", "🦙", "été", "<|im_end|>"]


def text(generator):
    words = generator.choices(WORDS, k=generator.randrange(1, 12))
    return "Once upon a time, there was a little girl. " * generator.randrange(3) + " ".join(words)


def completion(generator):
    limit = generator.randrange(1, 40)
    return {"prompt": text(generator), "max_tokens": limit, "seed": generator.randrange(9)}


def long_completion(generator):
    return completion(generator) | {"max_tokens": 200, "ignore_eos": True}


def plain(server, generator):
    body = completion(generator) | {"n": generator.randrange(1, 3), "stop": ["e ", "th"]}
    assert len(server.complete(body)["choices"]) == body["n"]


def scored(server, generator):
    answer = server.complete(completion(generator) | {"echo": True, "logprobs": 3})
    choice = answer["choices"][0]
    stop_tokens = choice["finish_reason"] == "stop"
    assert len(choice["logprobs"]["tokens"]) == answer["usage"]["total_tokens"] + stop_tokens


def chat_stream(server, generator):
    messages = [{"role": "user", "content": text(generator)}]
    body = {"messages": messages, "max_tokens": 20, "stream": True, "logprobs": True}
    assert server.complete(body, CHAT)[-1]["choices"][0]["finish_reason"]


def leaves_a_stream(server, generator):
    with server.send(request_bytes(long_completion(generator) | {"stream": True})) as connection:
        received = b""
        while b"data:" not in received:
            received += connection.recv(4096) or sys.exit("the stream ended early")


def resets(server, generator):
    with server.send(request_bytes(long_completion(generator))) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def leaves_at_once(server, generator):
    server.send(request_bytes(long_completion(generator))).close()


def leaves_in_the_request(server, generator):
    data = request_bytes(completion(generator))
    server.send(data[: generator.randrange(len(data))]).close()


def malformed(server, generator):
    bodies = [b'{"prompt": "', b"\xff\xfe", b"[" * 5000, b"", {"prompt": 5}, {"prompt": "a" * 9000}]
    requests = [*map(request_bytes, bodies), generator.randbytes(100) + b"\r\n\r\n"]
    assert server.exchange(generator.choice(requests))[0] == 400


KINDS = [plain, plain, scored, chat_stream, chat_stream, malformed]
KINDS += [leaves_a_stream, resets, leaves_at_once, leaves_in_the_request]

with Server(model, "--kv-memory", memory_of_blocks(model, blocks)) as server:
    process = Path("/proc") / str(server.process.pid)

    def held():
        return [len(list((process / folder).iterdir())) for folder in ("task", "fd")]

    def request(seed):
        generator = random.Random(seed)
        kind = generator.choice(KINDS)
        kind(server, generator)
        return kind.__name__

    def preempts():
        """Its choices start together and outgrow the cache, however the clients are timed."""
        server.complete({"prompt": "The", "n": blocks // 2, "max_tokens": 100, "ignore_eos": True})

    at_start, kinds, resident = held(), Counter(), []
    for first in range(0, 2000, 500):
        with ThreadPoolExecutor(12) as pool:
            kinds.update(pool.map(request, range(first, first + 500)))
        preempts()
        metrics = server.wait_for_idle()
        wait_until(lambda: held() == at_start)
        resident.append(int(metrics["process_resident_memory_bytes"]) // 1024)

print(dict(kinds))
print({name: int(value) for name, value in metrics.items() if "_seconds" not in name})
print("resident KiB after each 500:", resident)
assert metrics["preemptions_total"] > 0 and metrics['responses_total{status="499"}'] > 0
# Sanitizers keep what is freed, and look for leaks themselves.
assert resident[-1] - resident[0] < 1024 or "ASAN_OPTIONS" in os.environ
