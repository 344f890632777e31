"""Saves a model that is held in memory, for the compiler. It imports neither PyTorch nor PEFT."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingot._library import IngotError

# What PEFT's wrappers add to the names of the base model's own tensors, and to those of theirs.
WRAPPERS = (".base_layer", ".original_module", ".token_adapter")
ADAPTER_PARTS = (".lora_", ".modules_to_save.", ".trainable_tokens_")


def save_peft(model: Any, folder: Path) -> list[str]:
    """Saves the base and the adapter apart, which leaves the model as it is. Returns the flags."""
    status = model.get_model_status()
    active, merged = status.active_adapters, status.merged_adapters
    is_merged = status.enabled is True and merged == active
    if not is_merged and (merged or "irregular" in (status.enabled, active) or len(active) != 1):
        raise IngotError(
            "a PEFT model needs one active adapter, or else all of them merged; "
            "export the result of merge_and_unload()"
        )
    base = model.get_base_model()
    weights = {}
    for name, tensor in base.state_dict().items():
        if not any(part in name for part in ADAPTER_PARTS):
            for wrapper in WRAPPERS:
                name = name.replace(wrapper, "")
            weights[name] = tensor
    if is_merged and any(".modules_to_save." in name for name in base.state_dict()):
        raise IngotError("merging leaves out modules_to_save; call unmerge_adapter() first")
    base.save_pretrained(folder, state_dict=weights)
    if is_merged or not status.enabled:
        return []
    adapter = folder / "adapter"
    model.save_pretrained(adapter, selected_adapters=active)
    return [f"--adapter={adapter if active == ['default'] else adapter / active[0]}"]


def own_tokenizer(model: Any) -> Any:
    """That of the checkpoint which the model was loaded from, if this machine has it."""
    transformers, name = sys.modules.get("transformers"), getattr(model, "name_or_path", "")
    if not transformers or not name:
        return None
    try:
        path = transformers.utils.cached_file(name, "tokenizer_config.json", local_files_only=True)
        if not path:
            return None
        folder = Path(path).parent
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError):
        return None
    before, now = config.get_text_config().vocab_size, model.config.get_text_config().vocab_size
    if before != now:
        raise IngotError(
            f"the model has {now} tokens, but had {before} in {name}, so the tokenizer there is "
            "not its own; give that as tokenizer="
        )
    return tokenizer


@contextmanager
def flags_for(model: Any, tokenizer: Any, beside: Path, quiet: bool) -> Iterator[list[str]]:
    """The last words of a command, which name the model.

    What must be saved lies `beside` the export, as the folder for temporary files may be in memory.
    """
    is_named = isinstance(model, str | os.PathLike)
    if not is_named and not hasattr(model, "save_pretrained"):
        raise TypeError(
            f"expected a path, a name or a transformers model, not {type(model).__name__}"
        )
    flags = []
    if isinstance(tokenizer, str | os.PathLike):
        flags.append(f"--tokenizer-path={os.fspath(tokenizer)}")
        tokenizer = None
    elif tokenizer is None and not is_named:
        tokenizer = own_tokenizer(model)
        # Tokens can be added within a padded embedding, which leaves no trace in the model.
        if tokenizer is not None and not quiet:
            print(
                f"note: taking the tokenizer of {model.name_or_path}; "
                "if you have changed it, give yours as tokenizer=",
                file=sys.stderr,
            )
    if is_named and tokenizer is None:
        yield [*flags, "--", os.fspath(model)]
        return

    place = beside.parent if os.access(beside.parent, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".ingot-", dir=place) as scratch:
        folder = Path(scratch).resolve()
        if tokenizer is not None:
            tokenizer.save_pretrained(folder)
        if is_named:
            flags.append(f"--tokenizer-path={folder}")
        elif hasattr(model, "get_base_model"):
            flags += save_peft(model, folder)
        elif getattr(model, "peft_config", None):
            raise IngotError("the model has an adapter within it; give it as a peft.PeftModel")
        else:
            model.save_pretrained(folder)
        yield [*flags, "--", os.fspath(model if is_named else folder)]
