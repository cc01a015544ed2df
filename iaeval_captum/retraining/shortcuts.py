"""Work that a model's own forward pass can do without, whatever its architecture.

- Linear layers skip the padded positions.
- Of the word embeddings, only the rows that are read are trained.
- A language model computes logits only at the positions that have a label.
- The tanh form of GELU takes one operation, not eight.
- DeBERTa projects only the relative positions that a batch can reach.

Dropout sees the same shapes as before, so it draws the same masks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from iaeval_captum.models.identity import is_unmodified
from iaeval_captum.models.inference import device_of, evaluating
from iaeval_captum.models.products import linear, regroup, round_rows
from iaeval_captum.models.tasks import Task
from iaeval_captum.models.transfers import Send
from iaeval_captum.retraining.examples import GENERATED, Encoded, is_built_in

#: A narrower layer, such as a LoRA factor, costs less than moving its rows.
_LEAST_WIDTH = 64


@dataclass(frozen=True)
class Shortcuts:
    """The modules of one model, by name, that each shortcut is safe for."""

    unpadded: frozenset[str] = frozenset()
    words: str | None = None
    head: str | None = None


def _wide_layers(model: Any) -> dict[str, Any]:
    return {
        name: part
        for name, part in model.named_modules()
        if type(part) in (nn.Linear, Conv1D) and min(part.weight.shape) >= _LEAST_WIDTH
    }


@contextmanager
def _hooked(hooks: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    with ExitStack() as stack:
        for module, hook in hooks.items():
            stack.enter_context(module.register_forward_hook(hook))
        yield


def find_shortcuts(model: Any, task: Task, example: Encoded) -> Shortcuts | None:
    """Try each shortcut on a small padded batch, and keep those that change no logit.

    So a model that mixes padding into real tokens, as by a convolution, keeps its padding. There
    are none for a model or a task that runs code of its own.
    """
    if not is_built_in(task) or not all(map(is_unmodified, model.modules())):
        return None
    ends = {key: ids[-4:].tolist() for key, ids in example.items() if key != "labels"}
    rows = [
        {key: ids[:1] * more + ids for key, ids in ends.items()} | {"labels": ends["input_ids"][:2]}
        for more in (3, 0, 1)
    ]
    batch = task.collate(rows, model.config.pad_token_id)
    batch = {key: value.to(device_of(model)) for key, value in batch.items()}
    is_real = batch["attention_mask"].bool()
    layers, names = _wide_layers(model), {part: name for name, part in model.named_modules()}
    words = model.get_input_embeddings()
    head = model.get_output_embeddings() if task.data in GENERATED else None
    seen: dict[Any, list[Tensor]] = defaultdict(list)

    def run(hooks: Mapping[Any, Callable[..., Any]]) -> Tensor:
        with evaluating(model), _hooked(hooks):
            return task.logits(model, batch)

    def real(logits: Tensor) -> Tensor:
        return logits[is_real] if logits.shape[:-1] == is_real.shape else logits

    def watch(module: Any, inputs: Any, _: Any) -> None:
        seen[module] += inputs[:1]

    expected = run(dict.fromkeys([words, *layers.values()], watch))
    unpadded = [
        part
        for part in layers.values()
        # A layer may also get what is no batch at all, such as a table of relative positions.
        if {x.shape[:-1] for x in seen[part] if len(x) == len(rows)} == {is_real.shape}
    ]
    spoil = dict.fromkeys(
        unpadded, lambda _, __, y: y if y.shape[:-1] != is_real.shape else _spoilt(y, is_real)
    )
    if not torch.allclose(real(run(spoil)), real(expected), rtol=1e-4, atol=1e-5):
        unpadded = []
    has_own_rows = (
        type(words) is nn.Embedding
        and words.weight.requires_grad
        and words.max_norm is None
        and sum(w is words.weight for _, w in model.named_parameters(remove_duplicate=False)) == 1
        and len(seen[words]) == 1  # GPT-2 looks up any segment ids there too
        and torch.equal(seen[words][0], batch["input_ids"])
    )
    is_last = False
    if type(head) is nn.Linear:
        marker = torch.linspace(-99, 99, head.in_features, device=is_real.device)[None]
        with suppress(RuntimeError, IndexError):  # BART adds a bias to the head's output
            is_last = torch.equal(run({head: lambda *_: marker.clone()}), marker)
    return Shortcuts(
        frozenset(names[part] for part in unpadded),
        names[words] if has_own_rows else None,
        names[head] if is_last else None,
    )


def _spoilt(values: Tensor, is_real: Tensor) -> Tensor:
    return values.masked_fill(~is_real[..., None], 1.0)


@dataclass
class Places:
    """Where one batch's shortcuts read and write."""

    shape: tuple[int, ...]
    #: The padded position of each packed row, and the packed row of each padded position.
    packing: tuple[Tensor, Tensor] | None = None
    #: Some rows of the word embeddings, and each token's place among them.
    words: tuple[Tensor, Tensor] | None = None
    #: The positions that have a label.
    labelled: Tensor | None = None


