"""Usage: properties.py SCHEMAS [SEED]

Draws schemas with bounds at the extremes, each with values on both sides of its bounds. As the
jsonschema package judges them, a grammar must allow just the values that fit, and every reply that
random tokens finish must fit. Half of the schemas are those of strict tools, in each format.
"""

import json
import math
import random
import subprocess
import sys
from collections import Counter

import jsonschema
import re2

rng = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
TEMPLATES = ["qwen-xml", "gemma4", "lfm2"] * 3
TEMPLATES += ["hermes", "llama3", "mistral-v3", "mistral-v11", "phi4", "granite", "gpt-oss"]
NAMES = ["a", "b", "name", "é", 'q"', "a\\b", "x y", "xml:lang", "k-1", "0"]
LETTERS = "ab1 é🙂\"'\\\n\t<>/,)}"
INTEGERS = [-(2**63), -(2**53) - 1, -1000, -1, 0, 1, 7, 99, 100, 2**31, 2**53 + 1, 2**63 - 1]
DECIMALS = [-1e300, -90.0, -2.5, -1e-9, 0, 1e-200, 1e-7, 0.1, 1 / 3, 1, 99.999, 1e15, 1e19, 1.5e300]
COUNTS = [0, 1, 2, 3, 127, 128, 129, 130]
FORMATS = {
    "date": ["2024-02-29", "2023-02-29"],
    "date-time": ["2000-01-31T23:59:59.5+01:00", "2000-01-31T24:00:00Z"],
    "ipv4": ["1.2.3.4", "255.255.255.255", "256.1.1.1"],
    "uri": ["https://a.b/c?d=%20#e", "a:b", "https://example.org/" + "x" * 120, "a b"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000", "123e4567"],
}


def as_in_javascript(validator, pattern, value, schema):
    """RE2 agrees with it on `\\w` and `$`, and never backtracks. It has no lookaheads, though."""
    if not isinstance(value, str):
        return
    fits = True
    if ahead := re2.match(r"\^\(\?([=!])(.*?)\)(.*)", pattern):
        fits = bool(re2.match(ahead[2], value)) == (ahead[1] == "=")
        pattern = "^" + ahead[3]
    if not fits or not re2.search(pattern, value):
        yield jsonschema.ValidationError(pattern)


Standard = jsonschema.Draft202012Validator
Validator = jsonschema.validators.extend(Standard, {"pattern": as_in_javascript})


def some(**keywords):
    return {name: value for name, value in keywords.items() if rng.random() < 0.6}


def around(*counts):
    return max(0, rng.choice(counts) + rng.choice([-1, 0, 0, 0, 1]))


# Each of these gives a schema, and a function that draws a value which fits it or nearly does.


def bounds(low, high):
    lower = rng.choice(["minimum", "exclusiveMinimum"])
    upper = rng.choice(["maximum", "exclusiveMaximum"])
    return some(**{lower: low, upper: high})


def integer():
    low, high = sorted(rng.sample(INTEGERS, 2))
    step = {}
    if rng.random() < 0.2:
        step = {"multipleOf": rng.choice([2, 7, 100]), "minimum": low, "maximum": low + 500}
        high = low + rng.randrange(500)

    def draw():
        value = rng.choice([low, high, rng.randint(low, high)]) + rng.randint(-2, 2)
        return min(max(value, INTEGERS[0]), INTEGERS[-1])

    return {"type": "integer"} | (step or bounds(low, high)), draw


def number():
    low, high = sorted(rng.sample(DECIMALS, 2))

    def draw():
        value = rng.choice([low, high, rng.uniform(low, high), rng.choice(DECIMALS)])
        if value and rng.random() < 0.5:
            return math.nextafter(value, rng.choice([-math.inf, math.inf]))
        return value

    return {"type": "number"} | bounds(low, high), draw


def text():
    low, high = sorted(rng.choices(COUNTS, k=2))
    schema = {"type": "string"} | some(minLength=low, maxLength=rng.choice([high, high, 5000]))
    return schema, lambda: "".join(rng.choices(LETTERS, k=around(low, high)))


def expression(depth, long_counts):
    """A pattern, and a function that draws a text for it."""
    if depth and rng.random() < 0.4:
        options = [expression(depth - 1, long_counts) for _ in range(rng.randint(1, 2))]
        source = rng.choice(["(", "(?:"]) + "|".join(option[0] for option in options) + ")"
        once, most = (lambda: rng.choice(options)[1]()), 2
    else:
        atoms = {"a": "a", "é": "é", "[a-c]": "abc", "[^a-y]": 'z"\n🙂', r"\d": "07", r"\w": "_B"}
        atoms |= {".": 'x\\"', r"\.": ".", "[|(]": "|(", '"': '"', r"\\": "\\", r"\n": "\n"}
        source, letters = rng.choice(list(atoms.items()))
        once, most = (lambda: rng.choice(letters)), long_counts.pop() if long_counts else 3
    counts = {"": (1, 1), "?": (0, 1), "*": (0, 2), "+": (1, 2), "{2}": (2, 2), "{2,}": (2, 3)}
    count = rng.choice(list(counts)) if most < 4 and rng.random() < 0.7 else f"{{1,{most}}}"
    reach = counts.get(count, (1, most))
    rest = expression(depth, long_counts) if rng.random() < 0.4 else ("", str)
    repeats = lambda: around(*reach) if rng.random() < 0.3 else rng.choice(reach)  # noqa: E731
    return source + count + rest[0], lambda: "".join(once() for _ in range(repeats())) + rest[1]()


def patterned():
    source, draw = expression(1, [rng.choice([3, 3, 128, 129, 200])])
    start = rng.choice(["^", "^", "^", "", "^(?!a)", "^(?=.*[a0])"])
    schema = {"type": "string", "pattern": start + source + rng.choice(["$", "$", ""])}
    if rng.random() < 0.3:
        schema |= some(minLength=around(min(len(draw()), 9)), maxLength=around(len(draw())))
    return schema, draw


def formatted():
    name, samples = rng.choice(list(FORMATS.items()))
    schema = {"type": "string", "format": name}
    if rng.random() < 0.6:
        schema |= some(maxLength=around(*map(len, samples), 2083), pattern=r"^[12h]\S+$")
    return schema, lambda: rng.choice(samples)


def listed():
    values = [None, True, 0, -7, 2.5, "", "a", "5", "true", "é\n🙂", "it's"]
    return {"enum": rng.sample(values, 5)}, lambda: rng.choice(values)


def nullable(depth):
    schema, draw = value(depth)
    return {"anyOf": [schema, {"type": "null"}]}, lambda: draw() if rng.random() < 0.8 else None


def array(depth):
    is_long = rng.random() < 0.3
    item, draw = ({"enum": [1, 2]}, lambda: 1) if is_long else value(depth)
    low, high = sorted(rng.choices(COUNTS if is_long else COUNTS[:3], k=2))
    schema = {"type": "array", "items": item} | some(minItems=low, maxItems=high)
    return schema, lambda: [draw() for _ in range(around(low, high))]


def record(depth):
    fields = {name: value(depth) for name in rng.sample(NAMES, rng.choice([1, 2, 2, 3]))}
    required = [name for name in fields if rng.random() < 0.5]
    schema = {"type": "object", "properties": {name: fields[name][0] for name in fields}}
    schema |= {"required": required}
    if rng.random() < 0.3:
        schema |= some(minProperties=rng.randint(1, len(fields)), maxProperties=2)

    def draw():
        names = [name for name in fields if rng.random() < (0.95 if name in required else 0.6)]
        # A call may have its optional properties anywhere.
        for name in names[:] if is_call else []:
            if name not in required:
                names.remove(name)
                names.insert(rng.randint(0, len(names)), name)
        return {name: fields[name][1]() for name in names}

    return schema, draw


def referred(depth):
    schema, draw = value(depth)
    definitions[name := f"d{len(definitions)}"] = schema
    reference = {"$ref": "#/$defs/" + name}
    return rng.choice([reference, {"allOf": [reference]}]), draw


def value(depth):
    if depth and rng.random() < 0.5:
        return rng.choice([nullable, array, record, referred])(depth - 1)
    return rng.choice([integer, number, text, patterned, patterned, formatted, listed])()


def check(probe, seen):
    global is_call, definitions
    is_call, definitions = rng.random() < 0.5, {}
    schema, draw = record(1) if is_call else value(2)
    if is_call and rng.random() < 0.3:
        definitions["root"], schema = schema, {"$ref": "#/$defs/root"}
    schema |= {"$defs": definitions}
    template = rng.choice(TEMPLATES) if is_call else None
    values = [draw() for _ in range(8)]
    request = {"schema": json.dumps(schema), "template": template, "walks": 4}
    request["values"] = [json.dumps(each, ensure_ascii=False) for each in values]
    print(json.dumps(request | {"seed": rng.randrange(2**31)}), file=probe.stdin, flush=True)
    answer = json.loads(probe.stdout.readline())

    validator = Validator(schema, format_checker=Standard.FORMAT_CHECKER)
    case = template, request["schema"]
    if "error" in answer:
        is_empty = "no value fits" in answer["error"] and not any(map(validator.is_valid, values))
        assert is_empty or re2.search("states|intricate", answer["error"]), (case, answer)
        seen["empty" if is_empty else "too large"] += 1
        return
    for each, is_allowed in zip(values, answer["allowed"], strict=True):
        fits = validator.is_valid(each)
        # Without quotes, a value that does not fit may be written just as one that does.
        assert is_allowed == fits or (is_allowed and template == "qwen-xml"), (case, each, fits)
        seen["fitting" if fits else "unfitting"] += 1
    for reply in answer["replies"]:
        assert reply.startswith("{") or not is_call, (case, reply)
        assert validator.is_valid(json.loads(reply)), (case, reply)
        seen["replies"] += 1


count, seen = int(sys.argv[1]), Counter()
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
with subprocess.Popen(["ingot-grammar-probe"], **pipes) as probe:
    for _ in range(count):
        check(probe, seen)
print(dict(seen))
assert min(seen["fitting"], seen["unfitting"], seen["replies"]) > 2 * count
assert seen["too large"] < 0.05 * count
