from collections.abc import Generator, Iterator
from ctypes import byref, string_at
from typing import Any

from ingot import _library as c


class Reply(Iterator[str]):
    """Yields the answer piece by piece. Its attributes hold what has come so far.

    The model works only while a reply is iterated. `read` takes the rest, and `close` drops it.
    """

    def __init__(self, parser: c.Handle, tokens: Generator[int | str, None, None]) -> None:
        self.text = ""
        self.reasoning = ""
        #: In OpenAI's form.
        self.tool_calls: list[dict[str, Any]] = []
        #: "stop", "length" or "tool_calls", once it has ended.
        self.finish_reason: str | None = None
        self._parser = parser
        self._tokens = tokens

    def __next__(self) -> str:
        try:
            while not (text := self._take_parts()):
                if self.finish_reason:
                    raise StopIteration
                self._push(next(self._tokens))
        except BaseException:
            self.close()
            raise
        return text

    def read(self) -> str:
        """Waits for the end, and returns the whole answer."""
        for _ in self:
            pass
        return self.text

    def close(self) -> None:
        self._tokens.close()

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the assistant's message, for the next call of `chat`."""
        extras = {"reasoning_content": self.reasoning, "tool_calls": self.tool_calls}
        return {"role": "assistant", "content": self.text} | {k: v for k, v in extras.items() if v}

    def _push(self, token: int | str) -> None:
        """After the last token comes the reason for the end."""
        info = c.ReplyInfo()
        if isinstance(token, int):
            c.call("reply_push", self._parser, token)
            c.call("reply_info", self._parser, byref(info))
            if not info.has_stopped:
                return
        c.call("reply_finish", self._parser)
        self.finish_reason = token if isinstance(token, str) else "stop"
        self.close()

    def _take_parts(self) -> str:
        part, text = c.ReplyPart(), ""
        while True:
            c.call("reply_next_part", self._parser, byref(part))
            if part.kind == c.PART_NONE:
                break
            more = string_at(part.text, part.text_size).decode()
            if part.kind == c.PART_TEXT:
                text += more
            elif part.kind == c.PART_REASONING:
                self.reasoning += more
            elif part.kind == c.PART_CALL:
                function = {"name": more, "arguments": ""}
                self.tool_calls.append(
                    {"id": part.call_id.decode(), "type": "function", "function": function}
                )
            elif part.kind == c.PART_ARGUMENTS:
                self.tool_calls[-1]["function"]["arguments"] += more
            elif part.kind == c.PART_BROKEN_CALL and self.finish_reason != "length":
                self.tool_calls.pop()
                text += more
        if self.tool_calls and self.finish_reason == "stop":
            self.finish_reason = "tool_calls"
        self.text += text
        return text
