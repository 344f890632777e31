"""Starts ingot-serve on a free loopback port, and talks to it with the standard library alone.

As a program, it takes the model and the flags, and prints what the server says at start-up.
"""

import http.client
import json
import socket
import subprocess
import sys
import time

TIMEOUT = 300
ENDLESS = {"prompt": "The", "max_tokens": 200_000, "ignore_eos": True}


def request_bytes(body, path="/v1/completions", version="1.1", headers=""):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/{version}\r\nContent-Length: {len(data)}\r\n{headers}\r\n"
    return head.encode() + data


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def events_of(body):
    """Of a complete stream."""
    *events, done, rest = body.decode().split("\n\n")
    assert (done, rest) == ("data: [DONE]", ""), body
    return [json.loads(event.removeprefix("data: ")) for event in events if event[0] != ":"]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Server:
    def __init__(self, model, *flags, address_space=None, program=("ingot-serve",)):
        command = [*program, *([model] if model else []), *flags, "--port", 0]
        if address_space:
            command = ["prlimit", f"--as={address_space}", *command]
        self.process = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)
        self.log = ""
        while "listening on" not in self.log:
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.url = self.log.split()[-1]
        assert self.url.startswith("http://127.0.0.1:") or "--host" in flags
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.process:
            if self.process.poll() is not None:
                return
            try:
                if not failure:
                    self.process.terminate()
                    assert self.process.wait(TIMEOUT) == 0, self.process.stderr.read()
            finally:
                self.process.kill()

    def send(self, data):
        connection = socket.create_connection(("127.0.0.1", self.port), TIMEOUT)
        connection.sendall(data)
        return connection

    def exchange(self, data):
        with self.send(data) as connection:
            return read_response(connection)

    def get(self, path, headers=""):
        return self.exchange(f"GET {path} HTTP/1.1\r\n{headers}\r\n".encode())

    def complete(self, body, path="/v1/completions"):
        status, answer = self.exchange(request_bytes(body, path))
        assert status == 200, answer
        return events_of(answer) if body.get("stream") else json.loads(answer)

    def metrics(self, headers=""):
        lines = self.get("/metrics", headers)[1].decode().splitlines()
        pairs = (line.split() for line in lines if not line.startswith("#"))
        found = {name.removeprefix("ingot_"): float(value) for name, value in pairs}
        return found | {"requests": found["requests_running"] + found["requests_waiting"]}

    def wait_for(self, **wanted):
        wait_until(lambda: wanted.items() <= self.metrics().items())

    def wait_for_idle(self):
        """Another connection might yet bring a request."""
        self.wait_for(connections=1, requests=0, request_memory_bytes=0)
        metrics = self.metrics()
        assert metrics["kv_blocks_free"] == metrics["kv_blocks"], metrics
        return metrics


def memory_of_blocks(model, blocks):
    description = json.loads(subprocess.check_output(["ingot", "inspect", model, "--json"]))
    return blocks * description["kv_block_bytes"]


if __name__ == "__main__":
    with Server(*sys.argv[1:]) as server:
        print(server.log)
