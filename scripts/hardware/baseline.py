"""Usage: baseline.py CONFIG bf16|int4

Prints as JSON the GPU's copy bandwidth, and for a Llama's config.json the speed of a plain PyTorch
decode step with random weights, replayed as a CUDA graph. Its logits are copied to the host, as
Ingot's are.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

# As `ingot-run -m bench` decodes by default.
POSITIONS = 64
GROUP_SIZE = 32
Linear = Callable[[torch.Tensor], torch.Tensor]


def int4_linear(outputs: int, inputs: int) -> Linear:
    """PyTorch's own kernel for decoding, which gpt-fast and torchao use."""
    pairs = torch.randint(256, (outputs, inputs // 2), dtype=torch.uint8, device="cuda")
    packed = torch.ops.aten._convert_weight_to_int4pack(pairs, 8)
    shape = (inputs // GROUP_SIZE, outputs, 2)
    scales_and_zeros = torch.empty(shape, dtype=torch.bfloat16, device="cuda").normal_(0, 0.004)
    return lambda x: torch.ops.aten._weight_int4pack_mm(x, packed, GROUP_SIZE, scales_and_zeros)


class Decoder:
    def __init__(self, config: dict[str, Any], device: str, is_int4: bool) -> None:
        def weights(*shape: int) -> torch.Tensor:
            return torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(0, 0.02)

        def linear(outputs: int, inputs: int) -> Linear:
            if is_int4:
                return int4_linear(outputs, inputs)
            return partial(functional.linear, weight=weights(outputs, inputs))

        dim, ffn = config["hidden_size"], config["intermediate_size"]
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        size = dim // self.heads
        self.embedding = weights(config["vocab_size"], dim)
        self.head = linear(config["vocab_size"], dim)
        self.norm_weight = weights(dim) + 1
        self.layers = [
            (
                linear(dim + 2 * self.kv_heads * size, dim),
                linear(dim, dim),
                linear(2 * ffn, dim),
                linear(dim, ffn),
                weights(2, self.kv_heads, POSITIONS, size),
            )
            for _ in range(config["num_hidden_layers"])
        ]
        self.frequencies = config["rope_theta"] ** -(torch.arange(0, size, 2, device=device) / size)
        self.slots = torch.arange(POSITIONS, device=device)
        self.token = torch.zeros(1, dtype=torch.long, device=device)
        self.position = torch.zeros(1, dtype=torch.long, device=device)

    def norm(self, x: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.norm_weight, 1e-5)

    def step(self) -> torch.Tensor:
        x = self.embedding[self.token]
        angles = self.position * self.frequencies
        cosine, sine = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        visible = (self.slots <= self.position)[None]
        for qkv, output, gate_up, down, cache in self.layers:
            heads = qkv(self.norm(x)).view(self.heads + 2 * self.kv_heads, -1)
            first, second = heads[: -self.kv_heads].chunk(2, -1)
            turned = torch.cat([first * cosine - second * sine, second * cosine + first * sine], -1)
            cache[0].index_copy_(1, self.position, turned[self.heads :, None])
            cache[1].index_copy_(1, self.position, heads[-self.kv_heads :, None])
            # The queries of one KV head stand in for rows, which all see the same positions.
            queries = turned[: self.heads].view(1, self.kv_heads, -1, turned.shape[-1])
            mixed = functional.scaled_dot_product_attention(queries, cache[:1], cache[1:], visible)
            x = x + output(mixed.reshape(1, -1))
            gate, up = gate_up(self.norm(x)).chunk(2, -1)
            x = x + down(functional.silu(gate) * up)
        self.position.add_(1).remainder_(POSITIONS)
        return self.head(self.norm(x))


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(2 * POSITIONS):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def copy_bandwidth() -> float:
    source = torch.zeros(1 << 30, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return float(2 * source.numel() / median_seconds(lambda: target.copy_(source)))


def decode_speed(config: dict[str, Any], is_int4: bool) -> float:
    decoder = Decoder(config, "cuda", is_int4)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        median_seconds(decoder.step)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        logits = decoder.step()

    def token() -> None:
        graph.replay()
        logits.cpu()

    return 1 / median_seconds(token)


if __name__ == "__main__":
    speed = decode_speed(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2] == "int4")
    print(json.dumps({"decode_tokens_per_s": speed, "copy_gb_s": copy_bandwidth() / 1e9}))
