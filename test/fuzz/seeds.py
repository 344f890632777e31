"""Usage: seeds.py TARGET CORPUS

Adds the target's first inputs to its corpus, and to the working folder the files that it reads.
"""

import gzip
import json
import re
import shutil
import struct
import sys
import zipfile
from pathlib import Path

TEST = Path(__file__).resolve().parents[1]
FIXTURES = TEST / "fixtures"


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def safetensors():
    shutil.copy(FIXTURES / "models/gptq-v1/config.json", ".")
    return files("models/gptq-*/model.safetensors", "models/llama/model.safetensors")


def pickle():
    archives = [zipfile.ZipFile(path) for path in sorted(FIXTURES.glob("models/*/*.pt*"))]
    pickles = [zip.read(name) for zip in archives for name in zip.namelist() if ".pkl" in name]
    return pickles + files("models/llama2c-pt/*.pt")


def npy():
    def array(code, size, version):
        header = f"{{'descr': '<f{size}', 'fortran_order': False, 'shape': (2, 3), }}\n".encode()
        length = len(header).to_bytes(2 * version, "little")
        values = struct.pack(f"<6{code}", *range(6))
        return b"\x93NUMPY" + bytes([version, 0]) + length + header + values

    return [array("e", 2, 1), array("f", 4, 1), array("d", 8, 2)]


def recipe():
    tests = b"".join(path.read_bytes() for path in sorted(TEST.glob("compiler/recipe/*.test")))
    return [*re.findall(rb"'(\{[^']*\})'", tests), (TEST / "execution/widths.json").read_bytes()]


def jinja():
    shutil.copy(FIXTURES / "tokenizers/llama3.json", ".")
    cases = map(json.loads, (FIXTURES / "templates/expected.jsonl").read_text().splitlines()[1:])
    return [case[0].encode() for case in cases] + files("**/*.jinja")


def provide_chat_files():
    shutil.copy(FIXTURES / "tokenizers/nemo.json", ".")
    shutil.copytree(FIXTURES / "templates/tools", "templates", dirs_exist_ok=True)


def in_every_format(texts):
    """The length of an input picks the template."""
    count = len(files("templates/tools/*.jinja"))
    return [text.encode() + b" " * spaces for text in texts for spaces in range(count)]


def reply():
    provide_chat_files()
    call = '{"name": "f", "arguments": {"s": "é\\"", "n": [1]}}'
    texts = [
        f"<think>a</think> b <tool_call>{call}</tool_call>",
        f"{call}; {call}<|python_tag|>{call}",
        f"[TOOL_CALLS][{call}][TOOL_CALLS]f[CALL_ID]a[ARGS]{{}}<|tool_call|>[{call}]<|/tool_call|>",
        "</think><tool_call><function=f><parameter=s>\né\n</parameter><parameter=n>1</parameter>"
        "</function></tool_call>",
        "<|tool_call_start|>[f(s='é\\n', n=[1, (None,)], o={'k': True}), g()]<|tool_call_end|>",
        '<|tool_call>call:f{s:<|"|>é<|"|>,o:{k:[1,true]}}<tool_call|>',
        "<|channel|>analysis<|message|>a<|end|><|start|>to=functions.f<|constrain|><|message|>{}",
    ]
    return in_every_format(texts)


def request():
    provide_chat_files()
    properties = {"s": {"type": "string", "enum": ["a"]}, "n": {"anyOf": [{"$ref": "#/$defs/n"}]}}
    schema = {"properties": properties, "required": ["s"], "$defs": {"n": {"minimum": 0.5}}}
    tool, call = (
        {"name": "f", "parameters": schema, "strict": True},
        {"name": "f", "arguments": "{}"},
    )
    user = {"role": "user", "content": [{"type": "text", "text": "a"}]}
    reply = {"role": "assistant", "tool_calls": [{"id": "1", "function": call}] * 2}
    result = {"role": "tool", "tool_call_id": "1", "content": "b"}
    chat = {"messages": [user, reply, result, {"role": "system", "content": "c"}]}
    chat |= {"tools": [{"type": "function", "function": tool}], "tool_choice": "required"}
    chat |= {"chat_template_kwargs": {"thinking": True}, "response_format": {"type": "json_object"}}
    items = [user, {"type": "reasoning"}, {"type": "function_call", "call_id": "1"} | call]
    items.append({"type": "function_call_output", "call_id": "1", "output": "b"})
    responses = {
        "input": items,
        "tools": [{"type": "function"} | tool],
        "reasoning": {"effort": "low"},
    }
    responses["text"] = {"format": {"type": "json_schema", "schema": schema}}
    blocks = [{"type": "thinking", "thinking": "a"}]
    blocks.append({"type": "tool_use", "id": "1", "name": "f", "input": {}})
    results = [{"type": "tool_result", "tool_use_id": "1", "content": "b", "is_error": True}]
    turns = [user, {"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    messages = {"system": "x-anthropic-billing-header: cch=1;c", "thinking": {"type": "adaptive"}}
    messages["messages"] = [*turns, {"role": "assistant", "content": "<think>d"}]
    messages["tools"] = [{"name": "f", "input_schema": schema}]
    return in_every_format(map(json.dumps, [chat, responses, messages]))


def schema():
    shutil.copy(FIXTURES / "tokenizers/llama3.json", ".")
    tests = (TEST / "runtime/grammar/SchemaTest.cpp").read_bytes()
    schemas = re.findall(rb'Schema\(\s*R"\((.*?)\)"', tests, re.DOTALL)
    # The length decides whether one is read leniently.
    return [text + padding for text in schemas for padding in (b"", b" ")]


SEEDS = {
    "safetensors": safetensors,
    "pickle": pickle,
    "gguf": lambda: files("models/*/*.gguf"),
    "bin": lambda: files("models/llama2c-v*/model.bin"),
    "npy": npy,
    "recipe": recipe,
    "tokenizer": lambda: files("tokenizers/*.json", "tokenizers/*.model", "tokenizers/*.bin"),
    "jinja": jinja,
    "reply": reply,
    "request": request,
    "inspect": lambda: map(gzip.decompress, files("releases/*.gz")),
    "schema": schema,
    "image": lambda: files("images/*.png", "images/*.jpg", "images/*.webp", "images/*.gif"),
    "origin": lambda: [b"https://a.example:443/\n[::1]:80\nhttps://a.example", b"*\na\nnull"],
}

for number, seed in enumerate(SEEDS[sys.argv[1]]()):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
