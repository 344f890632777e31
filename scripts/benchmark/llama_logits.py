"""Logits from llama.cpp's library. Its own llama-perplexity scores only half of what it runs."""

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, c_float, c_int8, c_int32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Defaults(ctypes.Structure):
    """Room for either struct of parameters. Their defaults take a window of 512 tokens."""

    _fields_ = (("unread", c_void_p * 64),)


class Batch(ctypes.Structure):
    _fields_ = (
        ("n_tokens", c_int32),
        ("token", POINTER(c_int32)),
        *((unused, c_void_p) for unused in ("embd", "pos", "n_seq_id", "seq_id")),
        ("logits", POINTER(c_int8)),
    )


def logits_of(
    library: Path, gguf: Path, windows: list[list[int]], threads: int
) -> Iterator[NDArray[np.float32]]:
    llama = ctypes.CDLL(str(library))

    def call(name: str, result: Any, *arguments: object) -> Any:
        function = llama[f"llama_{name}"]
        function.restype = result
        value = function(*arguments)
        if result is c_void_p and not value:
            raise SystemExit(f"llama_{name} failed for {gguf}")
        return c_void_p(value) if result is c_void_p else value

    silence = ctypes.CFUNCTYPE(None, c_int32, c_void_p, c_void_p)(lambda *_: None)
    call("log_set", None, silence, None)
    call("backend_init", None)
    model = call(
        "model_load_from_file", c_void_p, bytes(gguf), call("model_default_params", Defaults)
    )
    vocabulary = call("vocab_n_tokens", c_int32, call("model_get_vocab", c_void_p, model))
    context = call("init_from_model", c_void_p, model, call("context_default_params", Defaults))
    call("set_n_threads", None, context, threads, threads)
    for window in windows:
        count = len(window)
        call("memory_clear", None, call("get_memory", c_void_p, context), True)
        batch = Batch(count, (c_int32 * count)(*window), logits=(c_int8 * count)(*[1] * count))
        if call("decode", c_int32, context, batch) != 0:
            raise SystemExit(f"llama_decode failed for {gguf}")
        logits = call("get_logits", POINTER(c_float), context)
        yield np.ctypeslib.as_array(logits, (count, vocabulary)).copy()
    call("free", None, context)
    call("model_free", None, model)
