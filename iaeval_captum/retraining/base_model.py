"""The starting point of every fine-tune."""

import copy
from typing import Any

import torch
from torch import nn

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import ModelLike, load_classifier, name_of, seeded


def head_layers(model: Any) -> list[nn.Linear]:
    """The linear layers that a classifier adds to its pretrained body."""
    body = set(model.base_model.modules())
    return [part for part in model.modules() if isinstance(part, nn.Linear) and part not in body]


def load_base(source: ModelLike, classes: int, seed: int, new_head: bool) -> Any:
    """A private float32 classifier. The weights that `source` lacks are drawn from `seed`."""
    with seeded(seed):
        if isinstance(source, nn.Module):
            model = _copy_classifier(source, classes)
        else:
            model = _read_classifier(source, classes)
    # Loaded weights can be views of their file, or transposed, which fused optimisers misread.
    for weight in model.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    model.config.problem_type = "single_label_classification"
    if new_head:
        _draw_head(model, seed)
    return model


def _draw_head(model: Any, seed: int) -> None:
    spread = getattr(model.config, "initializer_range", 0.02)
    with seeded(seed), torch.no_grad():
        for layer in head_layers(model):
            layer.weight.copy_(torch.randn(layer.weight.shape, dtype=torch.float32) * spread)
            if layer.bias is not None:
                layer.bias.zero_()
    # The old names described the old head.
    model.config.id2label = {label: f"LABEL_{label}" for label in range(model.config.num_labels)}
    model.config.label2id = {name: label for label, name in model.config.id2label.items()}


def _copy_classifier(source: Any, classes: int) -> Any:
    if not hasattr(source, "base_model") or not head_layers(source):
        raise InputError(
            "base_model must be a model's name, its folder, or a Hugging Face sequence "
            f"classifier, not a {type(source).__name__}."
        )
    if source.config.num_labels != classes:
        raise InputError(
            f"{name_of(source)} has {source.config.num_labels} classes, the labels have {classes}."
        )
    if not any(weight.requires_grad for weight in source.parameters()):
        raise InputError(f"Every weight of {name_of(source)} is frozen, so nothing would train.")
    return copy.deepcopy(source).float()


def _read_classifier(source: Any, classes: int) -> Any:
    model, missing = load_classifier(
        source, num_labels=classes, ignore_mismatched_sizes=True, dtype=torch.float32
    )
    body = model.base_model_prefix + "."
    lost = [name for name in missing if name.startswith(body) and ".pooler." not in name]
    if lost:
        raise InputError(f"{source} has no pretrained weights for {lost[0]}.")
    return model
