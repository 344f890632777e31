"""Usage: encoders.py FIXTURES [all]"""

import json
import math
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from harness import Server, request_bytes

fixtures = Path(sys.argv[1])


class Client:
    def __init__(self, server):
        self.server = server

    def post(self, route, **body):
        return self.server.complete(body, f"/v1/{route}")

    def refuses(self, part, route, **body):
        status, answer = self.server.exchange(request_bytes(body, f"/v1/{route}"))
        assert status == 400 and part in answer.decode(), (status, answer)

    def embed(self, texts, **options):
        return [
            item["embedding"] for item in self.post("embeddings", input=texts, **options)["data"]
        ]

    def classify(self, texts, **options):
        return [item["probs"] for item in self.post("classify", input=texts, **options)["data"]]


@contextmanager
def serving(name):
    """Once the export in fp32 has given the library's rows, together and alone."""
    expected = json.loads((fixtures / name / "expected.json").read_text())
    source = [fixtures / name]
    if "base" in expected:
        source = [fixtures.parent / expected["base"], "--adapter", fixtures / name]
        source += [] if name == "adapter-bert" else ["-z", fixtures.parent / "models/llama"]
    subprocess.run(["ingot", "export", *source, "--dtype", "fp32", "-o", "m.so"], check=True)
    texts = [each if len(each) == 2 else each[0] for each in expected["texts"]]
    with Server("m.so", "--threads", 2, "--kv-memory", "1MiB") as server:
        client = Client(server)

        def rows_of(texts):
            if (fixtures / name / "1_Pooling").exists() or name in GGUF_EMBEDDERS:
                return client.embed(texts)
            return client.classify(texts, raw_scores=True)

        rows = rows_of(texts)
        np.testing.assert_allclose(rows, expected["rows"], atol=1e-3, rtol=0, err_msg=name)
        assert rows == [rows_of([text])[0] for text in texts], name
        yield client, texts, np.array(rows)


def check_embedder(client, texts, rows):
    # The folder has a max_seq_length of 40, and a default prompt.
    answer = client.post("embeddings", input=texts)
    *whole, cut = (item.get("truncated_tokens", 0) for item in answer["data"])
    assert whole == [0, 0, 0] and answer["usage"]["truncated_tokens"] == cut > 0
    client.refuses("context_length_exceeded", "embeddings", input=texts, truncate=False)
    usage = client.post("embeddings", input=texts[-1], truncate_prompt_tokens=25)["usage"]
    assert (usage["prompt_tokens"], usage["truncated_tokens"]) == (25, cut + 15)
    assert client.embed(texts, prompt_name="query") == rows.tolist()
    assert client.embed(texts, prompt_name="document") != rows.tolist()
    client.refuses("document, query", "embeddings", input="a", prompt_name="passage")
    client.refuses("no reranker", "rerank", query="a", documents=["b"])
    client.refuses("writes no text", "completions", prompt="a")


def check_reranker(client, pairs, _):
    query, documents = "the story", [document for _, document in pairs]
    logits = [
        row[0] for row in client.classify([[query, each] for each in documents], raw_scores=True)
    ]
    best = sorted(range(len(logits)), key=lambda index: -logits[index])
    results = client.post("rerank", query=query, documents=documents)["results"]
    assert [each["index"] for each in results] == best
    for each in results:
        assert math.isclose(
            each["relevance_score"], 1 / (1 + math.exp(-logits[each["index"]])), rel_tol=1e-6
        )
    options = {"top_n": 1, "raw_scores": True, "return_documents": True}
    objects = [{"text": text} for text in documents]
    assert client.post("rerank", query=query, documents=objects, **options)["results"] == [
        {"index": best[0], "relevance_score": logits[best[0]], "document": objects[best[0]]}
    ]

    # The document is cut, and the query stays.
    long = {"documents": ["a " * 100]}
    client.refuses("context_length_exceeded", "rerank", query=query, **long)
    first, second = (
        client.post("rerank", query=text, truncate=True, **long) for text in ("a story", "a end")
    )
    assert first["usage"]["prompt_tokens"] <= 64 and first["results"][0]["truncated_tokens"] > 0
    assert first["results"][0]["relevance_score"] != second["results"][0]["relevance_score"]
    client.refuses("no embeddings", "embeddings", input="a")


def check_classifier(client, texts, logits):
    data = client.post("classify", input=texts)["data"]
    softmax = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.testing.assert_allclose([item["probs"] for item in data], softmax, rtol=1e-5)
    labels = ["sad", 'so "so"', "glad"]
    assert [item["label"] for item in data] == [labels[best] for best in logits.argmax(axis=1)]
    client.refuses("a reranker has one score", "rerank", query="a", documents=["b"])
    client.refuses("pairs of strings", "classify", input=[["a", "b", "c"]])


GGUF_EMBEDDERS = {"gguf-bert-plain", "gguf-modernbert", "gguf-nomic", "gguf-embedding-gemma"}
CHECKS = {
    "bert": check_embedder,
    "bert-reranker": check_reranker,
    "yes-or-no": check_reranker,
    "modernbert-classifier": check_classifier,
}
everything = {path.name for path in fixtures.iterdir()} - {"gguf-bert-reranker"}
for name in sorted(everything if sys.argv[2:] else CHECKS):
    with serving(name) as served:
        if name in CHECKS:
            CHECKS[name](*served)
