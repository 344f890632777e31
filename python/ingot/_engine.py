"""One engine, shared by all the requests of a model, whatever their threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ingot import _library as c

T = TypeVar("T")

# Python sees a Ctrl-C only between steps, so they should be short.
BATCH_ROWS = 128


class Engine:
    def __init__(self, model: c.Handle, threads: int) -> None:
        options = c.EngineOptions(threads=threads, batch_rows=BATCH_ROWS)
        self.handle = c.Handle("engine_destroy", "engine_create", model, byref(options))
        # The collector may close a generator, and so cancel its request, within any other call.
        self.lock = threading.RLock()
        self.readers: dict[int, Callable[[c.Event], None]] = {}

    def run(
        self, prompt: NDArray[np.int32], options: c.RequestOptions, read: Callable[[c.Event], T]
    ) -> Generator[T, None, None]:
        """Yields what `read` makes of each event, whose pointers last only for that call."""
        results: deque[Any] = deque()
        finished = object()

        def deliver(event: c.Event) -> None:
            if event.finish_reason == c.FINISH_ERROR:
                results.append(c.IngotError(event.message.decode(errors="replace")))
            results.append(read(event))
            if event.kind == c.EVENT_FINISHED:
                results.append(finished)

        request = c_uint64()
        try:
            with self.lock:
                ids = c_void_p(prompt.ctypes.data), c_size_t(len(prompt))
                c.call("engine_submit", self.handle, *ids, byref(options), byref(request))
                self.readers[request.value] = deliver
            while True:
                while not results:
                    self.advance(results)
                if (result := results.popleft()) is finished:
                    return
                if isinstance(result, c.IngotError):
                    raise result
                yield result
        finally:
            with self.lock:
                self.readers.pop(request.value, None)
                c.call("engine_cancel", self.handle, request)

    def advance(self, results: deque[Any]) -> None:
        """Passes on one event, or else steps, unless another thread has brought the results."""
        with self.lock:
            if results:
                return
            event = c.Event()
            c.call("engine_next_event", self.handle, byref(event))
            if event.kind == c.EVENT_NONE:
                c.call("engine_step", self.handle)
            elif reader := self.readers.get(event.request):
                reader(event)
