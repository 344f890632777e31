"""Usage: scripted.py FOLDER (reciter | babbler)

Writes a tiny checkpoint. The reciter says one of SCRIPTS: the one whose letter ends the latest
message. The babbler has random weights, and a token for the markers of every format.
"""

import json
import random
import struct
import subprocess
import sys
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
WIDTH = 64
# Each token leads to the next, so none may occur twice. The tags of calls are ordinary text here.
CALLS = [
    "Let me see.\n<tool",
    '_call>\n{"name": "f", "argu',
    'ments": {"n":',
    "7}}\n</tool_call>\n",
]
CALLS += ['<tool_call>{"name": "g", "arguments": {"o":{"k"', ":[1]}}}</tool_call>"]
SCRIPTS = {
    "C": ["<think>", "Hm, ", "so.", "</think>", *CALLS],
    "T": ["It is ", "<|im_start|>", "so. ST", "OP here"],
}
TAGS = ["<think>", "</think>"]
CONTROLS = ["<|im_end|>", "<|im_start|>"]
CALL_TAGS = ["<tool_call>", "</tool_call>", "<minimax:tool_call>", "</minimax:tool_call>"]
CALL_CONTROLS = ["[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "<|python_tag|>", "<|tool_call|>"]
CALL_CONTROLS += ["<|/tool_call|>", "<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"]
CALL_CONTROLS += ["<|end|>", "<|return|>", "<|call|>", "<|tool_call>", "<tool_call|>", '<|"|>']
CALL_CONTROLS += ["<|tool_call_start|>", "<|tool_call_end|>", "<|eom|>"]


def spelled(text):
    """As a byte-level vocabulary has it."""
    return "".join(LETTERS[byte] for byte in text.encode())


SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in SHOWN]
LETTERS = {byte: chr(byte if byte in SHOWN else 256 + HIDDEN.index(byte)) for byte in range(256)}


def write_tokenizer(folder, words, tags, controls):
    vocabulary = {text: id for id, text in enumerate([*LETTERS.values(), *map(spelled, words)])}
    added = [
        {"id": len(vocabulary) + index, "content": text, "special": text in controls}
        | dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        for index, text in enumerate([*controls, *tags])
    ]
    step = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    tokenizer = {"model": model, "added_tokens": added, "pre_tokenizer": step, "decoder": step}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    template = (FIXTURES / "templates/tools/hermes.jinja").read_text()
    config = {
        "eos_token": CONTROLS[0],
        "chat_template": template + "{{ messages[-1].content[-1] }}",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return [*map(chr, range(256)), *words, *controls, *tags]


def write_model(folder, embedding, head, draw):
    tensors = {"model.embed_tokens.weight": embedding, "lm_head.weight": head}
    for name in (
        "self_attn.q",
        "self_attn.k",
        "self_attn.v",
        "self_attn.o",
        "mlp.gate",
        "mlp.up",
        "mlp.down",
    ):
        tensors[f"model.layers.0.{name}_proj.weight"] = matrix(WIDTH, draw)
    for name in "norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm":
        tensors[f"model.{name}.weight"] = [[1.0] * WIDTH]
    header, data = {}, b""
    for name, rows in tensors.items():
        start, data = len(data), data + b"".join(struct.pack(f"<{WIDTH}f", *row) for row in rows)
        shape = [len(rows), WIDTH] if len(rows) > 1 else [WIDTH]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    config = {"model_type": "llama", "vocab_size": len(head), "hidden_size": WIDTH}
    config |= {"intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 4}
    config |= {"max_position_embeddings": 2048, "tie_word_embeddings": False}
    (folder / "config.json").write_text(json.dumps(config))


def matrix(rows, draw):
    return [[draw() for _ in range(WIDTH)] for _ in range(rows)]


def write_reciter(folder):
    words = [word for script in SCRIPTS.values() for word in script if word not in TAGS + CONTROLS]
    tokens = write_tokenizer(folder, words, TAGS, CONTROLS)
    steps = [
        pair
        for letter, script in SCRIPTS.items()
        for pair in zip([letter, *script], [*script, CONTROLS[0]], strict=True)
    ]
    embedding, head = matrix(len(tokens), float), matrix(len(tokens), float)
    for column, (token, following) in enumerate(steps):
        embedding[tokens.index(token)][column] = 1
        head[tokens.index(following)][column] = 9
    write_model(folder, embedding, head, float)


def write_babbler(folder):
    size = len(write_tokenizer(folder, [], TAGS + CALL_TAGS, CONTROLS + CALL_CONTROLS))
    rng = random.Random(1)

    def draw():
        return rng.gauss(0, 0.1)

    write_model(folder, matrix(size, draw), matrix(size, draw), draw)


def export_reciter(name):
    """Of SCRIPTS, TAGS and CONTROLS as they are now."""
    Path(name).mkdir()
    write_reciter(Path(name))
    command = ["ingot", "export", name, "--dtype", "fp32", "--target", "native", "-o", f"{name}.so"]
    subprocess.check_call(command)
    return f"{name}.so"


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    {"reciter": write_reciter, "babbler": write_babbler}[sys.argv[2]](Path(sys.argv[1]))
