"""Loading classifiers and tokenizers, with no remote code and no arbitrary pickles."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from iaeval_captum.errors import InputError, loading

ModelLike = str | PathLike[str] | torch.nn.Module


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the loading reports of transformers; the callers check what they report."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators for the block, and give the caller's state back."""
    on_cuda = device is not None and device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else []):
        torch.default_generator.manual_seed(int(seed))
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def dtype_of(precision: str) -> torch.dtype:
    """The type that matrix products take at a named precision."""
    if precision not in ("float32", "bf16"):
        raise InputError(f"precision must be 'float32' or 'bf16', not {precision!r}.")
    return torch.float32 if precision == "float32" else torch.bfloat16


def pick_device(device: str | torch.device | None) -> torch.device:
    """The named device, or a GPU where there is one."""
    with loading(f"device {str(device)!r}"):
        return torch.empty(
            0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device


def name_of(model: Any) -> str:
    if isinstance(model, torch.nn.Module):
        return str(getattr(model, "name_or_path", "") or type(model).__name__)
    return str(model)


def load_tokenizer(model: ModelLike) -> Any:
    """The tokenizer saved with a model."""
    name = name_of(model)
    if isinstance(model, torch.nn.Module) and not getattr(model, "name_or_path", ""):
        raise InputError(f"This {name} was not loaded from a name or folder: pass its tokenizer.")
    with quiet(), loading(f"the tokenizer of {name}", "Save the tokenizer beside the model."):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without tokenizer files, transformers builds an empty one that reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} holds no tokenizer. Save the tokenizer beside the model.")
    return tokenizer


def load_classifier(
    source: str | PathLike[str], kind: Any = AutoModelForSequenceClassification, **options: Any
) -> tuple[Any, list[str]]:
    """A classifier or other `kind` of model, and the weights that `source` did not supply."""
    with quiet(), loading(f"the model {source}"):
        model, report = kind.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True, **options
        )
    return model, sorted([*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])])


def load_trained(
    source: str | PathLike[str],
    what: str = "a fine-tuned classifier",
    unread: tuple[str, ...] = (),
    **options: Any,
) -> Any:
    """A model whose every weight comes from `source`, except those that start with `unread`."""
    model, missing = load_classifier(source, **options)
    if missing := [name for name in missing if not name.startswith(unread)]:
        raise InputError(f"{source} is not {what}: it has no {missing[0]}.")
    return model


def longest_input(model: Any) -> int:
    """How many tokens the model has positions for."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    pad = getattr(table, "padding_idx", None)
    limit = getattr(model.config, "max_position_embeddings", -1)
    return limit - (0 if pad is None else pad + 1) if limit > 0 else 2**31
