"""Each example's gradient from one backward pass over a batch, as factors.

A layer's gradient is a sum, over an example's tokens, of its input times its output's gradient.
Those two factors are far smaller than their product, and all methods work on them directly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.models.inference import widen


@dataclass(frozen=True)
class Factors:
    """One use of a weight, seen as a matrix. Example `b` has `Σ_t rows[b, t] ⊗ columns[b, t]`.

    `rows` is (examples, tokens, height) or, where a token touches one row alone, that row's number.
    It is `None` for a weight that is a vector.
    """

    weight: str
    rows: Tensor | None
    columns: Tensor
    #: Whether autograd gave the gradient whole, so that each row of it stands for a token.
    is_whole: bool = False
    #: Whether the layer's inputs are the `rows`, as in GPT-2's `Conv1D`, and not the `columns`.
    is_transposed: bool = False

    @property
    def is_lookup(self) -> bool:
        return self.rows is not None and self.rows.ndim == 2

    def dense(self, height: int) -> Tensor:
        """The gradients themselves: (examples, height, width)."""
        if self.rows is None:
            return self.columns.sum(1, keepdim=True)
        if not self.is_lookup:
            return self.rows.mT @ self.columns
        table = self.columns.new_zeros(len(self.columns), height, self.columns.shape[2])
        return table.scatter_add_(1, self.rows[..., None].expand_as(self.columns), self.columns)

    @property
    def size(self) -> int:
        return self.columns.numel() + (0 if self.rows is None else self.rows.numel())

    def _changed(self, change: Callable[[Tensor], Tensor]) -> "Factors":
        rows = None if self.rows is None else change(self.rows)
        return replace(self, rows=rows, columns=change(self.columns))

    def take(self, examples: slice) -> "Factors":
        return self._changed(lambda values: values[examples])

    def by_token(self) -> "Factors":
        """The same, with each token of each example as an example of its own."""
        return self._changed(lambda values: values.flatten(0, 1)[:, None])

    def end_to_end(self) -> "Factors":
        """The same, as one example that has all the tokens, and so the summed gradient."""
        return self._changed(lambda values: values.flatten(0, 1)[None])

    def times(self, numbers: Tensor) -> "Factors":
        """Each example's gradient, times its own number."""
        return replace(self, columns=self.columns * numbers.to(self.columns)[:, None, None])


def matrix_shape(weight: Tensor) -> tuple[int, int]:
    return (1, weight.numel()) if weight.ndim < 2 else (len(weight), weight[0].numel())


def trainable_weights(model: nn.Module, layers: Sequence[str] | None) -> dict[str, nn.Parameter]:
    """Those of the named layers, or of all. If all of them are frozen, all count."""
    modules = dict(model.named_modules(remove_duplicate=False))
    names = [layers] if isinstance(layers, str) else list(layers or [""])
    for name in names:
        if name not in modules:
            raise InputError(f"The model has no layer {name!r}.")
    chosen = {id(weight) for name in names for weight in modules[name].parameters()}
    weights = {
        name: weight
        for name, weight in model.named_parameters()
        if id(weight) in chosen and weight.is_floating_point()
    }
    if not weights:
        raise InputError(f"The layers {', '.join(names)} have no weights.")
    return {name: weight for name, weight in weights.items() if weight.requires_grad} or weights


def _kind(module: nn.Module) -> str | None:
    """How a module seems to use its own `weight`. `Gradients.check` finds where that is wrong."""
    weight = module._parameters.get("weight")
    if weight is None or weight.ndim > 2:
        return None
    if weight.ndim == 1:
        return "scale"
    if isinstance(module, nn.Embedding):
        return "lookup"
    if isinstance(module, nn.Linear):
        return "linear"
    return "transposed" if type(module).__name__ == "Conv1D" else None


def _normalised(module: nn.Module, inputs: Tensor) -> Tensor:
    """What a norm layer multiplies by its weight."""
    if type(module) is nn.LayerNorm:
        return F.layer_norm(inputs, module.normalized_shape, eps=module.eps)
    ones, zeros = (
        functional_call(
            module, {"weight": torch.full_like(module.get_parameter("weight"), n)}, inputs
        )
        for n in (1, 0)
    )
    return ones - zeros


@contextmanager
def _tracking(weights: list[nn.Parameter]) -> Iterator[list[nn.Parameter]]:
    """Let autograd follow `weights`, frozen or not, for the block."""
    with torch.enable_grad(), ExitStack() as stack:
        for weight in weights:
            stack.callback(weight.requires_grad_, weight.requires_grad)
            weight.requires_grad_()
        yield weights


@dataclass(frozen=True)
class _Call:
    """One run of a layer. `probe` is a zero that was added to its output, to catch the gradient."""

    module: nn.Module
    inputs: Tensor
    probe: Tensor


#: Runs a batch, and gives one number for each of its examples.
Objective = Callable[[], Tensor]


