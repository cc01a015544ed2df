"""Running a classifier over many examples: each distinct one once, with no padding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.models import packed
from iaeval_captum.models.anatomy import Anatomy, anatomy_of
from iaeval_captum.models.identity import fingerprint as fingerprint
from iaeval_captum.models.identity import identity as identity
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.runtime.progress import Advance, ignore

#: Makes room for so many rows like those of a batch's output.
Allocate = Callable[[Tensor, int], Tensor]
_Result = TypeVar("_Result")


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def batch_budget(device: torch.device) -> int:
    """Tokens in a batch: enough for fast matrix products, few enough for a CPU's cache."""
    return 2048 if device.type == "cpu" else 16384


def widen(values: Tensor) -> Tensor:
    """The same values in float32 or better."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def float64(values: Tensor) -> Tensor:
    """The same values in float64, which for Apple's MPS device means on the CPU."""
    return (values.cpu() if values.device.type == "mps" else values).double()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients, and restore each module's mode afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        # Leaving inference mode lets callers inside one still take gradients of a loss.
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        for module, mode in modes:
            module.training = mode


def run_packed(anatomy: Anatomy, tokens: Tokens) -> tuple[Tensor, Tensor]:
    """The last layer's input and the logits for one batch."""
    embedded = packed.embed(anatomy, tokens)
    layout = packed.Layout(tokens.offsets, embedded)
    return packed.forward(anatomy, embedded, layout)


def halving(run: Callable[[Any], _Result], batch: Any) -> Iterator[tuple[Any, _Result]]:
    """Give `batch` with `run(batch)`; if the GPU's memory runs out, the same for each half.

    `batch` is anything that can be sliced, such as row numbers. `run` must leave nothing behind
    when it fails. If one example alone does not fit, the error stands.
    """
    try:
        result = run(batch)
    except torch.OutOfMemoryError:
        if len(batch) < 2:
            raise
    else:
        yield batch, result
        return
    # Out here the error has let go of the failed pass's tensors.
    torch.cuda.empty_cache()
    yield from halving(run, batch[: len(batch) // 2])
    yield from halving(run, batch[len(batch) // 2 :])


def _in_memory(like: Tensor, rows: int) -> Tensor:
    return like.new_empty(rows, *like.shape[1:])


def map_examples(
    model: Any,
    tokens: Tokens,
    run: Callable[[Tokens], Sequence[Tensor]],
    is_packed: bool,
    advance: Advance = ignore,
    allocate: Allocate = _in_memory,
) -> list[Tensor]:
    """Apply `run` to batches of distinct examples, and return its outputs in the given order.

    Unless `is_packed`, the examples of a batch are equally long, so none needs padding.
    """
    firsts = tokens.first_copies()
    rows, counts = np.unique(firsts, return_counts=True)
    distinct = tokens.take(rows)
    budget = batch_budget(device_of(model))
    if getattr(model.config, "pad_token_id", None) is None and not is_packed:
        budget = 1  # decoders with no pad token refuse batches
    results: list[Tensor] = []

    def widened(batch: np.ndarray) -> list[Tensor]:
        return [widen(output) for output in run(distinct.take(batch))]

    batches = distinct.by_length(budget, same_length=not is_packed)
    for batch, outputs in chain.from_iterable(halving(widened, batch) for batch in batches):
        results = results or [allocate(output, len(tokens)) for output in outputs]
        for result, output in zip(results, outputs, strict=True):
            result[rows[batch]] = output.to(result.device)
        advance(int(counts[batch].sum()))
    copies = np.flatnonzero(firsts != np.arange(len(firsts)))
    for result in results:
        result[copies] = result[firsts[copies]]
    return results


def logits(model: Any, tokens: Tokens, advance: Advance = ignore) -> Tensor:
    """The outputs of a Hugging Face classifier or regressor, (examples, outputs)."""

    def run_plain(batch: Tokens) -> tuple[Tensor]:
        return (model(**batch.padded(None, device_of(model)), return_dict=True).logits,)

    anatomy = anatomy_of(model)
    run = run_plain if anatomy is None else partial(run_packed, anatomy)
    with evaluating(model):
        return map_examples(model, tokens, run, anatomy is not None, advance)[-1]


def probabilities(model: Any, tokens: Tokens, advance: Advance = ignore) -> np.ndarray:
    """Class probabilities from a Hugging Face classifier, (examples, classes)."""
    return logits(model, tokens, advance).softmax(-1).cpu().numpy()
