"""Usage: invariance.py MODEL.so

Seeded requests give the same tokens, with the same log-probabilities to the bit, alone and among 32
others, with and without preemption and prefix reuse. The metrics show that each of those happened.
"""

import random
import sys

from harness import Server, memory_of_blocks

model = sys.argv[1]
generator = random.Random(0)


def ids(count):
    return [generator.randrange(3, 300) for _ in range(count)]


common = ids(70)
prompts = [common + ids(generator.randrange(1, 25)) for _ in range(33)]
SAMPLING = {"seed": 7, "temperature": 0.9, "top_p": 0.95, "frequency_penalty": 0.3}
REQUEST = SAMPLING | {"max_tokens": 80, "ignore_eos": True, "logprobs": 0}


def run(server, prompts):
    """The prompts of one request enter the queue together, as requests of their own."""
    choices = server.complete(REQUEST | {"prompt": prompts})["choices"]
    return [(choice["text"], choice["logprobs"]) for choice in choices]


with Server(model, "--prefix-memory", 0) as server:
    alone = [run(server, [prompt])[0] for prompt in prompts]
assert len({text for text, _ in alone}) > 1

for preempts in (False, True):
    for reuses in (False, True):
        flags = ["--kv-memory", memory_of_blocks(model, 24 if preempts else 250)]
        flags += [] if reuses else ["--prefix-memory", 0]
        flags += ["--speculate", "lookup"] if preempts and reuses else []
        with Server(model, *flags) as server:
            assert run(server, prompts) == alone, flags
            metrics = server.wait_for_idle()
        counts = ["steps_total", "preemptions_total", "prompt_tokens_reused_total"]
        steps, preemptions, reused = (int(metrics[name]) for name in counts)
        print(f"33 requests as alone: {steps} steps, {preemptions} preemptions, {reused} reused")
        assert (preemptions > 0, reused > 0) == (preempts, reuses)
        assert steps < 33 * 80 / (3 if preempts else 12)
