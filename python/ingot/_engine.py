"""One engine, shared by all the requests of a model, whatever their threads.

A Ctrl-C can come between any two statements here, and must cost no other request an event. So each
change is either one call, or can be repeated without harm.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ingot import _library as c

T = TypeVar("T")

# Python sees a Ctrl-C only between steps, so they should be short.
BATCH_ROWS = 128
# Of one call, the texts that wait in the engine. They fill several steps.
MOST_WAITING = 256


class Engine:
    def __init__(self, model: c.Handle, threads: int, is_encoder: bool) -> None:
        options = c.EngineOptions(threads=threads, batch_rows=0 if is_encoder else BATCH_ROWS)
        self.handle = c.Handle("engine_destroy", "engine_create", model, byref(options))
        self.lock = threading.RLock()
        self.readers: dict[int, Callable[[c.Event], None]] = {}
        # The library writes an event here, where it stays until its reader has had it.
        self.event = c.Event()
        # To cancel before the next step. The collector may close a generator within any other
        # call, and cancelling at once would end the life of that call's event.
        self.closed: deque[int] = deque()

    def run(
        self,
        prompt: NDArray[np.int32] | c.Handle,
        options: c.RequestOptions,
        read: Callable[[c.Event], T],
    ) -> Generator[T, None, None]:
        """Yields what `read` makes of each event, whose pointers last only for that call.

        After a Ctrl-C, `read` may be given an event a second time.
        """
        results: deque[tuple[tuple[int, int], Any]] = deque()

        def deliver(event: c.Event) -> None:
            failed = event.finish_reason == c.FINISH_ERROR
            result = c.IngotError(event.message.decode(errors="replace")) if failed else read(event)
            results.append(((event.kind, event.position), result))

        request = c_uint64()
        try:
            with self.lock:
                self.pass_on()
                if isinstance(prompt, c.Handle):
                    c.call(
                        "engine_submit_input", self.handle, prompt, byref(options), byref(request)
                    )
                else:
                    ids = c_void_p(prompt.ctypes.data), c_size_t(len(prompt))
                    c.call("engine_submit", self.handle, *ids, byref(options), byref(request))
                self.readers[request.value] = deliver
            latest = (c.EVENT_NONE, 0)
            while latest[0] != c.EVENT_FINISHED:
                while not results:
                    self.advance(results)
                which, result = results.popleft()
                if isinstance(result, c.IngotError):
                    raise result
                if which != latest:
                    latest = which
                    yield result
        finally:
            self.closed.append(request.value)
            self.readers.pop(request.value, None)

    def pool(
        self, inputs: Sequence[c.Handle], flags: int, rows: NDArray[np.float32]
    ) -> Generator[int, None, None]:
        """Fills a row for each input, and yields after each how many are done."""
        options, request = c.RequestOptions(flags=flags), c_uint64()
        waiting: dict[int, int] = {}
        ended: deque[tuple[int, bytes | None]] = deque()

        def deliver(event: c.Event) -> None:
            failed = event.finish_reason == c.FINISH_ERROR
            if not failed and (row := waiting.get(event.request)) is not None:
                rows[row] = np.ctypeslib.as_array(event.scores or event.hidden, rows.shape[1:])
            ended.append((event.request, event.message if failed else None))

        done = 0
        try:
            while done < len(inputs):
                with self.lock:
                    self.pass_on()
                    for row in range(done + len(waiting), min(done + MOST_WAITING, len(inputs))):
                        asked = inputs[row], byref(options), byref(request)
                        c.call("engine_submit_input", self.handle, *asked)
                        waiting[request.value] = row
                        self.readers[request.value] = deliver
                while not ended:
                    self.advance(ended)
                number, failure = ended.popleft()
                if failure is not None:
                    raise c.IngotError(failure.decode(errors="replace"))
                self.readers.pop(number, None)
                if waiting.pop(number, None) is not None:
                    done += 1
                    yield done
        finally:
            for number in (*waiting, request.value):
                self.closed.append(number)
                self.readers.pop(number, None)

    def advance(self, results: deque[Any]) -> None:
        """Passes on one event, or else steps, unless another thread has brought the results."""
        with self.lock:
            if results or self.pass_on():
                return
            c.call("engine_next_event", self.handle, byref(self.event))
            if self.pass_on():
                return
            while self.closed:
                c.call("engine_cancel", self.handle, c_uint64(self.closed[0]))
                self.closed.popleft()
            c.call("engine_step", self.handle)

    def pass_on(self) -> bool:
        """Gives the held event to its reader, if there is such an event."""
        if self.event.kind == c.EVENT_NONE:
            return False
        if reader := self.readers.get(self.event.request):
            reader(self.event)
        self.event.kind = c.EVENT_NONE
        return True
