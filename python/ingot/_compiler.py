"""Export and diff. They run the program `ingot`, which keeps LLVM out of this process."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from ingot import _reference
from ingot._checkpoint import flags_for
from ingot._library import IngotError
from ingot._model import Model, StrPath, checked_ids

Recipe = str | os.PathLike[str] | Mapping[str, Any]

MISMATCH = 1
DTYPES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def program() -> Path:
    """The one that was installed with this package, wherever PATH leads."""
    files = importlib.metadata.files("ingot") or []
    return next(Path(file.locate()) for file in files if file.name == "ingot")


def spelled(**options: object) -> list[str]:
    words = []
    for name, value in options.items():
        if value is not None:
            text = json.dumps(dict(value)) if isinstance(value, Mapping) else value
            words += [
                f"--{name.replace('_', '-')}",
                os.fspath(text) if isinstance(text, os.PathLike) else str(text),
            ]
    return words


def run(words: list[str], quiet: bool) -> str:
    """Returns the output. Notices and progress go to sys.stderr as they come."""
    message = ""
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [program(), *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                if message or line.startswith("ingot: "):
                    message += line
                elif not quiet:
                    sys.stderr.write(line)
            status = process.wait()
        except BaseException:
            # Unlike a kill, this lets it remove its partial files.
            process.terminate()
            process.wait()
            raise
        output.seek(0)
        text = output.read().decode(errors="replace")
    if status != 0 and not (status == MISMATCH and text):
        raise IngotError(
            message.removeprefix("ingot: ").strip() or f"ingot ended with status {status}"
        )
    return text


def export(
    model_or_path: Any,
    out: StrPath,
    dtype: object = None,
    quantize: Recipe | None = None,
    *,
    tokenizer: Any = None,
    adapter: StrPath | None = None,
    draft: StrPath | None = None,
    assistant: StrPath | None = None,
    own_drafter: bool = True,
    max_seq_length: int | None = None,
    device: str | None = None,
    target: str | Sequence[str] | None = None,
    quiet: bool = False,
) -> Path:
    """Compiles a model into the file `out`, as `ingot export` does, and returns that path.

    The model is a path, a name on the hub, or a transformers or PEFT model in memory. The tokenizer
    is a path or one of transformers. `dtype` may also be PyTorch's.
    """
    name = None if dtype is None else str(dtype).removeprefix("torch.")
    flags = spelled(
        output_dso_path=out,
        dtype=name and DTYPES.get(name, name),
        quantize=quantize,
        adapter=adapter,
        draft=draft,
        assistant=assistant,
        max_seq_length=max_seq_length,
        device=device,
        target=target if target is None or isinstance(target, str) else ",".join(target),
    )
    if not own_drafter:
        flags.append("--no-own-drafter")
    with flags_for(model_or_path, tokenizer, Path(out), quiet) as model:
        run(["export", *flags, *model], quiet)
    return Path(out)


def diff(
    model_or_path: Any,
    dso_path: StrPath,
    *,
    prompt: str | None = None,
    tokens: ArrayLike | None = None,
    against: Literal["transformers"] | None = None,
    max_kl: float | None = None,
    tokenizer: Any = None,
    adapter: StrPath | None = None,
    assistant: StrPath | None = None,
    variant: str | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Checks an export against its model, and returns the report of `ingot diff --json`.

    A mismatch raises nothing: "passed" is then False. With `against="transformers"`, the logits of
    the installed transformers must agree too, which checks Ingot's reading of the checkpoint.
    """
    if against not in (None, "transformers"):
        raise ValueError(f'against is {against!r}, and can only be "transformers"')
    with ExitStack() as stack:
        logits = None
        if against:
            reference = _reference.load(model_or_path, adapter)
            if tokens is None:
                tokens, prompt = _reference.choose_ids(reference, Model(dso_path), prompt), None
            # They may take gigabytes, and the folder for temporary files may be in memory.
            beside = tempfile.TemporaryDirectory(prefix=".ingot-", dir=Path(dso_path).parent)
            logits = Path(stack.enter_context(beside), "logits.npy")
            _reference.save_logits(reference, list(map(int, checked_ids(tokens))), logits)
            del reference
        ids = stack.enter_context(tempfile.NamedTemporaryFile("w"))
        model = stack.enter_context(flags_for(model_or_path, tokenizer, Path(dso_path), quiet))
        if tokens is not None:
            print(*checked_ids(tokens), file=ids, flush=True)
        flags = spelled(
            dso_path=dso_path,
            prompt=prompt,
            tokens=None if tokens is None else ids.name,
            reference_logits=logits,
            max_kl=max_kl,
            adapter=adapter,
            assistant=assistant,
            variant=variant,
        )
        return dict(json.loads(run(["diff", "--json", *flags, *model], quiet)))
