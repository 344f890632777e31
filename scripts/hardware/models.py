"""The models of the check. As a program, it lists the fixtures that must travel with it."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from machine import INGOT, ROOT, Figures, Machine

# Each family that CUDA runs, and two kinds of checkpoint that come quantized.
FIXTURES = [
    *("llama", "bigcode", "gemma2", "gemma3", "gemma4", "gpt-oss", "gpt2", "granite", "granitemoe"),
    *("mistral", "mixtral", "olmo2", "olmo3", "olmoe", "phi3", "qwen2", "qwen3", "qwen3-moe"),
    *("smollm3", "gptq-v2", "gguf-large-blocks"),
]

INT4 = '{"embedding": {"bitwidth": 8, "groupsize": 0}, "linear:int4": {"groupsize": 32}}'
RECIPES = {"int4": ["--quantize", INT4], "bf16": ["--dtype", "bf16"]}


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
    # Enough positions for a whole step and three spans of attention.
    "long": {**llama(64, 96, 1, 2, 1, 64), "max_position_embeddings": 520},
}
# What a rehearsal takes for any of them, since the double is slow.
TINY = {**llama(32, 32, 1, 2, 1, 32), "max_position_embeddings": 40}


def checkpoint(machine: Machine, name: str) -> Path:
    """A fixture, or random weights in one of the shapes."""
    if name in FIXTURES:
        return ROOT / "models" / name
    is_tiny = machine.options.rehearse and (name != "long" or machine.options.brief)
    folder = machine.work / ("tiny" if is_tiny else name)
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
        flags = [*RECIPES[recipe], *device_flags(machine, device)]
        machine.run(INGOT, "export", source, *flags, "-o", path, INGOT_GPU_TUNING=tuning)
    return path


def device_flags(machine: Machine, device: str) -> list[str]:
    if device == "cpu":
        return ["--target", "native"]
    return ["--device", "cuda", *(["--target", "ptx"] if machine.options.rehearse else [])]


if __name__ == "__main__":
    print(*FIXTURES)