def packing_of(mask: np.ndarray, send: Send) -> tuple[Tensor, Tensor] | None:
    """The arguments of `regroup` for an attention mask, if it has any padding."""
    real = np.flatnonzero(mask)
    if len(real) == mask.size:
        return None
    rows = np.full(round_rows(len(real) + 1), mask.argmin())
    inverse = np.full(mask.size, len(real))
    rows[: len(real)], inverse[real] = real, np.arange(len(real))
    return send(rows), send(inverse)


def _tanh_gelu(values: Tensor) -> Tensor:
    return F.gelu(values, approximate="tanh")


def _near_positions(
    attention: Any, span: int, query: Tensor, key: Tensor, offsets: Any, table: Tensor, scale: int
) -> Tensor:
    """DeBERTa's scores for relative positions, from the middle of their `table`.

    Up to half of `span`, each offset has a row of its own; beyond that they share rows.
    """
    length = max(query.shape[-2], key.shape[-2])
    near = attention.pos_ebd_size = length if 2 * length <= span else span
    middle = table[span - near : span + near]
    return type(attention).disentangled_attention_bias(
        attention, query, key, offsets, middle, scale
    )


class Shortened:
    """Makes the layers of `model`, a private copy, take `shortcuts` for the batch in `places`."""

    def __init__(self, model: Any, shortcuts: Shortcuts) -> None:
        self.places = Places(())
        # On a GPU, the further operations would cost more than small batches' padding does.
        for name, part in _wide_layers(model).items() if device_of(model).type == "cpu" else ():
            weights = part.weight, part.bias, type(part) is Conv1D
            part.forward = partial(self._linear, *weights, name in shortcuts.unpadded)
        for part in model.modules():
            if type(part) is NewGELUActivation:
                part.forward = _tanh_gelu
            elif type(part).__module__.endswith("deberta_v2") and hasattr(part, "pos_ebd_size"):
                part.disentangled_attention_bias = partial(_near_positions, part, part.pos_ebd_size)
        if shortcuts.words is not None:
            model.get_submodule(shortcuts.words).forward = self._embed
        if shortcuts.head is not None:
            model.get_submodule(shortcuts.head).forward = self._labelled_states

    def _linear(
        self, weight: Tensor, bias: Tensor | None, transposed: bool, unpadded: bool, values: Tensor
    ) -> Tensor:
        weight, packing = weight.T if transposed else weight, self.places.packing
        rows = values.reshape(-1, values.shape[-1])
        if unpadded and packing is not None and values.shape[:-1] == self.places.shape:
            rows = regroup(linear(regroup(rows, *packing), weight, bias), *packing[::-1])
        else:
            rows = linear(rows, weight, bias)
        return rows.view(*values.shape[:-1], -1)

    def _embed(self, ids: Tensor) -> Tensor:
        assert self.places.words is not None
        table, places = self.places.words
        return F.embedding(places.view(ids.shape), table)

    def _labelled_states(self, values: Tensor) -> Tensor:
        """The model gives these in place of logits. The engine applies the head with the loss."""
        assert self.places.labelled is not None
        return values.flatten(0, 1).index_select(0, self.places.labelled)
