"""Usage: schemas.py MODEL.so REPLIES [SEED]

A model with random weights answers to random schemas. Each reply must be valid, as the jsonschema
package judges it, or end for lack of tokens.
"""

import json
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Server, request_bytes
from jsonschema import Draft202012Validator as Validator

model, wanted = sys.argv[1], int(sys.argv[2])
rng = random.Random(int(sys.argv[3]) if len(sys.argv) > 3 else 0)
NAMES = ["a", "b", "name", "é", 'q"', "a\\b", "", "x y"]
VALUES = [None, True, 0, -7, 2.5, "", "a", "é\n🙂", [], [1, "a"], {"a": 1}]
FORMATS = [
    "date",
    "time",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uuid",
]
TOKENIZER = Path(__file__).parents[1] / "fixtures/models/llama/tokenizer.json"
# Left alone, the model would seldom end a string or a list.
BIASES = {json.loads(TOKENIZER.read_text())["model"]["vocab"][mark]: 3 for mark in '"]}'}


def some(**keywords):
    return {name: value for name, value in keywords.items() if rng.random() < 0.5}


def pattern(depth=1):
    def piece():
        if depth and rng.random() < 0.3:
            group = "|".join(pattern(depth - 1) for _ in range(rng.randint(1, 3)))
            return f"({group})" + rng.choice(["", "?", "{2}", "{0,2}"])
        atom = rng.choice(["a", "é", "[a-c]", "[^a-y]", r"\d", r"\w", ".", r"\.", "[|(]"])
        return atom + rng.choice(["", "", "?", "*", "+", "{2}", "{1,3}", "{2,}"])

    return "".join(piece() for _ in range(rng.randint(1, 3)))


def string():
    shapes = [
        some(minLength=rng.randint(0, 3), maxLength=rng.choice([3, 5, 200])),
        {"pattern": rng.choice(["^", "^", ""]) + pattern() + rng.choice(["$", "$", ""])},
        {"pattern": "^(ab?){130,140}$"},
        {"format": rng.choice(FORMATS)},
    ]
    return {"type": "string"} | rng.choices(shapes, [8, 6, 1, 5])[0]


def number():
    low = rng.choice([-1000, -2.5, 0, 0.001, 7, 1e12])
    high = low + rng.choice([1, 2.25, 99, 1e6])
    bounds = some(**{rng.choice(["minimum", "exclusiveMinimum"]): low})
    bounds |= some(**{rng.choice(["maximum", "exclusiveMaximum"]): high})
    step = {"multipleOf": rng.choice([1, 3, 10])} if rng.random() < 0.15 else {}
    return {"type": rng.choice(["integer", "number", ["number", "null"]])} | bounds | step


def array(depth):
    prefix = [schema(depth) for _ in range(rng.randint(1, 2))]
    counts = some(minItems=rng.randint(0, 2), maxItems=rng.randint(2, 4))
    return {"type": "array", "items": schema(depth)} | some(prefixItems=prefix) | counts


def record(depth):
    names = rng.sample(NAMES, rng.randint(1, 4))
    required = rng.sample(names, rng.randint(0, len(names)))
    fields = {"properties": {name: schema(depth) for name in names}, "required": required}
    return {"type": "object"} | fields | some(additionalProperties=False, minProperties=1)


def tagged(tag, depth):
    properties = {"tag": {"const": tag}, "value": schema(depth)}
    return {"type": "object", "properties": properties, "required": ["tag"]}


def schema(depth):
    kinds = [
        string,
        number,
        lambda: {"enum": rng.sample(VALUES, 4)} | some(type=["string", "integer", "object"]),
        lambda: rng.choice([{}, {"type": "boolean"}, {"$ref": "#/$defs/tree"}]),
    ]
    nested = [
        lambda: array(depth - 1),
        lambda: record(depth - 1),
        lambda: record(depth - 1),
        lambda: {"additionalProperties": schema(depth - 1)} | some(propertyNames=string()),
        lambda: {"anyOf": [schema(depth - 1), schema(depth - 1)]} | some(maximum=50, maxItems=3),
        lambda: {"oneOf": [tagged("x", depth - 1), tagged("y", depth - 1)]},
        lambda: {"oneOf": [schema(depth - 1), schema(depth - 1)]},
        lambda: {"allOf": [record(depth - 1), some(maxProperties=2, required=["a"])]},
        lambda: {"allOf": [number(), number()]},
    ]
    return rng.choice(kinds + nested * depth)()


def document():
    tree = {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2}
    return schema(2) | {"$defs": {"tree": tree}}


def request(schema, **more):
    form = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    body = {"prompt": "The", "response_format": form, "max_tokens": 200, "temperature": 2}
    return request_bytes(body | {"logit_bias": BIASES} | more)


def outcomes(schema, seed):
    status, body = server.exchange(request(schema, n=2, seed=seed))
    if status != 200:
        assert status == 400 and (b"cannot enforce `" in body or b"no value fits" in body), body
        return ["refused"]
    validator = Validator(schema, format_checker=Validator.FORMAT_CHECKER)
    choices = json.loads(body)["choices"]
    for choice in choices:
        if choice["finish_reason"] != "length":
            assert validator.is_valid(json.loads(choice["text"])), (schema, choice["text"])
    return [choice["finish_reason"] for choice in choices]


with Server(model, "--threads", 1, "--kv-memory", "16MiB", "--speculate", "lookup") as server:
    seen = Counter()
    with ThreadPoolExecutor(8) as pool:
        while (missing := wanted - seen["stop"] - seen["length"]) > 0:
            schemas = [document() for _ in range((missing + 1) // 2)]
            for found in pool.map(outcomes, schemas, [rng.randrange(2**31) for _ in schemas]):
                seen.update(found)
    print(seen["stop"] + seen["length"], "replies:", dict(seen))
    assert seen["stop"] > 0.7 * wanted and seen["refused"] < 0.2 * wanted
