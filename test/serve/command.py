"""Usage: command.py NAME... -- [MODEL...] [FLAG...]

Passes if `ingot serve` has just these names, and the first answers a chat.
"""

import json
import sys

from harness import Server

cut = sys.argv.index("--")
names = sys.argv[1:cut]
with Server(None, *sys.argv[cut + 1 :], program=["ingot", "serve"]) as server:
    listed = [each["id"] for each in json.loads(server.get("/v1/models")[1])["data"]]
    assert sorted(listed) == sorted(names), listed
    request = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 3, "ignore_eos": True}
    answer = server.complete(request | {"model": names[0]}, "/v1/chat/completions")
    assert (answer["model"], answer["usage"]["completion_tokens"]) == (names[0], 3), answer
