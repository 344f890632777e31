"""Usage: batch.py LIBINGOT MODEL.so

Passes if requests of several lengths get the same logits, bit for bit, together as alone.
"""

import ctypes as c
import random
import sys

VOCABULARY = 100
IGNORE_STOP, TOKEN_LOGITS = 1, 4
NONE, TOKEN, FINISHED = 0, 1, 3


def struct(**fields):
    """A struct of ingot.h, as far as these fields; the library takes the rest as zero."""
    kind = type("Struct", (c.Structure,), {"_fields_": [("size", c.c_uint32), *fields.items()]})
    return lambda **values: kind(size=c.sizeof(kind), **values)


u32, u64 = c.c_uint32, c.c_uint64
EngineOptions = struct(threads=u32, kv_cache_bytes=u64, batch_rows=u32, profile=u32)
RequestOptions = struct(flags=u32, seed=u64, max_new_tokens=u32, speculate=u32)
Event = struct(kind=u32, request=u64, token=c.c_int32, position=u32, logits=c.c_void_p)

library = c.CDLL(sys.argv[1])
library.ingot_last_error.restype = c.c_char_p


def call(name, *arguments):
    assert getattr(library, name)(*arguments) == 0, library.ingot_last_error()


def run(model, prompts, batch_rows):
    engine, logits = c.c_void_p(), {}
    options = EngineOptions(threads=3, kv_cache_bytes=1 << 26, batch_rows=batch_rows)
    call("ingot_engine_create", model, c.byref(options), c.byref(engine))
    for prompt in prompts:
        request, ids = u64(), (c.c_int32 * len(prompt))(*prompt)
        options = RequestOptions(flags=IGNORE_STOP | TOKEN_LOGITS, max_new_tokens=40)
        count = c.c_size_t(len(prompt))
        call("ingot_engine_submit", engine, ids, count, c.byref(options), c.byref(request))
        logits[request.value] = []
    finished, event, most_in_a_step, in_this_step = 0, Event(), 0, 0
    while finished < len(prompts):
        call("ingot_engine_next_event", engine, c.byref(event))
        if event.kind == NONE:
            call("ingot_engine_step", engine)
            in_this_step = 0
        elif event.kind == TOKEN:
            logits[event.request].append(c.string_at(event.logits, 4 * VOCABULARY))
            in_this_step += 1
            most_in_a_step = max(most_in_a_step, in_this_step)
        finished += event.kind == FINISHED
    library.ingot_engine_destroy(engine)
    assert most_in_a_step >= min(len(prompts), 2), "the requests never shared a step"
    return list(logits.values())


model = c.c_void_p()
call("ingot_model_open", sys.argv[2].encode(), None, c.byref(model))
generator = random.Random(0)
lengths = [1, 300, 5, 250, 33, *range(2, 17)]
prompts = [[generator.randrange(VOCABULARY) for _ in range(length)] for length in lengths]
alone = [run(model, [prompt], 512)[0] for prompt in prompts]
assert all(len(rows) == 40 for rows in alone)
for count, batch_rows in [(4, 512), (4, 13), (20, 512), (20, 37)]:
    assert run(model, prompts[:count], batch_rows) == alone[:count], (count, batch_rows)
