"""The logits of the user's own transformers, for `diff`. Only this imports PyTorch, when called."""

import importlib
import os
import pydoc_data.topics
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from ingot._library import IngotError
from ingot._model import Model, StrPath

# More than one step of an export takes, so that its cache and its state carry over.
LEAST_TOKENS = 600
PAST_WINDOW = 64


def needed(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise IngotError(f'against="transformers" needs {name}: {error}') from error


def load(model: Any, adapter: StrPath | None) -> Any:
    """A model in memory is taken as it is. Another is loaded in fp32."""
    if isinstance(model, str | os.PathLike):
        torch, transformers = needed("torch"), needed("transformers")
        name = os.fspath(model)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        kind = (
            transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        )
        # Its other kernels leave out soft caps.
        model = kind.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", trust_remote_code=False
        )
        if adapter is not None:
            model = needed("peft").PeftModel.from_pretrained(model, os.fspath(adapter))
    elif adapter is not None:
        raise ValueError("for a model in memory, give the PEFT model in place of adapter=")
    return model


def choose_ids(model: Any, export: Model, prompt: str | None) -> list[int]:
    """Unless there is a prompt, a text that reaches past the model's window, or its indexer's."""
    if prompt is not None:
        return export.tokenize(prompt)
    config = model.config.get_text_config()
    window = max(getattr(config, key, None) or 0 for key in ("sliding_window", "indexer_budget"))
    # A window that spans the context never slides.
    reach = window + PAST_WINDOW if window < export.context_length else 0
    count = min(max(LEAST_TOKENS, reach), export.context_length)
    try:
        # Python's own manual is at hand everywhere, and has some 150,000 tokens.
        return export.tokenize("\n".join(pydoc_data.topics.topics.values()))[:count]
    except IngotError:  # The export has no tokenizer.
        return [
            int(each) for each in np.random.default_rng(0).integers(export.vocab_size, size=count)
        ]


def earlier_ties_winning() -> Any:
    """A context in which `topk` settles ties as Ingot does, where PyTorch leaves them open.

    An indexer scores many positions with exactly 0.
    """
    torch = needed("torch")

    def stable_topk(scores: Any, k: int, dim: int = -1, largest: bool = True, **_: Any) -> Any:
        ranked = scores.sort(dim=dim, descending=largest, stable=True)
        return torch.return_types.topk([part.narrow(dim, 0, k) for part in ranked])

    return mock.patch.object(torch.Tensor, "topk", stable_topk)


def save_logits(model: Any, ids: list[int], path: Path) -> None:
    """In one pass without a cache, which some versions of transformers carry over wrongly."""
    torch = needed("torch")
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad(), earlier_ties_winning():
            output = model.eval()(torch.tensor([ids], device=model.device), use_cache=False)
    finally:
        for module, mode in modes.items():
            module.training = mode
    np.save(path, output.logits[0].float().cpu().numpy())
