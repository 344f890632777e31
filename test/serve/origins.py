"""Usage: origins.py MODEL.so

Which pages and names the server admits. Each request goes to our own server on loopback, whatever
its headers say.
"""

import http.client
import json
import sys

from harness import Server

FLAGS = ["--threads", 1, "--kv-memory", "1MiB"]
APP = "https://app.example"
ALLOWS = "Access-Control-Allow-Origin"


def ask(headers, method="POST", path="/v1/completions", **body):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    data = json.dumps({"prompt": "a", "max_tokens": 1} | body) if method == "POST" else None
    connection.request(method, path, data, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


with Server(sys.argv[1], *FLAGS) as server:
    own = f"127.0.0.1:{server.port}"
    for host in own, "localhost", f"LOCALHOST:{server.port}", "[::1]:80", "chat.localhost":
        assert ask({"Host": host}).status == 200, host
        assert ask({"Host": host, "Origin": f"http://{host}"}).status == 200, host
    for origin in "https://other.example", "null", "http://127.0.0.1:1", f"http://{own}.example":
        for method in "POST", "OPTIONS":
            refused = ask({"Origin": origin}, method)
            assert (refused.status, refused.getheader(ALLOWS)) == (403, None), origin
            assert b"--allow-origin" in refused.body
    for host in "other.example", "localhost.example", "127.0.0.1.example", "[other.example":
        assert ask({"Host": host}).status == 403, host
        assert ask({"Host": host, "Origin": f"http://{host}"}, "GET", "/").status == 403, host

# On any other address, its names are unknown, but a foreign page is still refused.
with Server(sys.argv[1], *FLAGS, "--host", "0.0.0.0") as server:
    assert ask({"Host": "box.lan"}).status == 200
    assert ask({"Host": "box.lan", "Origin": "http://box.lan"}).status == 200
    for origin in "https://other.example", "null":
        assert ask({"Host": "box.lan", "Origin": origin}).status == 403, origin

allowed = ["--allow-origin", "HTTPS://App.example:443/", "--allow-origin", "http://b.example:81"]
with Server(sys.argv[1], *FLAGS, *allowed, "--api-key", "k") as server:
    asked = {"Access-Control-Request-Headers": "authorization,x-stainless-os"}
    preflight = ask({"Origin": APP, "Access-Control-Request-Method": "POST"} | asked, "OPTIONS")
    assert (preflight.status, preflight.getheader(ALLOWS)) == (200, APP)
    assert preflight.getheader("Access-Control-Allow-Headers") == "authorization,x-stainless-os"
    assert "POST" in preflight.getheader("Access-Control-Allow-Methods")
    keyless = ask({"Origin": APP})
    assert (keyless.status, keyless.getheader(ALLOWS)) == (401, APP)
    key = {"Authorization": "Bearer k"}
    for stream in False, True:
        answer = ask({"Origin": APP} | key, stream=stream)
        assert (answer.status, answer.getheader(ALLOWS)) == (200, APP)
        assert answer.getheader("Vary") == "Origin"
    assert ask({"Origin": "http://b.example:81"} | key).status == 200
    assert ask({"Origin": "http://b.example"} | key).status == 403
    assert ask({"Host": "app.example"} | key).getheader(ALLOWS, "none") == "none"
    assert [ask({"Host": host} | key).status for host in ("app.example", "c.example")] == [200, 403]

with Server(sys.argv[1], *FLAGS, "--allow-origin", "*") as server:
    answer = ask({"Origin": "null", "Host": "other.example"})
    assert (answer.status, answer.getheader(ALLOWS)) == (200, "null")