class Gradients:
    """The per-example gradients of `weights`. The model's hooks and `.grad` stay as they were.

    The objective must hold the weights of a `fixed` layer constant, also where they are tied.
    """

    def __init__(
        self, model: nn.Module, weights: dict[str, nn.Parameter], fixed: nn.Module | None = None
    ) -> None:
        self._layers = [part for part in model.modules() if _kind(part) and part is not fixed]
        self.weights = weights
        self.shapes = {name: matrix_shape(weight) for name, weight in weights.items()}
        #: Weights whose use has no factors. Autograd gives their gradient, one example at a time.
        self.irregular: list[str] = []

    def tied(self) -> list[str]:
        """The embedding tables that also serve as a linear layer."""
        linear = {id(part.weight) for part in self._layers if _kind(part) == "linear"}
        tables = {id(part.weight) for part in self._layers if _kind(part) == "lookup"}
        return [name for name, weight in self.weights.items() if id(weight) in linear & tables]

    def check(self, objective: Objective, count: int) -> None:
        """Set the factors against autograd on a batch of `count`, and note the weights that differ.

        Each example has a share of its own in the sum, so mixing up examples shows.
        """
        self.irregular = []
        some = next(iter(self.weights.values()))
        # Powers of two round nothing. Some real models amplify rounding a thousandfold.
        shares = 2.0 ** torch.arange(count, device=some.device)
        with _tracking(list(self.weights.values())) as weights:
            total = (objective() * shares).sum()
            expected = torch.autograd.grad(total, weights, materialize_grads=True)
        gaps = {n: widen(own.to_dense()) for n, own in zip(self.weights, expected, strict=True)}
        sizes = {name: gradient.norm() for name, gradient in gaps.items()}
        del expected
        for part in self.factors(objective, count):
            height, width = self.shapes[part.weight]
            if part.columns.shape[2] == width:
                found = part.times(shares).end_to_end().dense(height)
                gaps[part.weight] = gaps[part.weight] - found.view_as(gaps[part.weight])
        noise = max(1e-4, 8 * torch.finfo(some.dtype).eps)
        # Some gradients, such as that of the keys' bias, are zero but for rounding.
        floor = 0.01 * torch.stack(list(sizes.values())).norm()
        self.irregular = [n for n, gap in gaps.items() if gap.norm() > noise * (sizes[n] + floor)]

    def factors(self, objective: Objective, count: int) -> Iterator[Factors]:
        """The factors of a batch of `count` examples, which is 1 if any weight is `irregular`."""
        names = {id(w): name for name, w in self.weights.items() if name not in self.irregular}
        irregular = [self.weights[name] for name in self.irregular]
        calls: list[_Call] = []

        def catch(module: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
            if not (args and isinstance(args[0], Tensor) and isinstance(output, Tensor)):
                return None
            inputs, shape = args[0].detach(), output.shape
            if calls and _kind(module) == "lookup" and output.ndim == 3 and shape[0] == 1:
                # The examples share one row of positions, but each has a gradient of its own.
                shape = torch.Size([max(count, len(calls[0].probe)), *shape[1:]])
                inputs = inputs.expand(shape[0], *inputs.shape[1:])
            calls.append(_Call(module, inputs, output.new_zeros(()).expand(shape).requires_grad_()))
            return output + calls[-1].probe

        with _tracking(irregular):
            with ExitStack() as hooks:
                for module in self._layers:
                    if any(id(w) in names for w in module.parameters(False)):
                        hooks.enter_context(module.register_forward_hook(catch))
                total = objective().sum()
            wanted = [*irregular, *(call.probe for call in calls)]
            if not total.requires_grad:
                raise InputError("The model's output does not depend on the chosen layers.")
            found = list(torch.autograd.grad(total, wanted, allow_unused=True)) if wanted else []
        while calls:  # the last first, so that each is freed once it has been used
            call, gradient = calls.pop(), found.pop()
            if gradient is not None and len(gradient) % count == 0:
                yield from self._of_call(call, gradient, count, names)
        for name, gradient in zip(self.irregular, found, strict=True):
            if gradient is not None:
                height, width = self.shapes[name]
                rows = torch.arange(height, device=gradient.device)[None] if height > 1 else None
                whole = widen(gradient.to_dense()).reshape(1, height, width)
                yield Factors(name, rows, whole, is_whole=True)

    @torch.no_grad()
    def _of_call(
        self, call: _Call, gradient: Tensor, count: int, names: dict[int, str]
    ) -> list[Factors]:
        def by_token(values: Tensor) -> Tensor:
            return widen(values).reshape(count, -1, values.shape[-1])

        module, kind, outputs = call.module, _kind(call.module), by_token(gradient)
        found = []
        if bias := names.get(id(module._parameters.get("bias"))):
            found.append(Factors(bias, None, outputs))
        if (name := names.get(id(module._parameters["weight"]))) is None:
            return found
        if kind == "scale" and call.inputs.shape == gradient.shape:
            found.append(Factors(name, None, outputs * by_token(_normalised(module, call.inputs))))
        elif kind == "lookup" and call.inputs.shape == gradient.shape[:-1]:
            ids = call.inputs.reshape(count, -1).long()
            if isinstance(padding := module.padding_idx, int):  # that row is never trained
                outputs = outputs * (ids != padding)[..., None]
            found.append(Factors(name, ids, outputs))
        elif kind == "linear":
            found.append(Factors(name, outputs, by_token(call.inputs)))
        elif kind == "transposed":
            found.append(Factors(name, by_token(call.inputs), outputs, is_transposed=True))
        return found
