"""Running a caller's loss in float64, one term an example."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

LossFunction = Callable[..., Tensor]


def _binary_cross_entropy(logits: Tensor, targets: Tensor, **options: Any) -> Tensor:
    """Torch's own gradient, `sigmoid(z) - y`, rounds to zero for a confident positive."""
    positive = 1 if options.get("pos_weight") is None else options["pos_weight"]
    losses = -positive * targets * F.logsigmoid(logits) - (1 - targets) * F.logsigmoid(-logits)
    if options.get("weight") is not None:
        losses = losses * options["weight"]
    return {"mean": losses.mean(), "sum": losses.sum()}.get(options["reduction"], losses)


class Precise(TorchFunctionMode):
    """Adapts the losses of `torch.nn.functional`, which the loss modules call too.

    Their weights follow the logits' precision and device, a column of labels is the same as a
    flat list, and a mean is always over the examples.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is Tensor.float:
            return args[0].double()
        if getattr(func, "__module__", "") != F.__name__ or "reduction" not in kwargs:
            return func(*args, **kwargs)

        def match(value: Any) -> Any:
            is_float = isinstance(value, Tensor) and value.is_floating_point()
            return value.to(args[0]) if is_float else value

        outputs, targets, *others = map(match, args)
        kwargs = {key: match(value) for key, value in kwargs.items()}
        if targets.numel() == outputs.numel():
            targets = targets.reshape(outputs.shape)
        elif outputs.ndim == 2 and targets.numel() == len(outputs):
            targets = targets.reshape(-1)
        if func is F.binary_cross_entropy_with_logits:
            return _binary_cross_entropy(outputs, targets, **kwargs)
        if func in (F.cross_entropy, F.nll_loss) and kwargs["reduction"] == "mean":
            # Torch divides by the batch's summed class weights, which would tie each example's
            # term to the labels of the others.
            return func(outputs, targets, *others, **kwargs | {"reduction": "none"}).mean()
        return func(outputs, targets, *others, **kwargs)
