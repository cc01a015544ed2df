"""What a fine-tuned model remembers of its training, so that it is never retrained another way."""

import copy
import json
from typing import Any

import torch

_KEY, _VERSION = "iaeval_training", 1


def _adapter_config(model: Any) -> Any:
    return getattr(model, "peft_config", {}).get("default")


def remember(model: Any, training: dict[str, Any]) -> None:
    """Store `training` where `save_pretrained` saves it, with a few of the trained numbers."""
    name, weight = [pair for pair in model.named_parameters() if pair[1].requires_grad][-1]
    sample = {"name": name, "values": weight.detach().flatten()[:4].tolist()}
    record = {"version": _VERSION, **training, "sample": sample}
    record = json.loads(json.dumps(record, default=lambda v: sorted(v) if type(v) is set else None))
    if (adapter := _adapter_config(model)) is None:
        setattr(model.config, _KEY, record)
    else:  # PEFT saves no model configuration, and this is the one free field of its own
        adapter.auto_mapping = {**(adapter.auto_mapping or {}), _KEY: record}


def training_of(model: Any) -> dict[str, Any] | None:
    """How `Retrainer.fit` made a model, which may have been saved and loaded since.

    It is `None` for a model that was trained elsewhere, or trained further. Otherwise it has:

    - `base`: the base's name or folder, or `None` if that was an object;
    - `task`: the task's name, and `examples`: how many it learned from;
    - `options`: the other arguments of `Retrainer`, but for the data.
    """
    adapter = _adapter_config(model)
    if adapter is None:
        record = getattr(getattr(model, "config", None), _KEY, None)
    else:
        record = (adapter.auto_mapping or {}).get(_KEY)
    if not isinstance(record, dict) or record.get("version") != _VERSION:
        return None
    record = copy.deepcopy(record)
    sample = record.pop("sample")
    weight = dict(model.named_parameters()).get(sample["name"])
    if weight is None:
        return None
    now = weight.detach().flatten()[:4].cpu()
    return record if torch.equal(now, torch.tensor(sample["values"]).to(now.dtype)) else None
