"""Several copies of a classifier's dense weights, as one tensor a layer."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iaeval_captum.models.anatomy import Anatomy


def dense_layers(anatomy: Anatomy) -> list[Any]:
    parts = [part for holder in (anatomy, *anatomy.blocks) for part in vars(holder).values()]
    return [part for part in parts if isinstance(part, nn.Linear | nn.LayerNorm)]


def as_stacked(layer: Any) -> list[Tensor]:
    """Views of a layer's weight and bias, shaped like one model's slice of the stack."""
    weight, bias = layer.weight.detach(), layer.bias.detach()
    return [weight.T if weight.ndim == 2 else weight[None], bias[None]]


def _linear(weight: Tensor, bias: Tensor, values: Tensor) -> Tensor:
    return torch.baddbmm(bias, values.view(len(weight), -1, values.shape[1]), weight).flatten(0, 1)


def _norm(eps: float, weight: Tensor, bias: Tensor, values: Tensor) -> Tensor:
    width = values.shape[1]
    if len(weight) == 1:
        return F.layer_norm(values, (width,), weight.view(width), bias.view(width), eps)
    normal = F.layer_norm(values, (width,), eps=eps).view(len(weight), -1, width)
    return torch.addcmul(bias, normal, weight).flatten(0, 1)


def stacked_anatomy(anatomy: Anatomy, weights: list[Tensor]) -> Anatomy:
    """`anatomy` on `weights`: a weight and a bias for each of `dense_layers`, models first.

    Its layers take each model's rows in turn, equally many for each.
    """
    layers = {
        layer: partial(_linear, *own)
        if isinstance(layer, nn.Linear)
        else partial(_norm, layer.eps, *own)
        for layer, *own in zip(dense_layers(anatomy), weights[::2], weights[1::2], strict=True)
    }

    def swapped(holder: Any, **others: Any) -> Any:
        parts = {
            k: layers[v]
            for k, v in vars(holder).items()
            if isinstance(v, nn.Module) and v in layers
        }
        return replace(holder, **parts, **others)

    return swapped(anatomy, blocks=tuple(map(swapped, anatomy.blocks)))
