"""Usage: command.py MODEL [FLAG...]

Passes if `ingot serve` answers a chat.
"""

import sys

from harness import Server

with Server(*sys.argv[1:], program=["ingot", "serve"]) as server:
    request = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 3, "ignore_eos": True}
    answer = server.complete(request, "/v1/chat/completions")
    assert (answer["model"], answer["usage"]["completion_tokens"]) == ("my_model", 3), answer
