"""Usage: properties.py FIRST_SEED COUNT

Each seed draws a model's shape, a dtype, a recipe and a target. The export must agree with eager,
and keep within its buffers. The files go into the working folder.
"""

import json
import platform
import random
import shlex
import subprocess
import sys
from pathlib import Path

RANDOM_LLAMA = Path(__file__).parents[1] / "tools/random_llama.py"
GROUPS = [0, 5, 16, 24, 32, 48, 64, 128]
TARGETS = ["native", "native", "portable-128", "emulated-x86-64-v4-vnni", "emulated-aarch64-i8mm"]
if platform.machine() == "x86_64":
    TARGETS += ["x86-64", "x86-64-v2"]


def draw_config(rng):
    kv_heads = rng.randint(1, 3)
    config = {
        "hidden_size": rng.choice([rng.randint(3, 140), 32 * rng.randint(1, 4)]),
        "intermediate_size": rng.choice([rng.randint(3, 300), 16 * rng.randint(1, 20)]),
        "num_hidden_layers": rng.randint(1, 2),
        "num_key_value_heads": kv_heads,
        "num_attention_heads": kv_heads * rng.randint(1, 5),
        "head_dim": 2 * rng.randint(1, 40),
        "vocab_size": rng.randint(2, 200),
        "max_position_embeddings": rng.choice([rng.randint(2, 70), 257, 530]),
        "tie_word_embeddings": rng.random() < 0.5,
    }
    if rng.random() < 0.3:
        config |= {"model_type": "mistral", "sliding_window": rng.randint(1, 100)}
    return config


def draw_recipe(rng):
    precision = {"dtype": rng.choice(["fp32", "fp16", "bf16"])}
    precision["kv_cache"] = rng.choice(["fp32", "fp16", "int8"])
    recipe = {"precision": precision}
    if rng.random() < 0.7:
        recipe["embedding:wx"] = {"bitwidth": rng.randint(2, 8), "groupsize": rng.choice(GROUPS)}
    kind = rng.choice([None, "int8", "int4", "a8w4dq", "table3", "table4", "a8wxdq", "a8wxdq"])
    if kind:
        options = recipe[f"linear:{kind}"] = {"groupsize": rng.choice(GROUPS)}
        if kind == "a8wxdq":
            options |= {"bitwidth": rng.randint(2, 8), "has_weight_zeros": rng.random() < 0.5}
        if rng.random() < 0.2:
            options["activations"] = "float"
    return recipe


def run(*command):
    words = list(map(str, command))
    result = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(shlex.join(words), flush=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nstatus {result.returncode}")


first, count = map(int, sys.argv[1:])
for seed in range(first, first + count):
    print("seed", seed)
    rng = random.Random(seed)
    settings = [f"{key}={json.dumps(value)}" for key, value in draw_config(rng).items()]
    run(sys.executable, RANDOM_LLAMA, "model", *settings)
    flags = ["--quantize", json.dumps(draw_recipe(rng)), "--target", rng.choice(TARGETS)]
    run("ingot", "export", "model", *flags, "-o", "model.so")
    run("ingot", "diff", "model", "--dso-path", "model.so", "--tokens", "model/tokens.txt")
    run("run-guarded", "model.so")
