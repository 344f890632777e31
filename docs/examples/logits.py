"""Usage: logits.py model.so OUTPUT.npy ID...

Logits as a NumPy array, through ctypes. The dynamic loader must be able to find libingot.so.0.
"""

import os
import sys
from contextlib import ExitStack
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_float, c_size_t, c_void_p, sizeof
from ctypes import c_int32 as i32
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64

import numpy as np
from numpy.typing import NDArray

ingot = CDLL("libingot.so.0")
ingot.ingot_last_error.restype = c_char_p
REQUEST_SCORE = 2
EVENT_NONE, EVENT_LOGITS, EVENT_FINISHED = 0, 2, 3
FINISH_ERROR = 4


# A struct starts with its size, so it may end after the last field that is needed.
class ModelInfo(Structure):
    _fields_ = (("size", u32), ("vocab_size", u32))


class RequestOptions(Structure):
    _fields_ = (("size", u32), ("flags", u32))


class Event(Structure):
    _fields_ = (
        *(("size", u32), ("kind", u32), ("request", u64), ("token", i32), ("position", u32)),
        *(("logits", POINTER(c_float)), ("message", c_char_p), ("finish_reason", u32)),
    )


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(ingot.ingot_last_error().decode(errors="replace"))


def logits(path: str, ids: list[int]) -> NDArray[np.float32]:
    """Row i predicts the token after ids[i]."""
    model, engine = c_void_p(), c_void_p()
    info, event = ModelInfo(sizeof(ModelInfo)), Event(sizeof(Event))
    options = RequestOptions(sizeof(RequestOptions), REQUEST_SCORE)
    with ExitStack() as cleanup:
        check(ingot.ingot_model_open(os.fsencode(path), None, byref(model)))
        cleanup.callback(ingot.ingot_model_close, model)
        check(ingot.ingot_model_info(model, byref(info)))
        check(ingot.ingot_engine_create(model, None, byref(engine)))
        cleanup.callback(ingot.ingot_engine_destroy, engine)

        prompt, count = (i32 * len(ids))(*ids), c_size_t(len(ids))
        check(ingot.ingot_engine_submit(engine, prompt, count, byref(options), byref(u64())))
        rows = np.empty((len(ids), info.vocab_size), np.float32)
        while event.kind != EVENT_FINISHED:
            check(ingot.ingot_engine_next_event(engine, byref(event)))
            if event.kind == EVENT_NONE:
                check(ingot.ingot_engine_step(engine))
            elif event.kind == EVENT_LOGITS:
                rows[event.position] = np.ctypeslib.as_array(event.logits, (info.vocab_size,))
        if event.finish_reason == FINISH_ERROR:
            raise RuntimeError(event.message.decode(errors="replace"))
        return rows


if __name__ == "__main__":
    np.save(sys.argv[2], logits(sys.argv[1], [int(word) for word in sys.argv[3:]]))
