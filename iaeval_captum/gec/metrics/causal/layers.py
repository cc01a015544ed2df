"""Faster forms of a language model's layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from iaeval_captum.models.inference import widen


def _suits_onednn(weight: Tensor) -> bool:
    # On x86 torch multiplies with MKL, which is slower than the oneDNN that it also ships.
    return (
        weight.device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
        and (weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


class Product(nn.Module):
    """A linear layer for inference, its weight laid out once for the device's fastest kernel.

    It multiplies in its weight's precision and answers in its input's. `gelu` adds GPT-2's
    activation, which oneDNN applies while the products are still in the processor's cache.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int, gelu: bool = False) -> None:
        super().__init__()
        self.matrix, self.rows, self.gelu = weight.detach(), rows, gelu
        self.offset = None if bias is None else bias.detach().to(weight.dtype)
        self.lay_out(weight.device)

    def lay_out(self, device: torch.device) -> None:
        weight = self.matrix.to_dense().to(device)
        if _suits_onednn(weight):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), self.rows)
        self.matrix = weight
        self.offset = None if self.offset is None else self.offset.to(device)

    def __reduce__(self) -> tuple[Any, ...]:
        """oneDNN's layout belongs to one processor, and cannot be pickled."""
        return Product, (self.matrix.to_dense(), self.offset, self.rows, self.gelu)

    def forward(self, states: Tensor) -> Tensor:
        given = states.to(self.matrix.dtype), self.matrix, self.offset
        if self.matrix.is_mkldnn:
            after, form = ("gelu", "tanh") if self.gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(*given, after, [], form).to(states.dtype)
        output = functional.linear(*given).to(states.dtype)
        return functional.gelu(output, approximate="tanh") if self.gelu else output


def speed_up(body: Any, rows: int, dtype: torch.dtype) -> None:
    """Replace layers in place, for inputs of about `rows` tokens and products in `dtype`."""
    for parent in [module for module in body.modules() if any(module.children())]:
        for name, layer in parent.named_children():
            if type(layer) in (nn.Linear, Conv1D):
                weight = layer.weight.T if type(layer) is Conv1D else layer.weight
                setattr(parent, name, Product(weight.to(dtype), layer.bias, rows))
        if type(parent).__name__ == "GPT2MLP" and type(parent.act) is NewGELUActivation:
            parent.c_fc.gelu, parent.act = True, nn.Identity()


class Vocabulary:
    """An output layer with no bias that never holds all logits, only a piece that fits a cache."""

    def __init__(self, head: Any, rows: int, dtype: torch.dtype) -> None:
        self.weight = head.weight
        if dtype != self.weight.dtype:
            # Softmax ignores what all words share. In GPT-2 that is about -100, too much for bf16.
            self.weight = self.weight - self.weight.mean(0)
        words = 512 if self.weight.device.type == "cpu" else 8192
        self.pieces = [Product(piece.to(dtype), None, rows) for piece in self.weight.split(words)]

    def losses(self, states: Tensor, nodes: Tensor, targets: Tensor) -> Tensor:
        """`-log p(targets[i])` after `states[nodes[i]]`."""
        sums, tops, rounded = [], [], states.to(self.pieces[0].matrix.dtype)
        for piece in self.pieces:
            logits = widen(piece(rounded))
            tops.append(logits.amax(1))
            sums.append(logits.sub_(tops[-1][:, None]).exp_().sum(1))
        # Logits can be far larger than losses, so they cancel before anything small is added.
        own = torch.stack(tops)
        top = own.amax(0)
        rest = (torch.stack(sums) * (own - top).exp()).sum(0).log()
        return top[nodes] - (states[nodes] * self.weight[targets]).sum(1) + rest[nodes]
