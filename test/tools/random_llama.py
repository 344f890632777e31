"""Usage: random_llama.py FOLDER [KEY=VALUE...]

Saves a Llama with seeded bf16 weights and no tokenizer, and tokens.txt with ids that fill its
context. Each KEY=VALUE sets a key of config.json to a JSON value; blank=true leaves a hole in the
file in place of the weights. With num_experts, it has the tensors of a Qwen3-MoE.
"""

import json
import math
import random
import sys
from pathlib import Path

config = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 100,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
    "tie_word_embeddings": False,
}
config |= {key: json.loads(value) for key, value in (word.split("=") for word in sys.argv[2:])}
dim, ffn, vocab = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
head = config.get("head_dim", dim // config["num_attention_heads"])
queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]

shapes = {"model.embed_tokens": [vocab, dim], "model.norm": [dim]}
if not config["tie_word_embeddings"]:
    shapes["lm_head"] = [vocab, dim]
experts = config.get("num_experts", 0)
blocks = [f"mlp.experts.{number}" for number in range(experts)] or ["mlp"]
ffn = config.get("moe_intermediate_size", ffn)
linears = {"gate_proj": [ffn, dim], "up_proj": [ffn, dim], "down_proj": [dim, ffn]}
rest = {f"{block}.{name}": shape for block in blocks for name, shape in linears.items()}
if experts:
    rest |= {"mlp.gate": [experts, dim], "self_attn.q_norm": [head], "self_attn.k_norm": [head]}
for layer in range(config["num_hidden_layers"]):
    for name, shape in {
        "input_layernorm": [dim],
        "self_attn.q_proj": [queries, dim],
        "self_attn.k_proj": [keys, dim],
        "self_attn.v_proj": [keys, dim],
        "self_attn.o_proj": [dim, queries],
        "post_attention_layernorm": [dim],
        **rest,
    }.items():
        shapes[f"model.layers.{layer}.{name}"] = shape

header, size = {}, 0
for name, shape in shapes.items():
    offsets = [size, size := size + 2 * math.prod(shape)]
    header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}

generator = random.Random(0)
PIECE = 1_000_003  # A prime, so that no two rows are equal.


def values(count, exponent, signed):
    """Random signs and mantissas, with magnitudes from 2^(exponent - 2) to 2^(exponent + 2)."""
    high = (126 + exponent) // 2
    table = bytes((byte & 0x80 if signed else 0) | high - (byte & 1) for byte in range(256))
    data = bytearray(generator.randbytes(2 * count))
    data[1::2] = data[1::2].translate(table)
    return data


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
(folder / "config.json").write_text(json.dumps(config))
ids = (generator.randrange(vocab) for _ in range(config["max_position_embeddings"]))
(folder / "tokens.txt").write_text(" ".join(map(str, ids)))
with (folder / "model.safetensors").open("wb") as file:
    text = json.dumps(header).encode()
    file.write(len(text).to_bytes(8, "little") + text)
    if config.get("blank"):
        file.truncate(file.tell() + size)
        sys.exit()
    for shape in shapes.values():
        is_matrix = len(shape) == 2
        exponent = -round(math.log2(shape[-1]) / 2) if is_matrix else 0
        # A large matrix repeats, since drawing all of a large model would take minutes.
        count = math.prod(shape)
        piece = values(min(count, PIECE), exponent, is_matrix)
        for left in range(count, 0, -PIECE):
            file.write(memoryview(piece)[: 2 * left])
