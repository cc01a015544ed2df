"""Loading models, PEFT adapters and tokenizers, with no remote code and no arbitrary pickles."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import cached_file, logging

from iaeval_captum.errors import InputError, loading
from iaeval_captum.models.adapters import Adapter, is_adapter

ModelLike = str | PathLike[str] | torch.nn.Module

_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")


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


def _holds(source: str, file: str) -> bool:
    if Path(source).is_dir():
        return (Path(source) / file).exists()
    return cached_file(source, file, _raise_exceptions_for_missing_entries=False) is not None


def _is_lowered_by_mistake(name: str, tokenizer: Any) -> bool:
    """BERT's tokenizer lower-cases unless told not to, even if its vocabulary has capitals."""
    if not getattr(tokenizer, "do_lower_case", 0) or "do_lower_case" in get_tokenizer_config(name):
        return False
    words = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    return any(word.isascii() and word.isalpha() and word.istitle() for word in words)


def load_tokenizer(model: ModelLike) -> Any:
    """The tokenizer saved with a model. An adapter that has none takes its base's."""
    name = name_of(model)
    if isinstance(model, torch.nn.Module) and not getattr(model, "name_or_path", ""):
        raise InputError(f"This {name} was not loaded from a name or folder: pass its tokenizer.")
    with quiet(), loading(f"the tokenizer of {name}", "Save the tokenizer beside the model."):
        if is_adapter(name) and not any(_holds(name, file) for file in _TOKENIZER_FILES):
            name = Adapter(name).base or name
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if _is_lowered_by_mistake(name, tokenizer):
            tokenizer = type(tokenizer).from_pretrained(name, do_lower_case=False)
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


def _stock_class(source: str | PathLike[str], name: str | None) -> Any:
    """The class in transformers that a saved model names. With no name, it is a classifier."""
    kind = getattr(transformers, name or "AutoModelForSequenceClassification", None)
    if not hasattr(kind, "from_pretrained"):
        raise InputError(
            f"{source} was saved from the class {name}, which is not in transformers. Load it "
            "yourself, and pass the model in Python."
        )
    return kind


def _load_adapted(
    source: str | PathLike[str], kind: Any = None, base: str | None = None, **options: Any
) -> tuple[Any, list[str]]:
    """An adapter on its base, and the weights that neither supplied."""
    adapter = Adapter(source)
    if not (base := base or adapter.base):
        raise InputError(f"The adapter {source} names no base_model_name_or_path.")
    if base == adapter.base and adapter.config.revision:
        options = {"revision": adapter.config.revision} | options
    # PEFT saves no model configuration, but one saved beside the adapter names the labels.
    described = adapter.source if _holds(adapter.source, "config.json") else base
    with loading(f"the base model {base} of the adapter {source}"):
        revision = options.get("revision") if described == base else None
        config = AutoConfig.from_pretrained(described, trust_remote_code=False, revision=revision)
    if adapter.outputs not in (None, config.num_labels):
        config.num_labels, config.problem_type = adapter.outputs, None
    config.problem_type = adapter.problem_type or config.problem_type
    for key in [key for key in options if key != "dtype" and hasattr(config, key)]:
        setattr(config, key, options.pop(key))
    if described != base:  # added tokens are put back with the adapter
        config.vocab_size = AutoConfig.from_pretrained(base, trust_remote_code=False).vocab_size
    kind = kind or _stock_class(source, adapter.model_class or (config.architectures or [None])[0])
    # The seed gives the unused head under a saved one the same weights, and so one identity.
    with seeded(0):
        options |= {"config": config, "ignore_mismatched_sizes": True}
        model, missing = load_classifier(base, kind, **options)
        missing = [name for name in missing if adapter.supplies(name) is None]
        return model if missing else adapter.put_on(model), missing


def load_trained(
    source: str | PathLike[str],
    what: str = "a fine-tuned classifier",
    unread: tuple[str, ...] = (),
    kind: Any = AutoModelForSequenceClassification,
    **options: Any,
) -> Any:
    """A model whose every weight comes from `source`, except those that start with `unread`.

    `kind` is its class; with `None`, the class that it was saved from.
    """
    with quiet(), loading(f"the model {source}"):
        if is_adapter(source):
            model, missing = _load_adapted(source, kind, **options)
        else:
            if kind is None:
                revision = options.get("revision")
                config = AutoConfig.from_pretrained(
                    source, trust_remote_code=False, revision=revision
                )
                kind = _stock_class(source, (config.architectures or [None])[0])
            model, missing = load_classifier(source, kind, **options)
            missing = [name for name in missing if not name.startswith(unread)]
    if missing:
        raise InputError(f"{source} is not {what}: it has no {missing[0]}.")
    return model


def load_model(source: str | PathLike[str], **options: Any) -> Any:
    """Any fine-tuned Hugging Face model, as the class that it was saved from, in float32.

    A PEFT adapter is put on its base, or on `base=`, with the adapter's weights trainable. Other
    options go to `from_pretrained`.
    """
    options = {"kind": None, "dtype": torch.float32} | options
    return load_trained(source, "a fine-tuned model", **options)


def base_of(model: Any) -> Any:
    """The Hugging Face model inside a PEFT model, with the adapter's layers in it."""
    return model.get_base_model() if hasattr(type(model), "get_base_model") else model


def longest_input(model: Any) -> int:
    """How many tokens the model has positions for."""
    table = getattr(
        getattr(base_of(model).base_model, "embeddings", None), "position_embeddings", None
    )
    pad = getattr(table, "padding_idx", None)
    limit = getattr(model.config, "max_position_embeddings", -1)
    return limit - (0 if pad is None else pad + 1) if limit > 0 else 2**31
