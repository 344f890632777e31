from __future__ import annotations

import json
import os
import secrets
import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from ctypes import byref, c_char_p
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot import _library as c
from ingot import _texts
from ingot._engine import Engine
from ingot._images import Image, with_images
from ingot._reply import Reply

if TYPE_CHECKING:
    from typing import Unpack  # Python 3.10 lacks it.

StrPath = str | os.PathLike[str]
Json = Mapping[str, Any]


class Sampling(TypedDict, total=False):
    """As the flags of ingot-run. What the model recommends comes before the runner's defaults."""

    max_new_tokens: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repeat_penalty: float
    presence_penalty: float
    frequency_penalty: float
    seed: int


def checked_ids(ids: ArrayLike) -> NDArray[np.int32]:
    given = np.asarray(ids)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError(f"ids must be one sequence of integers, not {given.dtype} {given.shape}")
    narrow = given.astype(np.int32, order="C")
    if (narrow != given).any():
        raise c.IngotError(f"the id {given[narrow != given][0]} is outside any vocabulary")
    return narrow


def encoded_path(path: StrPath) -> bytes:
    if b"\0" in (encoded := os.fsencode(path)):
        raise ValueError("a path cannot hold a null character")
    return encoded


def as_json(value: object) -> bytes | None:
    return None if value is None else json.dumps(value).encode()


