"""Texts to embed, classify or rank, on their way to the engine."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from ctypes import byref
from typing import TypedDict

from ingot import _library as c

Pair = tuple[str, str | None]


class TextOptions(TypedDict, total=False):
    # One of the checkpoint's prompts, such as "query", to put first.
    prompt_name: str | None
    # Whether to cut a text that is too long. By default the checkpoint decides.
    truncate: bool | None
    # Called with the texts done and with all. By default, a long job shows a line on stderr.
    progress: Callable[[int, int], None] | None


def tokenize(model: c.Handle, texts: Sequence[Pair], given: TextOptions) -> list[c.Handle]:
    """All come before any runs, so that a long job is not refused at its end."""
    if unknown := given.keys() - TextOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    name, truncate = given.get("prompt_name"), given.get("truncate")
    options = c.TextOptions(prompt_name=None if name is None else name.encode())
    if truncate is not None:
        options.flags = c.TEXT_TRUNCATE if truncate else c.TEXT_NO_TRUNCATE
    inputs: list[c.Handle] = []
    for pair in texts:
        if not isinstance(pair[0], str) or not isinstance(pair[1], str | None):
            raise TypeError(f"text {len(inputs)} is not a string")
        strings = [None if text is None else byref(c.String(*c.with_size(text))) for text in pair]
        try:
            asked = model, *strings, byref(options)
            inputs.append(c.Handle("tokens_destroy", "tokenize_input", *asked))
        except c.IngotError as error:
            raise c.IngotError(
                f"text {len(inputs)}: {error}" if len(texts) > 1 else error
            ) from None
    cut = [index for index, each in enumerate(inputs) if c.library.ingot_tokens_cut(each)]
    if cut and not truncate:
        warnings.warn(
            f"cut {len(cut)} of {len(inputs)} texts to the model's length; "
            f"the first is text {cut[0]}",
            RuntimeWarning,
            stacklevel=4,
        )
    return inputs


def progress_on_stderr() -> Callable[[int, int], None]:
    shown = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > 5:
            shown = time.monotonic()
            print(f"ingot: {done} of {total} texts", file=sys.stderr)

    return show
