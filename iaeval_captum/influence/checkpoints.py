"""Finding checkpoints, loading them, and giving the caller's weights back."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from captum._utils.av import AV
from safetensors.torch import load_model
from torch import Tensor, nn

from iaeval_captum.errors import InputError, loading
from iaeval_captum.influence.batches import is_transformers_class, unwrapped
from iaeval_captum.models.adapters import Adapter, is_adapter
from iaeval_captum.models.loading import base_of, load_trained

LoadFunction = Callable[[Any, Any], Any]

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def _holds_model(folder: Path) -> bool:
    return any(any(folder.glob(f"{name}*")) for name in _WEIGHT_FILES) or is_adapter(folder)


def check_paths(checkpoints: Sequence[Any]) -> None:
    """Refuse what `load_checkpoint` cannot open."""
    for checkpoint in checkpoints:
        if not isinstance(checkpoint, str | None):
            raise InputError(
                f"A checkpoint is a path, not a {type(checkpoint).__name__}. For other kinds, "
                "pass checkpoints_load_func."
            )
        if checkpoint is not None and not Path(checkpoint).exists():
            raise InputError(f"The checkpoint {checkpoint} does not exist.")


def find_checkpoints(checkpoints: Any) -> list[Any]:
    """The checkpoints that an argument stands for. `[None]` is the current weights."""
    if checkpoints is None:
        return [None]
    if isinstance(checkpoints, str | PathLike):
        path = Path(checkpoints)
        check_paths([str(path)])
        # `Trainer.save_model` repeats one of the checkpoints in the folder that holds them.
        saved_by_trainer = [folder for folder in path.glob("checkpoint-*") if folder.is_dir()]
        if path.is_file() or (not saved_by_trainer and _holds_model(path)):
            return [str(path)]
        found = saved_by_trainer or path.glob("[!.]*")
    else:
        found = checkpoints
    items = [str(item) if isinstance(item, PathLike) else item for item in found]
    if not items:
        raise InputError(f"There are no checkpoints in {checkpoints}.")
    if len(items) > 1 and any(item is None for item in items):
        raise InputError("None stands for the current weights, and cannot be one of several.")
    return AV.sort_files(items) if all(isinstance(item, str) for item in items) else items


def load_checkpoint(model: Any, checkpoint: str) -> float:
    """Load a state dict file, or a model's or adapter's folder. Returns its learning rate or 1."""
    model = unwrapped(model)
    path = Path(checkpoint)
    with loading(f"the checkpoint {path}", "For other layouts, pass checkpoints_load_func."):
        if path.name.startswith("adapter_model."):
            path = path.parent
        is_adapted = path.is_dir() and is_adapter(path)
        if is_adapted and hasattr(model, "peft_config"):
            Adapter(path).load_into(model)
            return 1.0
        is_whole = is_transformers_class(model) and base_of(model) is model
        if is_whole and (is_adapted or (path / "config.json").exists()):
            saved = load_trained(
                path, f"a {type(model).__name__}", (), type(model), dtype=model.dtype
            )
            model.load_state_dict((saved.merge_and_unload() if is_adapted else saved).state_dict())
            return 1.0
        if path.is_dir():
            path = next((path / name for name in _WEIGHT_FILES if (path / name).exists()), path)
        if path.suffix == ".safetensors":
            load_model(model, path)
            return 1.0
        state = torch.load(path, map_location="cpu", weights_only=True)
        rate = state.pop("learning_rate", 1.0)
        if not hasattr(model, "module"):  # the prefix is then DataParallel's
            state = {name.removeprefix("module."): weight for name, weight in state.items()}
        model.load_state_dict(state)
        return rate


def apply_checkpoint(model: nn.Module, checkpoint: Any, load: LoadFunction) -> float:
    """Put a checkpoint's weights into `model`, and return the weight of its scores."""
    rate = None if checkpoint is None else load(model, checkpoint)
    if not isinstance(rate, Real | Tensor) or isinstance(rate, bool):
        return 1.0
    if not 0 <= float(rate) < math.inf:
        raise InputError(f"The learning rate of the checkpoint {checkpoint} is {rate}.")
    return float(rate)


@contextmanager
def keeping_weights(model: nn.Module, checkpoints: Sequence[Any]) -> Iterator[None]:
    """Restore the model's weights after a block that loads `checkpoints`."""
    if all(checkpoint is None for checkpoint in checkpoints):
        yield
        return
    saved = {
        name: value.to("cpu", copy=True) if isinstance(value, Tensor) else value
        for name, value in model.state_dict().items()
    }
    try:
        yield
    finally:
        model.load_state_dict(saved)