class Model:
    """An export, ready to run. Any number of threads may use it; their requests share steps."""

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int = 0,
        variant: str | None = None,
        tokenizer: StrPath | None = None,
    ) -> None:
        if not 0 <= threads < 2**32:
            raise ValueError(f"threads is {threads}")
        options = c.ModelOptions(
            variant=variant.encode() if variant else None,
            tokenizer_path=encoded_path(tokenizer) if tokenizer else None,
        )
        self._handle = c.Handle("model_close", "model_open", encoded_path(path), byref(options))
        info = c.ModelInfo()
        c.call("model_info", self._handle, byref(info))
        self._engine = Engine(self._handle, threads, bool(info.takes_whole_texts))
        self._generates = bool(info.generates)
        self.labels: list[str] = [self._label(index) for index in range(info.label_count)]
        self.vocab_size: int = info.vocab_size
        self.context_length: int = info.context_length
        self.hidden_size: int = info.hidden_size
        self.takes_images = bool(info.takes_images)
        self.variant: str = info.variant.decode()
        if info.notice:
            warnings.warn(info.notice.decode(errors="replace"), RuntimeWarning, stacklevel=3)

    def _label(self, index: int) -> str:
        label = c_char_p()
        c.call("model_label", self._handle, index, byref(label))
        return (label.value or b"").decode(errors="replace")

    def tokenize(self, text: str) -> list[int]:
        """The ids that `generate` would feed, or `embed` if the model writes no text."""
        if not self._generates:
            return c.ids_of(_texts.tokenize(self._handle, [(text, None)], {})[0])
        return c.tokens_from("tokenize", self._handle, *c.with_size(text), c.TOKENIZE_AS_PROMPT)

    def logits(self, ids: ArrayLike) -> NDArray[np.float32]:
        """[tokens, vocab]; row i predicts the token after ids[i]."""
        prompt = checked_ids(ids)
        # The library refuses a longer prompt.
        rows = np.empty((min(len(prompt), self.context_length), self.vocab_size), np.float32)

        def copy(event: c.Event) -> None:
            if event.kind == c.EVENT_LOGITS:
                rows[event.position] = np.ctypeslib.as_array(event.logits, (self.vocab_size,))

        with closing(
            self._engine.run(prompt, c.RequestOptions(flags=c.REQUEST_SCORE), copy)
        ) as run:
            for _ in run:
                pass
        return rows

    def embed(
        self, texts: str | Sequence[str], **options: Unpack[_texts.TextOptions]
    ) -> NDArray[np.float32]:
        """[hidden] for one text, and [texts, hidden] for a list."""
        singles = [(text, None) for text in ([texts] if isinstance(texts, str) else texts)]
        rows = self._pool(singles, c.REQUEST_EMBED, self.hidden_size, options)
        return rows.reshape(-1) if isinstance(texts, str) else rows

    def classify(
        self,
        texts: str | Sequence[str | tuple[str, str]],
        *,
        raw_scores: bool = False,
        **options: Unpack[_texts.TextOptions],
    ) -> NDArray[np.float32]:
        """Probabilities of `labels`: [labels] for one text, and [texts, labels] for a list."""
        pairs: list[_texts.Pair] = []
        for each in [texts] if isinstance(texts, str) else texts:
            first, second = (each, None) if isinstance(each, str) else each
            pairs.append((first, second))
        flags = c.REQUEST_CLASSIFY | (c.REQUEST_RAW_SCORES if raw_scores else 0)
        rows = self._pool(pairs, flags, len(self.labels), options)
        return rows.reshape(-1) if isinstance(texts, str) else rows

    def rank(
        self,
        query: str,
        documents: Sequence[str],
        *,
        raw_scores: bool = False,
        **options: Unpack[_texts.TextOptions],
    ) -> NDArray[np.float32]:
        """How well each document answers the query, from 0 to 1, in the order of the documents."""
        if isinstance(documents, str):
            raise TypeError("documents must be a list of strings")
        flags = c.REQUEST_RANK | (c.REQUEST_RAW_SCORES if raw_scores else 0)
        return self._pool([(query, each) for each in documents], flags, 1, options).reshape(-1)

    def _pool(
        self, texts: Sequence[_texts.Pair], flags: int, width: int, options: _texts.TextOptions
    ) -> NDArray[np.float32]:
        inputs = _texts.tokenize(self._handle, texts, options)
        progress = options.get("progress", _texts.progress_on_stderr())
        rows = np.empty((len(inputs), width), np.float32)
        with closing(self._engine.pool(inputs, flags, rows)) as run:
            for done in run:
                if progress:
                    progress(done, len(inputs))
        return rows

    def generate(
        self,
        prompt: str | ArrayLike,
        *,
        stop: str | Sequence[str] = (),
        json_schema: Json | None = None,
        **sampling: Unpack[Sampling],
    ) -> Reply:
        """Continues a text, or ids."""
        ids = checked_ids(self.tokenize(prompt) if isinstance(prompt, str) else prompt)
        grammar = None
        if json_schema is not None:
            schema = c.with_size(json.dumps(json_schema))
            grammar = c.Handle("grammar_destroy", "grammar_from_schema", self._handle, *schema)
        source = c.ReplyOptions(prompt=ids.ctypes.data, prompt_count=len(ids))
        return self._reply(ids, source, grammar, stop, sampling)

    def chat(
        self,
        messages: str | Sequence[Json],
        *,
        images: Sequence[Image] = (),
        tools: Sequence[Json] | None = None,
        json_schema: Json | None = None,
        chat_template_kwargs: Json | None = None,
        reasoning_effort: str | None = None,
        stop: str | Sequence[str] = (),
        **sampling: Unpack[Sampling],
    ) -> Reply:
        """Replies to one turn of the user's, or to messages in OpenAI's form."""
        chat = c.Handle("chat_destroy", "chat_create", self._handle)
        options = c.ChatOptions(
            tools=as_json(tools),
            json_schema=as_json(json_schema),
            template_variables=as_json(chat_template_kwargs),
            reasoning_effort=reasoning_effort.encode() if reasoning_effort else None,
        )
        c.call("chat_configure", chat, byref(options))
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        c.call(
            "chat_add_json",
            chat,
            *c.with_size(json.dumps(with_images(turns, images), default=dict)),
        )
        prompt = c.Handle("tokens_destroy", "chat_render", chat)
        grammar = c.Handle("grammar_destroy", "grammar_from_chat", chat)
        return self._reply(prompt, c.ReplyOptions(chat=chat.pointer), grammar, stop, sampling)

    def _request_for(self, sampling: Sampling) -> c.RequestOptions:
        options = c.RequestOptions(seed=secrets.randbits(64), speculate=c.SPECULATE_AUTO)
        c.call("default_sampling", c.DEFAULTS_LLAMA2C, byref(options))
        c.call("model_sampling", self._handle, byref(options))
        for name, value in sampling.items():
            if name not in Sampling.__annotations__:
                raise TypeError(f"unexpected keyword argument {name!r}")
            setattr(options, name, value)
            # ctypes wraps an integer around, and to the library 0 new tokens means no limit.
            is_wrapped = isinstance(held := getattr(options, name), int) and held != value
            if is_wrapped or options.max_new_tokens == 0:
                raise ValueError(f"{name} cannot be {value}")
        return options

    def _reply(
        self,
        prompt: NDArray[np.int32] | c.Handle,
        source: c.ReplyOptions,
        grammar: c.Handle | None,
        stop: str | Sequence[str],
        sampling: Sampling,
    ) -> Reply:
        options = self._request_for(sampling)
        stops = [
            c.String(*c.with_size(each)) for each in ([stop] if isinstance(stop, str) else stop)
        ]
        source.stops, source.stop_count = (c.String * len(stops))(*stops), len(stops)
        parser = c.Handle("reply_destroy", "reply_create", self._handle, byref(source))

        def read(event: c.Event) -> int | str:
            if event.kind == c.EVENT_TOKEN:
                return int(event.token)
            return "stop" if event.finish_reason == c.FINISH_STOP else "length"

        def tokens() -> Generator[int | str, None, None]:
            options.grammar = grammar.pointer if grammar else None
            yield from self._engine.run(prompt, options, read)

        return Reply(parser, tokens())


def load(
    path: StrPath, *, threads: int = 0, variant: str | None = None, tokenizer: StrPath | None = None
) -> Model:
    """Opens an export. It holds machine code, so open only files that you would run as programs."""
    return Model(path, threads=threads, variant=variant, tokenizer=tokenizer)
