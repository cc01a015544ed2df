"""Finding a model's last linear layer, and reading what goes into it and out of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.influence.batches import Batch
from iaeval_captum.models.inference import widen


@contextmanager
def _hooked(layers: Sequence[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_hook(hook, with_kwargs=True))
        yield


def _output(model: nn.Module, batch: Batch) -> Tensor:
    result = batch.run(model)
    if isinstance(result, Mapping):
        result = result.get("logits")
    elif isinstance(result, tuple | list):
        result = result[0]
    if not isinstance(result, Tensor):
        raise InputError("The model must return a tensor, or an output that has logits.")
    return result


def named_layer(
    model: nn.Module, final_fc_layer: str | nn.Module | None, layers: Sequence[str] | None = None
) -> nn.Linear | None:
    """The linear layer that the caller named through either argument, if any."""
    modules = dict(model.named_modules(remove_duplicate=False))
    found = set()
    names = [layers] if isinstance(layers, str) else list(layers or [])
    for name in names if final_fc_layer is None else [*names, final_fc_layer]:
        module = modules.get(name) if isinstance(name, str) else name
        if module not in modules.values():
            raise InputError(f"The model has no layer {name!r}.")
        assert module is not None
        found |= {part for part in module.modules() if any(True for _ in part.parameters(False))}
    if (names or final_fc_layer is not None) and [type(part) for part in found] != [nn.Linear]:
        linear = [name for name, part in modules.items() if isinstance(part, nn.Linear)]
        inside = [name for name in linear if modules[name] in found] or linear
        raise InputError(
            "These methods use the last linear layer alone. Name that layer"
            + (f", such as {inside[-1]!r}," if inside else "")
            + " or name none to have it found."
        )
    return next((part for part in found if isinstance(part, nn.Linear)), None)


def check_is_last(model: nn.Module, named: nn.Linear | None, last: nn.Linear) -> None:
    if named is not None and named is not last:
        names = {module: name for name, module in model.named_modules()}
        raise InputError(f"The last linear layer is {names[last]!r}, not {names[named]!r}.")


class LastLayer:
    """The linear layer that runs last, and the *tail*: whatever the model does after it."""

    def __init__(self, model: nn.Module, probe: Batch, named: nn.Linear | None) -> None:
        self._model, self._probe = model, probe
        calls: list[nn.Linear] = []
        linear = [module for module in model.modules() if isinstance(module, nn.Linear)]
        with _hooked(linear, lambda module, *_: calls.append(module)):
            _output(model, probe)
        if not calls:
            raise InputError("The model runs no torch.nn.Linear layer.")
        # A named layer may run before that of another head; `read` checks it feeds the output.
        self.layer = named if named in calls else calls[-1]
        check_is_last(model, named, self.layer)
        self._last_run = calls[-1]
        if calls.count(self.layer) > 1:
            raise InputError("The last linear layer runs more than once in a forward pass.")
        #: How far rounding may move a result in the layer's precision.
        self.noise = max(1e-4, 8 * torch.finfo(self.layer.weight.dtype).eps)
        self.has_tail = self.flat = False
        self.read(probe)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The layer's input and output, one row an example, and the model's output."""
        seen: list[Tensor] = []

        def keep(_: nn.Module, args: Any, kwargs: Any, output: Tensor) -> None:
            seen.extend([args[0] if args else kwargs["input"], output.clone()])

        with _hooked([self.layer], keep):
            output = torch.atleast_1d(_output(self._model, batch))
        features, logits = seen
        if logits.ndim == 3 and output.ndim == 2 and logits.shape[::2] == output.shape:
            # Decoders apply the layer at every position and return one of them.
            same = (logits == output[:, None]).all(-1)
            if same.any(1).all():
                places = (same * torch.arange(same.shape[1], device=same.device)).argmax(1)
                rows = torch.arange(len(places), device=same.device)
                features, logits = features[rows, places], logits[rows, places]
        if logits.ndim != 2 or logits.numel() != output.numel():
            check_is_last(self._model, self.layer, self._last_run)
            raise InputError(
                f"The last linear layer gives {tuple(logits.shape)} and the model "
                f"{tuple(output.shape)}. Both must be one row of logits an example."
            )
        self.flat = output.ndim == 1 and logits.shape[1] == 1
        output = output.reshape(logits.shape)
        if not torch.equal(logits, output) and logits.isfinite().all():
            check_is_last(self._model, self.layer, self._last_run)
            self.has_tail = True
        return widen(features), widen(logits), widen(output)

    def tail(self, logits: Tensor) -> Tensor:
        """What the model would return if the layer gave `logits`. It keeps their gradient."""
        tracking = torch.is_grad_enabled()

        def replace(*_: Any) -> Tensor:
            torch.set_grad_enabled(tracking)
            return logits.clone()

        with torch.no_grad(), _hooked([self.layer], replace):
            return _output(self._model, self._probe).reshape(logits.shape)

    def check_tail(self, logits: Tensor, outputs: Tensor) -> None:
        """Refuse a model whose output depends on more than the layer's output."""
        try:
            # Reversed, so that the rows do not line up with the probe's own.
            same = torch.allclose(
                self.tail(logits.flip(0)), outputs.flip(0), self.noise, self.noise
            )
        except RuntimeError:
            same = False
        if not same:
            raise InputError(
                "The model's output is not a function of its last linear layer's output alone. "
                "Name the layer with final_fc_layer, or wrap the model to return its logits."
            )
