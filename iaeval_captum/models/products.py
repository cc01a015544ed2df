"""Quick linear layers on a CPU: on real tokens only, and through the better matrix library.

Torch sends float32 products to MKL. That is the quicker library on Intel's processors, but uses
half the vector width on AMD's. There oneDNN takes over. It compiles and keeps a kernel for each
shape, so it gets only the row counts that `round_rows` gives, and callers fill batches up to one.
"""

import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_CPU_INFO = Path("/proc/cpuinfo")
_PREFERS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AuthenticAMD" in (_CPU_INFO.read_text() if _CPU_INFO.exists() else platform.processor())
)
#: Below this many multiplications, oneDNN's fixed cost for each call outweighs its speed.
_LEAST_WORK = 2**20


def _is_round(rows: int) -> bool:
    """Multiples of 8, and at most 16 counts between one power of two and the next."""
    return rows % max(8, 2 ** (rows.bit_length() - 5)) == 0


def round_rows(rows: int, groups: int = 1) -> int:
    """The least count from `rows` that `linear` is quick for, also `groups` times over."""
    return next(
        n for n in count(-(-int(rows) // 8) * 8, 8) if _is_round(n) and _is_round(n * groups)
    )


def is_quick(values: Tensor) -> bool:
    """Whether `linear` may take tensors like these to oneDNN."""
    return (
        _PREFERS_ONEDNN
        and values.is_cpu
        and values.dtype == torch.float32
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
    )


def _product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.ndim == 2:
        return torch.ops.mkldnn._linear_pointwise.default(values, weight, bias, "none", [], "")
    biases = [None] * len(weight) if bias is None else bias[:, 0]
    return torch.stack(list(map(_product, values, weight, biases)))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(values if ctx.needs_input_grad[1] else None, weight)
        return _product(values, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        gradient = gradient.contiguous()
        for_weight = None
        if needed[1] and weight.is_contiguous():
            for_weight = _product(gradient.mT, values.mT)
        elif needed[1]:  # laid out like the weight, so that autograd need not copy it
            for_weight = _product(values.mT, gradient.mT).mT
        for_values = _product(gradient, weight.mT) if needed[0] else None
        return for_values, for_weight, gradient.sum(-2, weight.ndim > 2) if needed[2] else None


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, for (rows, inputs) `values` and a `weight` that is contiguous or a transpose.

    For several models at once, each argument has three axes, the models' first.
    """
    rows, work = values.shape[-2], values.shape[-2] * weight.shape[-2] * weight.shape[-1]
    if work >= _LEAST_WORK and _is_round(rows) and is_quick(values) and is_quick(weight):
        return _Linear.apply(values.contiguous(), weight, bias)
    if weight.ndim == 2:
        return F.linear(values, weight, bias)
    return values.bmm(weight.mT) if bias is None else bias.baddbmm(values, weight.mT)


def _is_wide(weight: Tensor) -> bool:
    """Whether filling up a layer's rows pays. It does not for one over a whole vocabulary."""
    return weight.ndim == 2 and min(weight.shape) >= 256 and len(weight) <= 16384


class _FrozenProducts(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not F.linear or kwargs or not _is_wide(args[1]) or not is_quick(args[0]):
            return func(*args, **kwargs or {})
        rows = args[0].reshape(-1, args[0].shape[-1])
        spare = round_rows(len(rows)) - len(rows)
        weights: Any = (None if own is None else own.detach() for own in args[1:])
        found = linear(F.pad(rows, (0, 0, 0, spare)) if spare else rows, *weights)
        return (found[:-spare] if spare else found).view(*args[0].shape[:-1], -1)


def frozen_products(model: nn.Module) -> AbstractContextManager[Any]:
    """In this block, a model's wide linear layers may use `linear`, and get no gradient."""
    gains = any(_is_wide(weight) and is_quick(weight) for weight in model.parameters())
    return _FrozenProducts() if gains else nullcontext()


def _in_pieces(states: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """So few rows at a time that their logits reuse the memory of the piece before."""
    rows = 128 if states.is_cpu else 2048
    return zip(*(values.split(rows) for values in (states, *others)), strict=True)


@torch.no_grad()
def token_losses(states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
    """The cross-entropy of each row of `linear(states, weight, bias)`."""
    losses = [
        F.cross_entropy(linear(some, weight, bias).float(), own, reduction="none")
        for some, own in _in_pieces(states, targets)
    ]
    return torch.cat(losses)


class _VocabularyLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        shares: Tensor,
    ) -> Tensor:
        for_states, loss = [], shares.new_zeros(())
        for_weight = torch.zeros_like(weight) if ctx.needs_input_grad[1] else None
        for_bias = weight.new_zeros(len(weight)) if ctx.needs_input_grad[2] else None
        for some, own, share in _in_pieces(states, targets[:, None], shares[:, None]):
            errors = linear(some, weight, bias).float()
            chances = torch.softmax(errors, -1, out=errors).gather(1, own)
            loss -= torch.xlogy(share, chances).sum()
            errors.scatter_(1, own, chances - 1)
            for_states.append(linear(errors, weight.T) * share)
            if for_weight is not None:
                for_weight.addmm_(errors.T, some * share)
            if for_bias is not None:
                for_bias.addmv_(errors.T, share[:, 0])
            del errors
        ctx.gradients = torch.cat(for_states), for_weight, for_bias
        return loss

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # autograd then need not copy them
        return *(own if own is None else own.mul_(gradient) for own in gradients), None, None


def vocabulary_loss(
    states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, shares: Tensor
) -> Tensor:
    """`token_losses(...) @ shares`, for one backward pass.

    A batch's logits over a whole vocabulary can outweigh the model. Here each piece gives its
    gradients at once, and is not kept.
    """
    return _VocabularyLoss.apply(states, weight, bias, targets.clamp(min=0), shares)


class _LogProbabilities(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, head: nn.Linear, targets: Tensor) -> Tensor:
        found, slopes = [], []
        for some, own in _in_pieces(states, targets[:, None]):
            rows = F.pad(some, (0, 0, 0, round_rows(len(some)) - len(some)))
            logs = linear(rows, head.weight, head.bias)
            found.append(torch.log_softmax(logs, -1, out=logs)[: len(own)].gather(1, own)[:, 0])
            slopes.append(head.weight[own[:, 0]] - linear(logs.exp_(), head.weight.T)[: len(own)])
        ctx.slopes = torch.cat(slopes)
        return torch.cat(found)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.slopes * gradient[:, None], None, None


def log_probabilities(states: Tensor, head: nn.Linear, targets: Tensor) -> Tensor:
    """Each row's, for its target. Only `states` get a gradient, and no logits are kept for it."""
    return _LogProbabilities.apply(states, head, targets)


class _Regroup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return values.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.inverse), None, None


def regroup(values: Tensor, rows: Tensor, inverse: Tensor) -> Tensor:
    """`values[rows]`, between a padded and a packed batch, with a gradient that is as quick.

    `rows` and `inverse` map real tokens to each other, and every spare place to a spare place.
    No loss depends on those, so their gradient is zero and nothing needs to be summed.
    """
    return _Regroup.apply(values, rows, inverse)
