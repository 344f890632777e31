"""Usage: gpu.py GPU.so

With the test double of NVIDIA's driver: the cache takes the GPU's memory, and a fault of the GPU
fails the request and ends the server.
"""

import json
import os
import sys

from harness import TIMEOUT, Server, request_bytes

REQUEST = {"prompt": ["The", "The little"], "max_tokens": 2, "ignore_eos": True}

with Server(sys.argv[1], "--memory-utilization", 0.5) as server:
    print(server.log)
    assert server.complete(REQUEST)["usage"]["completion_tokens"] == 4

os.environ["DOUBLE_FAIL"] = "cuGraphLaunch"
for stream in False, True:
    with Server(sys.argv[1]) as server:
        status, answer = server.exchange(request_bytes(REQUEST | {"stream": stream}))
        error = json.loads(answer.rpartition(b"data: ")[2])["error"]
        print(status, error["type"], error["message"], "exit", server.process.wait(TIMEOUT))
