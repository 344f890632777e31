"""The models of the check. As a program, it lists the fixtures that must travel with it."""

from __future__ import annotations

import json
import sys
import threading
from collections import defaultdict
from pathlib import Path

from machine import INGOT, ROOT, Figures, Machine

# Each family, and some kinds of checkpoint that come quantized.
DECODERS = [
    *(
        "llama",
        "qwen35-drafter",
        "deepseek-v3",
        "qwen4-exp",
        "gemma4",
        "gpt-oss",
        "granite4",
        "qwen3-moe",
        "lfm2",
    ),
    *(
        "gptq-v2",
        "gguf-large-blocks",
        "gguf-small-blocks",
        "gguf-narrow-blocks",
        "bigcode",
        "gemma2",
    ),
    *("gemma3", "glm4-moe", "glm4-moe-lite", "gpt2", "granite", "granitemoe", "laguna", "lfm2-moe"),
    *(
        "minimax-m2",
        "mistral",
        "mixtral",
        "muse-glimmer",
        "nemotron-h-moe",
        "olmo2",
        "olmo3",
        "olmoe",
    ),
    *("phi3", "qwen2", "qwen3", "qwen3-next", "smollm3"),
]
# These have no logits to compare, or other entries, which `ingot diff` checks.
OTHERS = ["encoders/mpnet", "encoders/modernbert", "vision/qwen3-vl", "vision/gemma3"]
ASSISTANT = "assistants/gemma4"
FIXTURES = [*(f"models/{name}" for name in DECODERS), *OTHERS, ASSISTANT]

INT4 = '{"embedding": {"bitwidth": 8, "groupsize": 0}, "linear:int4": {"groupsize": 32}}'
RECIPES = {"int4": ["--quantize", INT4], "bf16": ["--dtype", "bf16"]}
# The formats of the preset int4, without its calibration.
TABLE = INT4.replace('int4": {"groupsize": 32', 'table4": {"scale_bits": 6')
FIVE_BITS = INT4.replace('int4": {', 'a8wxdq": {"bitwidth": 5, "scale_bits": 6, ')
FORMATS = {
    **RECIPES,
    "int4 with sub-scales": ["--quantize", INT4.replace("32", '32, "scale_bits": 6')],
    "table4 with sub-scales": ["--quantize", TABLE],
    "int5 with sub-scales": ["--quantize", FIVE_BITS],
}


def llama(width: int, ffn: int, layers: int, heads: int, kv_heads: int, vocab: int) -> Figures:
    return {
        "hidden_size": width,
        "intermediate_size": ffn,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocab,
        "max_position_embeddings": 8192,
    }


TIED = {"tie_word_embeddings": True}
SHAPES = {
    "135m": {**llama(576, 1536, 30, 9, 3, 49152), **TIED},  # SmolLM2
    "1b": {**llama(2048, 8192, 16, 32, 8, 128256), **TIED},  # Llama 3.2
    "8b": llama(4096, 14336, 32, 32, 8, 128256),  # Llama 3
    "layer-of-8b": {**llama(4096, 14336, 1, 32, 8, 1024), "max_position_embeddings": 520},
    "4-layers-of-8b": llama(4096, 14336, 4, 32, 8, 1024),
    # A quarter of the layers of Qwen3-30B-A3B.
    "experts": {
        **llama(2048, 6144, 12, 32, 4, 151936),
        **{"model_type": "qwen3_moe", "head_dim": 128, "moe_intermediate_size": 768},
        **{"num_experts": 128, "num_experts_per_tok": 8},
    },
    "wide-heads": {**llama(64, 96, 1, 4, 1, 64), "head_dim": 512, "max_position_embeddings": 300},
    # Enough positions for a whole step and three spans of attention.
    "long": {**llama(64, 96, 1, 2, 1, 64), "max_position_embeddings": 520},
}
# What a rehearsal takes for any of them, since the double is slow.
TINY = {**llama(32, 32, 1, 2, 1, 32), "max_position_embeddings": 40}
# Checks that run side by side may need the same checkpoint.
MAKING: dict[Path, threading.Lock] = defaultdict(threading.Lock)


def checkpoint(machine: Machine, name: str) -> Path:
    """A fixture, or random weights in one of the shapes."""
    if name in DECODERS + OTHERS:
        return ROOT / "fixtures" / (name if name in OTHERS else f"models/{name}")
    is_tiny = machine.options.rehearse and (name != "long" or machine.options.brief)
    folder = machine.work / ("tiny" if is_tiny else name)
    with MAKING[folder]:
        if not folder.exists():
            keys = [f"{k}={json.dumps(v)}" for k, v in (TINY if is_tiny else SHAPES[name]).items()]
            aside = folder.with_suffix(".partial")
            machine.run(sys.executable, ROOT / "random_llama.py", aside, *keys)
            aside.rename(folder)
    return folder


def exported(machine: Machine, shape: str, recipe: str, device: str, tuning: str = "") -> Path:
    """It is kept for later checks and parts."""
    source = checkpoint(machine, shape)
    path = machine.work / f"{source.name}-{recipe}-{device}-{tuning}.so"
    if not path.exists():
        flags = [*FORMATS[recipe], *device_flags(machine, device)]
        machine.run(INGOT, "export", source, *flags, "-o", path, INGOT_GPU_TUNING=tuning)
    return path


def device_flags(machine: Machine, device: str) -> list[str]:
    if device == "cpu":
        return ["--target", "native"]
    return ["--device", "cuda", "--target", machine.target]


if __name__ == "__main__":
    print(*FIXTURES)
