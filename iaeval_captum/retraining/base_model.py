"""The starting point of every fine-tune."""

import copy
from typing import Any

import torch
from torch import nn
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig

from iaeval_captum.errors import InputError, loading
from iaeval_captum.models.adapters import is_adapter
from iaeval_captum.models.loading import (
    ModelLike,
    base_of,
    load_classifier,
    load_model,
    name_of,
    quiet,
    seeded,
)
from iaeval_captum.models.tasks import Task, task_of
from iaeval_captum.retraining.examples import GENERATED
from iaeval_captum.retraining.lora import add_lora


def opened(source: ModelLike) -> ModelLike:
    """An adapter folder as a model, whose adapter is what trains. Any other source as it is."""
    if isinstance(source, nn.Module):
        return source
    with quiet(), loading(f"the model {source}"):
        return load_model(source) if is_adapter(source) else source


def described(source: ModelLike) -> Any:
    """What says which task a source was saved for: itself, or its configuration."""
    if isinstance(source, nn.Module):
        return source
    with quiet(), loading(f"the model {source}"):
        return AutoConfig.from_pretrained(source, trust_remote_code=False)


def head_layers(model: Any) -> list[nn.Linear]:
    """The linear layers that a classifier adds to its pretrained body."""
    model = base_of(model)
    body = set(model.base_model.modules())
    return [part for part in model.modules() if isinstance(part, nn.Linear) and part not in body]


def load_base(
    source: ModelLike,
    classes: int | None,
    seed: int,
    new_head: bool,
    task: Task | None = None,
    lora: Any = None,
) -> Any:
    """A private float32 model for `task`, by default classification, with `classes` outputs.

    The weights that `source` lacks are drawn from `seed`, as are the adapters of a `lora`
    configuration.
    """
    task, source = task or task_of(None, "classification"), opened(source)
    has_head = task.data not in GENERATED
    with seeded(seed):
        if isinstance(source, nn.Module):
            model, drawn = _copy(source, classes, has_head), list[str]()
        else:
            model, drawn = _read(source, classes, task, has_head)
    config = model.config
    sees_ahead = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", 0
    )
    if task.data == "completion" and sees_ahead:
        raise InputError(
            f"{name_of(source)} is not a causal language model. To train it as a classifier, give "
            "each text a label."
        )
    # Loaded weights can be views of their file, or transposed, which fused optimisers misread.
    for weight in model.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    if problem_type := getattr(task, "problem_type", None):
        config.problem_type = problem_type
    if new_head and has_head:
        _draw_head(model, seed)
    if lora is None:
        return model
    # An adapter must hold all that its base does not.
    head = set(head_layers(model) if has_head else ())
    whole = [name for name, part in model.named_children() if head.intersection(part.modules())]
    whole += [
        name.partition(".pooler.")[0] + ".pooler.dense" for name in drawn if ".pooler." in name
    ]
    return add_lora(model, lora, task, seed, whole)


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


def _copy(source: Any, classes: int | None, has_head: bool) -> Any:
    if not hasattr(source, "base_model") or (has_head and not head_layers(source)):
        raise InputError(
            "base_model must be a model's name, its folder, or a Hugging Face model with the "
            f"task's head, not a {type(source).__name__}."
        )
    if classes is not None and source.config.num_labels != classes:
        raise InputError(
            f"{name_of(source)} has {source.config.num_labels} classes, the labels have {classes}."
        )
    if not any(weight.requires_grad for weight in source.parameters()):
        raise InputError(f"Every weight of {name_of(source)} is frozen, so nothing would train.")
    return copy.deepcopy(source).float()


def _read(source: Any, classes: int | None, task: Task, has_head: bool) -> tuple[Any, list[str]]:
    options = {} if classes is None else {"num_labels": classes}
    with loading(f"a model for the task {task.name}", "Pass the model itself."):
        kind = task.auto_class()
    model, missing = load_classifier(
        source, kind, ignore_mismatched_sizes=True, dtype=torch.float32, **options
    )
    body = model.base_model_prefix + "." if has_head else ""
    lost = [name for name in missing if name.startswith(body) and ".pooler." not in name]
    if lost:
        raise InputError(f"{source} has no pretrained weights for {lost[0]}.")
    return model, missing
