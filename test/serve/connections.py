"""Usage: connections.py MODEL.so [--slow]

HTTP as other clients speak it, the limits, clients that leave, and stopping.
"""

import json
import signal
import socket
import subprocess
import sys
import unittest

from harness import ENDLESS, TIMEOUT, Server, events_of, read_response, request_bytes

model = sys.argv[1]
SHORT = {"prompt": "The", "max_tokens": 5, "temperature": 0, "ignore_eos": True}
POST = b"POST /v1/completions HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def until_closed(connection):
    with connection, connection.makefile("rb") as file:
        return file.read()


class Connections(unittest.TestCase):
    def start(self, *flags):
        return self.enterContext(Server(model, "--threads", 1, *flags))

    def test_ways_to_send_a_request(self):
        server = self.start()
        body = json.dumps(SHORT).encode()
        expected = server.complete(SHORT)["choices"]

        def check(connection):
            status, answer = read_response(connection)
            self.assertEqual((status, json.loads(answer)["choices"]), (200, expected))

        with server.send(b"") as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for data in [
                request_bytes(b"\xef\xbb\xbf" + body, "/v1/completions?a=b"),
                request_bytes(SHORT | {"model": "any name"}),
                CHUNKED + chunk(body[:9]) + chunk(body[9:]) + chunk(b""),
            ]:
                for byte in data:
                    connection.sendall(bytes([byte]))
                check(connection)
            head = request_bytes(body, headers="Expect: 100-continue\r\n").removesuffix(body)
            connection.sendall(head)
            self.assertEqual(connection.recv(100), b"HTTP/1.1 100 Continue\r\n\r\n")
            connection.sendall(body)
            check(connection)

        pipelined = request_bytes(body) + b"HEAD /health HTTP/1.1\r\nConnection: close\r\n\r\n"
        answers = until_closed(server.send(pipelined))
        self.assertEqual((answers.count(b"200 OK"), answers[-4:]), (2, b"\r\n\r\n"))

        old = until_closed(server.send(request_bytes(SHORT | {"stream": True}, version="1.0")))
        events = events_of(old.partition(b"\r\n\r\n")[2])
        self.assertEqual("".join(e["choices"][0]["text"] for e in events), expected[0]["text"])

    def test_bad_requests_get_an_error_in_json(self):
        server = self.start()
        limit, deep = 4 << 20, b"[" * 63 + b"]" * 63
        self.assertEqual(
            server.exchange(request_bytes(json.dumps(SHORT).encode().ljust(limit)))[0], 200
        )
        for data, status, words in [
            (b"hello\r\n\r\n", 400, "not a valid HTTP"),
            (POST + b"Content-Length: -1\r\n\r\n", 400, "not a valid HTTP"),
            (CHUNKED + b"zz\r\n", 400, "not a valid HTTP"),
            (request_bytes(b""), 400, "not valid JSON"),
            (request_bytes(b'{"prompt": "\xff"}'), 400, "not valid JSON"),
            (request_bytes(b'{"prompt": "a", "top_p": 1e999}'), 400, "not valid JSON"),
            (request_bytes(b"[" * 65 + b"]" * 65), 400, "nested more than 64 deep"),
            (request_bytes(deep), 400, "must be a JSON object"),
            (request_bytes(b'{"prompt": %s}' % deep), 400, "`prompt` must be"),
            (request_bytes(b'{"prompt": "a", "suffix": %s}' % deep), 400, "`suffix` must be"),
            (request_bytes(SHORT, "/v1/images"), 404, "nothing at /v1/images"),
            (b"GET /v1/completions HTTP/1.1\r\n\r\n", 405, "only POST"),
            (request_bytes(b" " * (limit + 1)), 413, "more than 4194304 bytes"),
            (CHUNKED + chunk(b" " * (1 << 20)) * 5, 413, "more than 4194304 bytes"),
            (request_bytes(SHORT, headers="Content-Encoding: gzip\r\n"), 415, "compressed"),
            (POST + b"A: " + b"a" * 40_000, 431, "more than 32768 bytes"),
            (POST + b"A: a\r\n" * 6000 + b"\r\n", 431, "more than 32768 bytes"),
        ]:
            with self.subTest(data[:80]):
                found, answer = server.exchange(data)
                self.assertEqual(found, status)
                self.assertIn(words, json.loads(answer)["error"]["message"])

    def test_a_client_that_leaves_frees_its_blocks(self):
        server = self.start("--batch-size", 1)
        for stream in False, True:
            with server.send(request_bytes(ENDLESS | {"stream": stream})):
                server.wait_for(requests_running=1)
                with server.send(request_bytes(SHORT)):
                    server.wait_for(requests_waiting=1)
                server.wait_for(requests_running=1, requests_waiting=0)
            metrics = server.wait_for_idle()
        self.assertLess(metrics["generated_tokens_total"], ENDLESS["max_tokens"])
        server.wait_for(**{'responses_total{status="499"}': 4})

    def test_a_full_queue(self):
        server = self.start("--max-requests", 2)
        with server.send(request_bytes(ENDLESS | {"n": 2})):
            server.wait_for(requests_running=2)
            answer = until_closed(server.send(request_bytes(SHORT, version="1.0")))
            self.assertRegex(answer, rb"(?s)^HTTP/1.1 429 .*Retry-After: 1.*queue_full")
        server.wait_for_idle()
        self.assertEqual(server.exchange(request_bytes(SHORT | {"n": 2}))[0], 200)
        self.assertEqual(server.exchange(request_bytes(SHORT | {"n": 3}))[0], 400)

    def test_too_many_connections(self):
        server = self.start("--max-connections", 2)
        with server.send(b"") as first, server.send(b""):
            self.assertEqual(server.get("/health")[0], 503)
            first.sendall(request_bytes(SHORT))
            self.assertEqual(read_response(first)[0], 200)

    @unittest.skipUnless("--slow" in sys.argv, "takes a minute")
    def test_silent_clients_are_dropped(self):
        server = self.start()
        with server.send(b"") as idle, server.send(request_bytes(SHORT)[:-1]) as stalled:
            self.assertEqual(idle.recv(1), b"")
            self.assertEqual(read_response(stalled)[0], 408)
        flood = ENDLESS | {"stream": True, "logprobs": 20}
        with server.send(request_bytes(flood)):
            server.wait_for(**{'responses_total{status="499"}': 1})
        server.wait_for_idle()

    def test_a_port_in_use(self):
        command = ["ingot-serve", model, "--port", str(self.start().port)]
        second = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        self.assertEqual(second.returncode, 2)
        self.assertIn("already in use (see --host and --port)", second.stderr)

    def test_sigterm_drains(self):
        server = self.start()
        data = request_bytes(SHORT | {"max_tokens": 2000, "stream": True})
        with (
            server.send(b"") as idle,
            server.send(data) as streaming,
            server.send(data[:-1]) as slow,
        ):
            server.get("/health")  # Accepted after the others.
            server.process.terminate()
            self.assertEqual(idle.recv(1), b"")
            self.assertIsNone(server.process.poll())
            slow.sendall(data[-1:])
            for connection in streaming, slow:
                last = events_of(read_response(connection)[1])[-1]
                self.assertEqual(last["choices"][0]["finish_reason"], "length")
        self.assertEqual(server.process.wait(TIMEOUT), 0)

    def test_a_second_signal_stops_at_once(self):
        server = self.start()
        with server.send(request_bytes(ENDLESS)):
            server.wait_for(requests_running=1)
            server.process.send_signal(signal.SIGINT)
            self.assertIn("a second signal", server.process.stderr.readline())
            server.process.terminate()
            self.assertEqual(server.process.wait(TIMEOUT), -signal.SIGTERM)


unittest.main(argv=sys.argv[:1])
