"""ingot.h for ctypes, which releases the GIL during every call."""

import weakref
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_float, c_size_t, c_void_p, sizeof
from ctypes import c_int32 as i32
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from pathlib import Path
from typing import Any

OUT_OF_MEMORY = 2
TOKENIZE_AS_PROMPT = 3
REQUEST_SCORE, REQUEST_EMBED = 2, 16
REQUEST_CLASSIFY, REQUEST_RANK, REQUEST_RAW_SCORES = 128, 256, 512
TEXT_TRUNCATE, TEXT_NO_TRUNCATE = 1, 2
SPECULATE_AUTO = 3
DEFAULTS_LLAMA2C = 0
EVENT_NONE, EVENT_TOKEN, EVENT_LOGITS, EVENT_FINISHED = range(4)
FINISH_STOP, FINISH_ERROR = 1, 4
PART_NONE, PART_TEXT, PART_REASONING, PART_CALL, PART_ARGUMENTS, PART_BROKEN_CALL = range(6)

library = CDLL(str(Path(__file__).with_name("libingot.so.0")))
library.ingot_last_error.restype = library.ingot_version.restype = c_char_p
library.ingot_tokens_data.restype = POINTER(i32)
library.ingot_tokens_count.restype = library.ingot_tokens_cut.restype = c_size_t


class IngotError(Exception):
    """A refusal or a failure, with Ingot's own message."""


class Sized(Structure):
    """A struct starts with its size, so each may end after the last field that is needed."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=sizeof(self), **fields)


def fields(**types: Any) -> list[tuple[str, Any]]:
    return [("size", u32), *types.items()]


class ModelOptions(Sized):
    _fields_ = fields(variant=c_char_p, tokenizer_path=c_char_p)


class ModelInfo(Sized):
    _fields_ = fields(
        vocab_size=u32,
        context_length=u32,
        max_batch_rows=u32,
        kv_block_positions=u32,
        has_tokenizer=u32,
        kv_block_bytes=u64,
        variant=c_char_p,
        assumed_chat_format=c_char_p,
        hidden_size=u32,
        has_draft=u32,
        state_bytes=u64,
        is_for_chat=u32,
        reserved=u32,
        notice=c_char_p,
        label_count=u32,
        generates=u32,
        takes_whole_texts=u32,
        is_for_embeddings=u32,
        identity=u64,
        takes_images=u32,
    )


class TextOptions(Sized):
    _fields_ = fields(flags=u32, prompt_name=c_char_p)


class EngineOptions(Sized):
    _fields_ = fields(threads=u32, kv_cache_bytes=u64, batch_rows=u32)


class RequestOptions(Sized):
    _fields_ = fields(
        flags=u32,
        seed=u64,
        max_new_tokens=u32,
        speculate=u32,
        temperature=c_float,
        top_k=u32,
        top_p=c_float,
        min_p=c_float,
        repeat_penalty=c_float,
        repeat_window=u32,
        presence_penalty=c_float,
        frequency_penalty=c_float,
        logit_biases=c_void_p,
        logit_bias_count=c_size_t,
        group=u64,
        grammar=c_void_p,
    )


class Event(Sized):
    _fields_ = fields(
        kind=u32,
        request=u64,
        token=i32,
        position=u32,
        logits=POINTER(c_float),
        message=c_char_p,
        finish_reason=u32,
        reused_tokens=u32,
        drafted_tokens=u32,
        accepted_tokens=u32,
        hidden=POINTER(c_float),
        scores=POINTER(c_float),
    )


class ChatOptions(Sized):
    _fields_ = fields(
        flags=u32,
        tools=c_char_p,
        required_tool=c_char_p,
        json_schema=c_char_p,
        template_variables=c_char_p,
        reasoning_effort=c_char_p,
    )


class String(Structure):
    _fields_ = (("data", c_char_p), ("size", c_size_t))


class ReplyOptions(Sized):
    _fields_ = fields(
        flags=u32,
        chat=c_void_p,
        prompt=c_void_p,
        prompt_count=c_size_t,
        stops=POINTER(String),
        stop_count=c_size_t,
    )


class ReplyPart(Sized):
    _fields_ = fields(kind=u32, text=c_void_p, text_size=c_size_t, call_id=c_char_p)


class ReplyInfo(Sized):
    _fields_ = fields(has_stopped=u32)


def version() -> str:
    return str(library.ingot_version().decode())


def call(name: str, *arguments: object) -> None:
    """Calls `ingot_NAME`, and raises its failure."""
    if status := getattr(library, f"ingot_{name}")(*arguments):
        message = library.ingot_last_error().decode(errors="replace")
        raise (MemoryError if status == OUT_OF_MEMORY else IngotError)(message)


def with_size(text: str) -> tuple[bytes, c_size_t]:
    data = text.encode()
    return data, c_size_t(len(data))


class Handle:
    """Owns the object that a function gives through its last argument."""

    def __init__(self, destroy: str, create: str, *arguments: object) -> None:
        self.pointer = c_void_p()
        # No property: ctypes would turn a Ctrl-C within one into an ArgumentError.
        self._as_parameter_ = self.pointer
        call(create, *arguments, byref(self.pointer))
        self.close = weakref.finalize(self, getattr(library, f"ingot_{destroy}"), self.pointer)
        # Another thread may still be using it while the interpreter exits.
        self.close.atexit = False


def tokens_from(function: str, *arguments: object) -> list[int]:
    return ids_of(Handle("tokens_destroy", function, *arguments))


def ids_of(tokens: Handle) -> list[int]:
    return list(library.ingot_tokens_data(tokens)[: library.ingot_tokens_count(tokens)])
