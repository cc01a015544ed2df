"""Finding a model's last linear layer, and reading what goes into it and out of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.influence.batches import Batch
from iaeval_captum.models.inference import widen
from iaeval_captum.models.loading import base_of

_OTHERS = "Use kernel or tracin."


@contextmanager
def hooked(layers: Sequence[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_hook(hook, with_kwargs=True))
        yield


def _is_linear(module: nn.Module) -> bool:
    """PEFT's wrapper of a linear layer is one too, with whichever adapter is active."""
    inner = (module._modules.get(name) for name in ("base_layer", "original_module"))
    return any(isinstance(part, nn.Linear) for part in (module, *inner))


def linear_layers(model: nn.Module) -> list[nn.Module]:
    return list(filter(_is_linear, model.modules()))


def noise_of(layer: Any) -> float:
    """How far rounding may move a result in the layer's precision."""
    return max(1e-4, 8 * torch.finfo(layer.weight.dtype).eps)


def _weighted_parts(module: nn.Module) -> Iterator[nn.Module]:
    """The modules in `module` that have weights. A wrapped linear layer counts as one."""
    if _is_linear(module) or any(True for _ in module.parameters(False)):
        yield module
    if not _is_linear(module):
        for child in module.children():
            yield from _weighted_parts(child)


def named_layer(
    model: nn.Module, final_fc_layer: str | nn.Module | None, layers: Sequence[str] | None = None
) -> nn.Module | None:
    """The linear layer that the caller named through either argument, if any."""
    names: list[Any] = [layers] if isinstance(layers, str) else list(layers or [])
    names += [] if final_fc_layer is None else [final_fc_layer]
    if not names:
        return None
    modules = dict(base_of(model).named_modules(remove_duplicate=False))
    modules |= model.named_modules(remove_duplicate=False)
    found: set[nn.Module] = set()
    for name in names:
        module = modules.get(name) if isinstance(name, str) else name
        if module is None or module not in modules.values():
            raise InputError(f"The model has no layer {name!r}.")
        found.update(_weighted_parts(module))
    if list(map(_is_linear, found)) != [True]:
        linear = [name for name, part in modules.items() if _is_linear(part)]
        inside = [name for name in linear if modules[name] in found] or linear
        raise InputError(
            "These methods use the last linear layer alone. Name that layer"
            + (f", such as {inside[-1]!r}," if inside else "")
            + " or name none to have it found."
        )
    return found.pop()


def check_is_last(model: nn.Module, named: nn.Module | None, last: Any) -> None:
    if named is not None and named not in last.modules():
        names = {module: name for name, module in model.named_modules()}
        raise InputError(f"The last linear layer is {names[last]!r}, not {names[named]!r}.")


class LastLayer:
    """The linear layer that runs last, and the *tail*: whatever the model does after it."""

    def __init__(self, model: nn.Module, probe: Batch, named: nn.Module | None) -> None:
        self._model, self._probe = model, probe
        calls: list[Any] = []
        with hooked(linear_layers(model), lambda module, *_: calls.append(module)):
            probe.run(model)
        if not calls:
            raise InputError("The model runs no torch.nn.Linear layer.")
        # A named layer may run before that of another head; `read` checks it feeds the output.
        self.layer: Any = named if named in calls else calls[-1]
        check_is_last(model, named, self.layer)
        self._last_run = calls[-1]
        if calls.count(self.layer) > 1:
            raise InputError(f"The last linear layer runs more than once in a pass. {_OTHERS}")
        self.has_tail = self.flat = False
        self.read(probe)

    def read(self, batch: Batch, check: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """The layer's input and output, one row an example, and the model's output.

        Without `check`, no value is compared, so the host need not wait for a GPU.
        """
        seen: list[Tensor] = []

        def keep(_: nn.Module, args: Any, kwargs: Any, output: Tensor) -> None:
            seen.extend([args[0] if args else kwargs["input"], output.clone()])

        with hooked([self.layer], keep):
            output = torch.atleast_1d(batch.run(self._model))
        features, logits = seen
        if logits.ndim == 3 and output.ndim == 2 and logits.shape[::2] == output.shape:
            # Decoders apply the layer at every position and return one of them.
            same = (logits == output[:, None]).all(-1)
            if not check or same.any(1).all():
                places = (same * torch.arange(same.shape[1], device=same.device)).argmax(1)
                rows = torch.arange(len(places), device=same.device)
                features, logits = features[rows, places], logits[rows, places]
        is_regrouped = output.ndim == 2 and len(output) != len(logits)  # as in multiple choice
        if logits.ndim != 2 or logits.numel() != output.numel() or is_regrouped:
            check_is_last(self._model, self.layer, self._last_run)
            raise InputError(
                f"The last linear layer gives {tuple(logits.shape)} and the model "
                f"{tuple(output.shape)}. Both must be one row of logits an example. {_OTHERS}"
            )
        self.flat = output.ndim == 1 and logits.shape[1] == 1
        output = output.reshape(logits.shape)
        if check and not torch.equal(logits, output) and logits.isfinite().all():
            check_is_last(self._model, self.layer, self._last_run)
            self.has_tail = True
        return widen(features), widen(logits), widen(output)

    def tail(self, logits: Tensor) -> Tensor:
        """What the model would return if the layer gave `logits`. It keeps their gradient."""
        tracking = torch.is_grad_enabled()

        def replace(*_: Any) -> Tensor:
            torch.set_grad_enabled(tracking)
            return logits.clone()

        with torch.no_grad(), hooked([self.layer], replace):
            return self._probe.run(self._model).reshape(logits.shape)

    def check_tail(self, logits: Tensor, outputs: Tensor) -> None:
        """Refuse a model whose output depends on more than the layer's output."""
        try:
            # Reversed, so that the rows do not line up with the probe's own.
            noise = noise_of(self.layer)
            same = torch.allclose(self.tail(logits.flip(0)), outputs.flip(0), noise, noise)
        except RuntimeError:
            same = False
        if not same:
            raise InputError(
                "The model's output is not a function of its last linear layer's output alone. "
                "Name the layer with final_fc_layer, or wrap the model to return its logits."
            )
