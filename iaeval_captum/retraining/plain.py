"""Fine-tuning through the model's own forward pass. It works for any architecture and task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.models.inference import batch_budget, device_of
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.products import round_rows, token_losses, vocabulary_loss
from iaeval_captum.models.tasks import IGNORED
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.models.transfers import Send, sent_ahead
from iaeval_captum.retraining.examples import GENERATED, Encoded, as_example, length_of
from iaeval_captum.retraining.lora import sharing
from iaeval_captum.retraining.optimiser import AdamW
from iaeval_captum.retraining.recipe import Recipe, in_parts
from iaeval_captum.retraining.shortcuts import Places, Shortcuts, Shortened, packing_of
from iaeval_captum.retraining.subsets import Group
from iaeval_captum.retraining.tables import Tables
from iaeval_captum.runtime.progress import Advance


@dataclass
class _Batch:
    inputs: dict[str, Tensor]
    places: Places
    #: With logits only at `places.labelled`: the label at each, and the example that it is in.
    targets: tuple[Tensor, Tensor] | None = None


class PlainEngine:
    """Trains one copy of `model` in place, from the same start each time."""

    def __init__(self, model: Any, task: Any, recipe: Recipe, shortcuts: Shortcuts | None) -> None:
        self._task, self._recipe, self._device = task, recipe, device_of(model)
        self._is_stock, self._shortcuts = shortcuts is not None, shortcuts or Shortcuts()
        self._tables, shared = None, [w for w in model.parameters() if not w.requires_grad]
        if self._shortcuts.words is not None:
            words = model.get_submodule(self._shortcuts.words)
            self._tables, shared = Tables([words]), [*shared, words.weight]
        self._model = sharing(model, shared)
        self._shortened = Shortened(self._model, shortcuts) if shortcuts else None
        own, start = (
            dict([*one.named_parameters(), *one.named_buffers()]) for one in (self._model, model)
        )
        #: Each tensor that training may change, and its first value.
        self._state = {name: (w, start[name]) for name, w in own.items() if w is not start[name]}
        self._weights = [weight for weight, _ in self._state.values() if weight.requires_grad]
        self._pad = getattr(model.config, "pad_token_id", None)
        self.release()

    def release(self) -> None:
        """Give back the optimiser's memory."""
        self._moments: list[list[Tensor]] = []

    @torch.no_grad()
    def _reset(self) -> None:
        for tensor, start in self._state.values():
            tensor.copy_(start)
        self._moments = self._moments or [list(map(torch.empty_like, self._weights)) for _ in "12"]
        torch._foreach_zero_([*self._moments[0], *self._moments[1]])

    def _collate(self, examples: Sequence[Encoded]) -> dict[str, Tensor]:
        batch = self._task.collate(list(map(as_example, examples)), self._pad)
        if getattr(self._model.config, "summary_type", None) == "last":  # XLNet's last column
            mask = batch["attention_mask"]
            order = mask.argsort(dim=-1, stable=True)  # moves the padding to the left
            aligned = [key for key in batch if key != "labels" or self._task.data == "tags"]
            batch |= {key: batch[key].gather(-1, order) for key in aligned}
        return batch

    def _prepare(self, batch: dict[str, Tensor], send: Send, table: Tensor | None) -> _Batch:
        """`table` has the embedding rows that are being trained; after training it is `None`."""
        ids, inputs = batch["input_ids"].numpy(), {k: send(v.numpy()) for k, v in batch.items()}
        ready = _Batch(inputs, Places(ids.shape))
        if self._shortcuts.unpadded and self._device.type == "cpu":
            ready.places.packing = packing_of(batch["attention_mask"].numpy(), send)
        if self._tables is not None and table is not None:
            ready.places.words = table, send(np.searchsorted(self._tables.indices, ids))
        elif self._tables is not None:
            table, places = self._tables.read([ids.ravel()])
            ready.places.words = table, send(places)
        if self._shortcuts.head is not None:
            labels = self._task.aligned(batch["labels"]).numpy()
            real = np.flatnonzero(labels != IGNORED)
            fillers = 0, round_rows(len(real) or 1) - len(real)
            ready.places.labelled = send(np.pad(real, fillers))
            targets = np.pad(labels.ravel()[real], fillers, constant_values=IGNORED)
            ready.targets = send(targets), send(np.pad(real // labels.shape[1], fillers))
        return ready

    def _logits(self, batch: _Batch) -> Tensor:
        if self._shortened is not None:
            self._shortened.places = batch.places
        with self._recipe.autocast(self._device):
            return self._task.logits(self._model, batch.inputs).float()

    def _at_head(self, work: Callable[..., Tensor], batch: _Batch, *others: Tensor) -> Tensor:
        head, states = self._model.get_submodule(self._shortcuts.head), self._logits(batch)
        with self._recipe.autocast(self._device):
            return work(states, head.weight, head.bias, *others)

    def _loss(self, batch: _Batch, shares: Tensor) -> Tensor:
        labels = batch.inputs["labels"]
        if batch.targets is None:
            return (self._task.losses(self._logits(batch), labels) * shares).sum()
        targets, owners = batch.targets
        shares = (shares / self._task.weights(labels).clamp(min=1))[owners] * (targets != IGNORED)
        return self._at_head(vocabulary_loss, batch, targets, shares)

    def train(self, group: Group, parts: int, advance: Advance) -> None:
        """The group's one model, with each batch in at most so many `parts`."""
        (rows,), (kept,) = group.rows, group.kept
        self._reset()
        self._model.train()
        table, state = None, [self._weights, *self._moments]
        if self._tables is not None:
            ids = [group.examples[row]["input_ids"] for row in rows]
            table, _ = self._tables.start([np.concatenate([[self._pad or 0], *ids])])
            more = table, torch.zeros_like(table), torch.zeros_like(table)
            state = [[own, *others] for own, others in zip(more, state, strict=True)]
        optimiser = AdamW(state[0], state[1], state[2], self._recipe, self._is_stock and parts == 1)

        def prepare(step: tuple[np.ndarray, float], send: Send) -> tuple[list[Any], float]:
            pieces = in_parts(step[0], parts)
            batches = [self._collate([group.examples[row] for row in rows[p]]) for p in pieces]
            weights = [self._task.weights(batch["labels"]).numpy() for batch in batches]
            total = sum(own.sum() for own in weights) or 1  # removed examples still count here
            shares = [own * kept[piece] / total for own, piece in zip(weights, pieces, strict=True)]
            return [
                (self._prepare(batch, send, table), send(share.astype(np.float32)))
                for batch, share in zip(batches, shares, strict=True)
            ], step[1]

        with closing(optimiser), seeded(self._recipe.seed, self._device):
            for batches, rate in sent_ahead(self._recipe.steps(len(rows)), prepare, self._device):
                optimiser.step((self._loss(*batch) for batch in batches), rate)
                if self._tables is not None:
                    self._tables.decay *= 1 - rate * self._recipe.weight_decay
                advance(1)

    def _in_batches(self, tests: Sequence[Encoded], parts: int) -> Iterator[np.ndarray]:
        budget = batch_budget(self._device) // parts
        if self._task.data in GENERATED and self._shortcuts.head is None:
            budget //= 4  # each token has logits for the whole vocabulary
        sizes = Tokens(np.empty(0), None, np.cumsum([0, *map(length_of, tests)]))
        return sizes.by_length(budget, same_length=not self._shortcuts.unpadded)

    @torch.no_grad()
    def predict(self, group: Group, parts: int) -> np.ndarray:
        """What the group asks of the trained model: (1, tests, values)."""
        self._model.eval()
        tests = [group.tests[row] for row in group.test_rows[0]]
        order, results = list(self._in_batches(tests, parts)), []

        def prepare(rows: np.ndarray, send: Send) -> _Batch:
            return self._prepare(self._collate([tests[row] for row in rows]), send, None)

        for batch in sent_ahead(order, prepare, self._device):
            if group.probabilities:
                results.append(self._logits(batch).softmax(-1))
            elif batch.targets is not None:
                targets, owners = batch.targets
                losses = self._at_head(token_losses, batch, targets)[:, None]
                results.append(
                    -losses.new_zeros(batch.places.shape[0], 1).index_add(0, owners, losses)
                )
            else:
                outputs = self._task.outputs(self._logits(batch), batch.inputs["labels"])
                results.append(outputs[:, None])
        return torch.cat(results).cpu().numpy()[None, np.argsort(np.concatenate(order))]

    def export(self) -> dict[str, Tensor]:
        """All that training has changed, by name."""
        changed = {name: tensor for name, (tensor, _) in self._state.items()}
        if self._tables is not None:
            changed[f"{self._shortcuts.words}.weight"] = self._tables.whole()[0]
        return changed
