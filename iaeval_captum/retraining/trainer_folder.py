"""The recipe that a transformers `Trainer` saved beside a model."""

import json
import math
import pickletools
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

_SCHEDULES = {"linear": "linear", "constant": "constant"}
_ASSUMED = {
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "label_smoothing_factor": 0,
    "load_best_model_at_end": False,
}
_TRUTHS = {"NEWTRUE": True, "NEWFALSE": False}
# The instructions of a pickle that are not part of a value.
_BOOKKEEPING = frozenset({"BINPUT", "LONG_BINPUT", "MEMOIZE", "GLOBAL", "FRAME"})


def _arguments(file: Path) -> dict[str, Any]:
    """The plain values in `training_args.bin`, each under the name that comes before it.

    The file is a pickle. It is only disassembled, so nothing in it is built or run.
    """
    with zipfile.ZipFile(file) as archive:
        name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        steps = [
            None if step.name.endswith("GET") else _TRUTHS.get(step.name, value)
            for step, value, _ in pickletools.genops(archive.read(name))
            if step.name not in _BOOKKEEPING
        ]
    return {key: value for key, value in list(pairwise(steps))[::-1] if isinstance(key, str)}


def trainer_recipe(folder: str | Path, size: int) -> dict[str, Any] | None:
    """`Retrainer`'s keywords for `size` examples, if it can follow what the `Trainer` did."""
    try:
        saved = _arguments(Path(folder) / "training_args.bin")
        devices = max(saved.get("_n_gpu") or 1, saved.get("num_processes") or 1)
        batch = saved["per_device_train_batch_size"] * saved["gradient_accumulation_steps"]
        batch *= devices
        epochs, steps = saved["num_train_epochs"], math.ceil(size / batch)
        if saved["max_steps"] > 0:
            epochs = saved["max_steps"] / steps
        warmup = saved["warmup_steps"] or saved.get("warmup_ratio") or 0  # steps, or a share
        is_plain = all(saved.get(name) in (value, None) for name, value in _ASSUMED.items())
        if not (saved["optim"].startswith("adamw") and is_plain and epochs == int(epochs)):
            return None
        if (state := Path(folder) / "trainer_state.json").exists():
            done = json.loads(state.read_bytes())
            if done["global_step"] < done["max_steps"]:  # a checkpoint from part of the way
                return None
        return {
            "epochs": int(epochs),
            "learning_rate": saved["learning_rate"],
            "batch_size": batch,
            "weight_decay": saved["weight_decay"],
            "schedule": _SCHEDULES[saved["lr_scheduler_type"]],
            "warmup": warmup if warmup < 1 else min(1, warmup / (epochs * steps)),
            "max_grad_norm": saved["max_grad_norm"] or 0,
            "seed": saved["seed"],
        }
    except (OSError, zipfile.BadZipFile, StopIteration, LookupError, TypeError, ValueError):
        return None
