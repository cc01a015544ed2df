"""A backward pass that holds fixed what saturates in a trained model.

Once a model is sure of an example, its norm layers and its pooler's tanh cancel the gradient in
the very direction that the example taught. Treating each as linear about the example gives the
gradient as it was while that was being learnt. The forward pass does not change.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_QUERY_OR_KEY = re.compile(r"(query|key|q|k)(_proj|_lin)?")


class _ThroughNorm(torch.autograd.Function):
    """Passes on a layer norm's `outputs`, and back to its `inputs` with a constant `scale`."""

    @staticmethod
    def forward(
        context: Any, outputs: Tensor, inputs: Tensor, weight: Any, scale: Tensor
    ) -> Tensor:
        context.weight, context.scale = weight, scale
        return outputs.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (gradient,) = gradients
        inner = gradient * (1 if context.weight is None else context.weight)
        return gradient, inner.sub_(inner.mean(-1, keepdim=True)).mul_(context.scale), None, None


def _layer_norm(
    inputs: Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    outputs, _, scale = torch.native_layer_norm(inputs.detach(), shape, weight, bias, eps)
    return _ThroughNorm.apply(outputs, inputs, None if weight is None else weight.detach(), scale)


class _Linearised(TorchFunctionMode):
    def __init__(self, fixes_attention: bool) -> None:
        super().__init__()
        self._fixes_attention = fixes_attention

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.layer_norm and len(args) > 1 and len(args[1]) == 1:
            return _layer_norm(*args, **kwargs or {})
        if self._fixes_attention and func is F.scaled_dot_product_attention and len(args) > 1:
            args = args[0].detach(), args[1].detach(), *args[2:]
        result = func(*args, **kwargs or {})
        if self._fixes_attention and func in (F.softmax, torch.softmax) and result.ndim == 4:
            return result.detach()
        if func is torch.rsqrt:  # an RMS norm's scale
            return result.detach()
        if func is torch.tanh and result.ndim == 2:  # a pooler's, and not one inside a GELU
            return result.detach() + (args[0] - args[0].detach())
        return result


def _detached(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(arg.detach() if isinstance(arg, Tensor) else arg for arg in args)


@contextmanager
def linearised(model: nn.Module) -> Iterator[None]:
    """For the forward pass. Queries and keys get their own gradients, but pass none down.

    Where one layer makes them together with the values, as in GPT-2, they get none.
    """
    modules = model.named_modules()
    apart = [own for name, own in modules if _QUERY_OR_KEY.fullmatch(name.rpartition(".")[2])]
    with ExitStack() as stack:
        for module in apart:
            stack.enter_context(module.register_forward_pre_hook(_detached))
        with _Linearised(fixes_attention=not apart):
            yield
