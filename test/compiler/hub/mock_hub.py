"""A Hugging Face hub on loopback, with its large files on a second server as on the real one.

As a program: mock_hub.py CACHE OWNER/NAME/FILE=PATH... -- COMMAND...
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

LARGE = (".safetensors", ".bin", ".pt", ".gguf", ".model")


def etag_of(name, data):
    if name.endswith(LARGE):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
        if cut and self.server.hub.stalls:
            self.rfile.read(1)  # Until the client is gone.

    def do_GET(self):
        hub = self.server.hub
        on_storage = self.server is hub.storage
        hub.requests.append((self.command, self.path, self.headers, on_storage))
        parts = unquote(self.path).split("/")[1:]
        token = self.headers["Authorization"]
        is_stale = token is not None and token.removeprefix("Bearer ") in hub.stale_tokens
        if self.path == "/api/whoami-v2":
            return self.reply(401 if is_stale else 200)
        is_listing = parts[0] == "api" and parts[1] == "models"
        is_redirected = parts[0] == "api" and not is_listing
        if parts[0] == "api":
            parts = parts[2:]
        repository = "/".join(parts[:2])
        files = hub.repositories.get(repository)
        if hub.outages:
            return self.reply(*hub.outages.pop())
        if repository in hub.new_names:
            moved = self.path.replace(repository, hub.new_names[repository])
            return self.reply(307, {"Location": moved})
        if files is None:
            return self.reply(401)
        if is_listing:
            siblings = [{"rfilename": name} for name in files]
            listing = {"sha": hub.commit, "siblings": siblings}
            return self.reply(200, body=json.dumps(listing).encode())
        if not on_storage and hub.token and token != f"Bearer {hub.token}":
            return self.reply(403 if token and not is_stale else 401, {"X-Error-Code": "GatedRepo"})
        name = "/".join(parts[4:])
        if parts[3] != hub.commit or name not in files:
            return self.reply(404, {"X-Error-Code": "EntryNotFound"})
        data = files[name]
        etag = f'"{hub.etag or etag_of(name, data)}"'
        if on_storage and hub.huge:
            return self.send_end_of_huge(hub, data)
        if on_storage:
            return self.send_large(hub, data)
        if name.endswith(LARGE):
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": hub.huge or len(data)}
            return self.reply(302, linked | {"Location": hub.url(hub.storage) + self.path})
        if not is_redirected:
            return self.reply(307, {"Location": "/api/resolve-cache" + self.path})
        return self.reply(200, {"ETag": f"W/{etag}"}, data)

    def do_HEAD(self):
        self.do_GET()

    def send_large(self, hub, data):
        if hub.corrupts:
            data = data[::-1]
        if not self.headers["Range"] or hub.ignores_ranges:
            return self.reply(200, {"ETag": f'"{"0" * 64}"'}, data, hub.cut)  # It is no digest.
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        part = data[int(first) : int(last or len(data)) + 1]
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
        return self.reply(206, {"Content-Range": span}, part, hub.cut)

    def send_end_of_huge(self, hub, data):
        """Of a file that ends in `data`, it sends only closed ranges within that, in halves."""
        first, last = (self.headers["Range"] or "0-").removeprefix("bytes=").split("-")
        offset = int(first) - (hub.huge - len(data))
        if not last or offset < 0:
            return self.reply(400)
        return self.reply(206, body=data[offset : offset + len(data) // 2])


class MockHub:
    def __init__(self):
        self.repositories = defaultdict(dict)
        self.new_names = {}
        self.requests = []
        self.commit = "1" * 40
        self.token = None
        self.stale_tokens = []
        self.huge = None  # The size that it claims for every large file.
        self.outages = []  # The statuses and headers of the next replies, last first.
        self.etag = None  # Replaces every true one.
        self.cut = None  # Every transfer of a large file breaks after so many bytes.
        self.stalls = False  # There it waits, instead of breaking.
        self.corrupts = False
        self.ignores_ranges = False
        self.front = self.start()
        self.storage = self.start()

    def start(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def stop(self):
        for server in (self.front, self.storage):
            server.shutdown()
            server.server_close()

    def url(self, server):
        return f"http://127.0.0.1:{server.server_port}"

    def environment(self, home):
        """Without the user's token, cache or proxy."""
        kept = {name for name in os.environ if name == "PATH" or name.endswith("SAN_OPTIONS")}
        return {name: os.environ[name] for name in kept} | {
            "HF_HOME": str(home),
            "HF_ENDPOINT": self.url(self.front),
        }


if __name__ == "__main__":
    separator = sys.argv.index("--")
    hub = MockHub()
    for entry in sys.argv[2:separator]:
        place, source = entry.split("=", 1)
        repository, name = place.rsplit("/", 1)
        hub.repositories[repository][name] = Path(source).read_bytes()
    sys.exit(subprocess.call(sys.argv[separator + 1 :], env=hub.environment(sys.argv[1])))
