"""Usage: states.py MODEL.so

Each request gets the log-probabilities of a server that remembers nothing, to the bit, whatever
else is running, cancelled or preempted, and with any drafter. The model must have a draft.
"""

import atexit
import json
import random
import subprocess
import sys

from harness import ENDLESS, Server, request_bytes

model = sys.argv[1]
generator = random.Random(0)
REQUEST = {"seed": 7, "temperature": 0.5, "max_tokens": 60, "ignore_eos": True, "logprobs": 0}


def ids(count):
    return [generator.randrange(3, 300) for _ in range(count)]


def run(server, prompts, **fields):
    choices = server.complete(REQUEST | {"prompt": prompts} | fields)["choices"]
    return [(choice["text"], choice["logprobs"]) for choice in choices]


common, long = ids(70), ids(2000)
prompts = [common[: generator.choice([0, 40, 70])] + ids(3) * (1 + i) for i in range(12)]
second_turn = long + ids(10)
reference = Server(model, "--prefix-memory", 0, "--speculate", "off")
atexit.register(reference.__exit__, None)
*alone, second_alone = (run(reference, [prompt])[0] for prompt in [*prompts, second_turn])
assert reference.metrics()["prompt_tokens_reused_total"] == 0

sizes = json.loads(subprocess.check_output(["ingot", "inspect", model, "--json"]))
scarce = 2 * (7 * sizes["kv_block_bytes"] + 5 * sizes["state_bytes"])
for drafter, memory in ("draft", scarce), ("lookup", scarce), ("draft", "64MiB"):
    with Server(model, "--kv-memory", memory, "--speculate", drafter) as server:
        for _ in range(2):
            abandoned = ENDLESS | {"prompt": common, "max_tokens": 100, "n": 3, "stream": True}
            with server.send(request_bytes(abandoned)) as connection:
                connection.recv(1)
                assert run(server, prompts[:3]) == alone[:3], drafter
            assert run(server, prompts) == alone, drafter
        if memory == scarce:
            # These two start in one step, and each would fill the cache.
            rivals = [ids(3), ids(3)]
            room = json.loads(server.get("/v1/models")[1])["data"][0]["max_model_len"] - 3
            before = server.wait_for_idle()["preemptions_total"]
            assert run(server, rivals, max_tokens=room) == run(reference, rivals, max_tokens=room)
            assert server.wait_for_idle()["preemptions_total"] > before, drafter
        metrics = server.wait_for_idle()
        assert metrics["prompt_tokens_reused_total"] > 0 or memory == scarce, metrics
        assert metrics["preemptions_total"] == 0 or memory == scarce, metrics

with Server(model, "--speculate", "draft") as server:
    assert run(server, prompts[:1]) == alone[:1]
    assert server.metrics()["steps_total"] < 50, "too few guesses were accepted"
    run(server, [long])
    assert run(server, [second_turn]) == [second_alone]
    computed = len(second_turn) - int(server.metrics()["prompt_tokens_reused_total"])
    print(f"a second turn of 10 tokens after 2000 computes {computed}")
    assert computed <= 100
