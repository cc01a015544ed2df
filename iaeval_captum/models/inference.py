"""Running a model over many examples: each distinct one once, with no padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.models import packed
from iaeval_captum.models.anatomy import Anatomy, Body, anatomy_of, body_of
from iaeval_captum.models.identity import fingerprint as fingerprint
from iaeval_captum.models.identity import identity as identity
from iaeval_captum.models.loading import longest_input
from iaeval_captum.models.tokens import Tokens, by_length, to_device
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


def float64_device(device: torch.device) -> torch.device:
    """`device`, or the CPU in place of Apple's MPS, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def float64(values: Tensor) -> Tensor:
    """The same values in float64, on their own device if it has that type."""
    return values.to(float64_device(values.device)).double()


def check_tokens(model: Any, tokens: Tokens, name: Callable[[int], str]) -> None:
    """Refuse examples that the model has no embeddings for. `name` says what a row is called."""
    if not tokens.lengths.all():
        raise InputError(f"{name(int(tokens.lengths.argmin()))} has no tokens.")
    tables = [key for key, part in model.named_modules() if isinstance(part, nn.Embedding)]
    has_positions = any(key.endswith(("position_embeddings", "wpe")) for key in tables)
    row, limit = int(tokens.lengths.argmax()), longest_input(model)
    if has_positions and tokens.lengths[row] > limit:
        raise InputError(
            f"{name(row)} has {tokens.lengths[row]} tokens, but the model takes {limit}. "
            f"Tokenise with truncation=True and max_length={limit}."
        )
    for kind, values, size in (
        ("token", tokens.ids, getattr(model.config, "vocab_size", 0)),
        ("segment", tokens.types, getattr(model.config, "type_vocab_size", 0)),
    ):
        if values is not None and 0 < size <= values.max():
            row = int(np.searchsorted(tokens.offsets, values.argmax(), "right")) - 1
            raise InputError(
                f"{name(row)} has {kind} id {values.max()}, but the model's ids end at "
                f"{size - 1}. Use the model's own tokenizer."
            )


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients, and restore each module's mode afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    if any(mode for _, mode in modes):
        model.eval()
    try:
        # Leaving inference mode lets callers inside one still take gradients of a loss.
        with torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        for module, mode in modes:
            if module.training != mode:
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


def map_rows(
    firsts: np.ndarray,
    batches: Callable[[np.ndarray], Iterable[np.ndarray]],
    run: Callable[[np.ndarray], Sequence[Tensor]],
    advance: Advance = ignore,
    allocate: Allocate | None = None,
) -> list[Tensor]:
    """`run`'s outputs for every row. A copy of an earlier row, by `firsts`, is not run again.

    `batches` groups the distinct rows that it is given, by their places among them.
    """
    distinct, counts = np.unique(firsts, return_counts=True)
    results: list[Tensor] = []
    for batch in batches(distinct):
        for part, outputs in halving(lambda places: run(distinct[places]), batch):
            outputs = [widen(output) for output in outputs]
            results = results or [(allocate or _in_memory)(like, len(firsts)) for like in outputs]
            for result, output in zip(results, outputs, strict=True):
                result[to_device(distinct[part], result.device)] = output.to(result.device)
            advance(int(counts[part].sum()))
    copies = np.flatnonzero(firsts != np.arange(len(firsts)))
    for result in results:
        result[copies] = result[firsts[copies]]
    return results


def map_examples(
    model: Any,
    tokens: Tokens,
    run: Callable[[Tokens], Sequence[Tensor]],
    is_packed: bool,
    advance: Advance = ignore,
    allocate: Allocate | None = None,
) -> list[Tensor]:
    """Apply `run` to batches of distinct examples, and return its outputs in the given order.

    Unless `is_packed`, the examples of a batch are equally long, so none needs padding.
    """
    budget = batch_budget(device_of(model))
    if getattr(model.config, "pad_token_id", None) is None and not is_packed:
        budget = 1  # decoders with no pad token refuse batches
    return map_rows(
        tokens.first_copies(),
        lambda rows: by_length(tokens.lengths[rows], budget, same_length=not is_packed),
        lambda rows: run(tokens.take(rows)),
        advance,
        allocate,
    )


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


def _packed_means(body: Body, tokens: Tokens) -> tuple[Tensor]:
    embedded = packed.embed(body, tokens)
    layout = packed.Layout(tokens.offsets, embedded)
    states = widen(packed.encode(body, embedded, layout))
    lengths = to_device(tokens.lengths, states.device)
    return (torch.segment_reduce(states, "mean", lengths=lengths),)


def _plain_means(model: Any, tokens: Tokens) -> tuple[Tensor]:
    states = model(**tokens.padded(None, device_of(model)), return_dict=True).last_hidden_state
    return (widen(states).mean(1),)


def mean_states(model: Any, tokens: Tokens, advance: Advance = ignore) -> Tensor:
    """The mean of each example's last hidden states, (examples, width), in float32 or better."""
    body = body_of(model)
    run = partial(_plain_means, model) if body is None else partial(_packed_means, body)
    with evaluating(model):
        return map_examples(model, tokens, run, body is not None, advance)[0]
