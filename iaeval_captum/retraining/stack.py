"""An encoder's layers for the packed pass, on the weights of several models at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iaeval_captum.models.anatomy import Body, anatomy_of, body_of
from iaeval_captum.models.identity import is_unmodified
from iaeval_captum.models.packed import Drop
from iaeval_captum.models.products import linear
from iaeval_captum.models.tasks import Task
from iaeval_captum.retraining.examples import PER_TEXT, is_built_in
from iaeval_captum.retraining.lora import Adapter, take_apart


@dataclass(frozen=True)
class Tagger(Body):
    """A token classifier: its encoder, and the layer that reads every token."""

    last: nn.Linear
    last_drop: float


def _tagger_of(model: Any) -> Tagger | None:
    body = body_of(model.base_model) if all(map(is_unmodified, model.modules())) else None
    if body is None or type(getattr(model, "classifier", None)) is not nn.Linear:
        return None
    return Tagger(**vars(body), last=model.classifier, last_drop=model.dropout.p)


def _linear(weight: Tensor, bias: Tensor | None, values: Tensor) -> Tensor:
    if weight.ndim == 2:
        return linear(values, weight.T, bias)
    return linear(values.view(len(weight), -1, values.shape[1]), weight.mT, bias).flatten(0, 1)


def _norm(eps: float, weight: Tensor, bias: Tensor, values: Tensor) -> Tensor:
    width = values.shape[1]
    if weight.ndim == 1:
        return F.layer_norm(values, (width,), weight, bias, eps)
    normal = F.layer_norm(values, (width,), eps=eps).view(len(weight), -1, width)
    return torch.addcmul(bias, normal, weight).flatten(0, 1)


def _adapted(layers: list[Any], adapter: Adapter, drop: Drop | None, values: Tensor) -> Tensor:
    base, down, up = layers
    change = up(down(values if drop is None else drop(values, adapter.dropout)))
    return base(values).add(change, alpha=adapter.scale)


class Stack:
    """The parts of a model that the packed pass covers, and the dense weights that it trains."""

    def __init__(self, anatomy: Any, adapters: Mapping[nn.Module, Adapter]) -> None:
        self.anatomy, self._adapters = anatomy, adapters
        parts = [part for holder in (anatomy, *anatomy.blocks) for part in vars(holder).values()]
        self._layers = [part for part in parts if isinstance(part, nn.Linear | nn.LayerNorm)]
        factors = [factor for own in adapters.values() for factor in (own.down, own.up)]
        weights = [weight for layer in self._layers + factors for weight in layer.parameters()]
        self.trained = [weight for weight in weights if weight.requires_grad]

    @classmethod
    def of(cls, model: Any, task: Task, lora: bool) -> "Stack | None":
        """For an unmodified model that trains whole, or with `lora` one from `add_lora`."""
        if not is_built_in(task) or task.data not in (*PER_TEXT, "tags"):
            return None
        if lora and model.peft_config["default"].bias != "none":
            return None
        if not lora and not all(weight.requires_grad for weight in model.parameters()):
            return None
        model, adapters = take_apart(model) if lora else (model, {})
        anatomy = _tagger_of(model) if task.data == "tags" else anatomy_of(model)
        if anatomy is None or (lora and any(t.weight.requires_grad for t in anatomy.tables)):
            return None
        return cls(anatomy, adapters)

    def on(self, weights: list[Tensor], drop: Drop | None) -> Any:
        """`anatomy`, with `weights` in place of `trained`, and all matrices transposed.

        For several models, each weight has three axes, the models' first. The layers then take
        each model's rows in turn, equally many for each.
        """
        stacked = dict(zip(self.trained, weights, strict=True))

        def own(layer: Any) -> Callable[[Tensor], Tensor]:
            weight = stacked.get(layer.weight, layer.weight.t())
            bias = stacked.get(layer.bias, layer.bias)
            if isinstance(layer, nn.LayerNorm):
                return partial(_norm, layer.eps, weight, bias)
            return partial(_linear, weight, bias)

        layers: dict[nn.Module, Any] = {layer: own(layer) for layer in self._layers}
        for layer, adapter in self._adapters.items():
            parts = list(map(own, (layer, adapter.down, adapter.up)))
            layers[layer] = partial(_adapted, parts, adapter, drop)

        def swapped(holder: Any, **others: Any) -> Any:
            modules = {k: v for k, v in vars(holder).items() if isinstance(v, nn.Module)}
            return replace(holder, **{k: layers.get(v, v) for k, v in modules.items()}, **others)

        return swapped(self.anatomy, blocks=tuple(map(swapped, self.anatomy.blocks)))
