"""A causal language model that gives each token's loss."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM

from iaeval_captum.errors import InputError
from iaeval_captum.gec.metrics.causal.attention import tree_reach, tree_states
from iaeval_captum.gec.metrics.causal.layers import Product, Vocabulary, speed_up
from iaeval_captum.gec.metrics.causal.tree import Tree, prefix_trees
from iaeval_captum.gec.metrics.neural import load_whole
from iaeval_captum.models.identity import fingerprint, identity, weights_hash
from iaeval_captum.models.inference import halving, widen
from iaeval_captum.models.loading import longest_input
from iaeval_captum.models.tokens import Tokens, to_device

#: A batch's losses, still on the device, and where each sequence's lie among them.
_Losses = tuple[torch.Tensor, list[np.ndarray]]


class CausalModel:
    """Scores over the prefix tree where that is exact, and else in batches with no padding."""

    @torch.no_grad()
    def __init__(
        self,
        source: str | PathLike[str],
        device: torch.device,
        budget: int | None,
        products: torch.dtype,
    ) -> None:
        # Only eager attention is sure to follow the configuration: SDPA drops soft-capping.
        what = "a causal language model"
        self.model = load_whole(
            AutoModelForCausalLM, source, device, what, attn_implementation="eager"
        )
        self._budget, self._products = budget, products
        # Taken now, since the faster layers hide their weights.
        self._as_loaded = identity(self.model)
        self.size = self.model.num_parameters()
        self.positions = longest_input(self.model)
        self.words = self.model.get_input_embeddings().weight.shape[0]
        self.reach = tree_reach(self.model.config)
        # An adapter's layers read one another's weights, which the faster layers hide.
        has_adapter = any(hasattr(layer, "base_layer") for layer in self.model.modules())
        if self.reach and (has_adapter or not self._tree_agrees()):
            self.reach = 0
        if self.reach:
            speed_up(self.model.base_model, self.budget, products)
        elif self._looks_ahead():
            raise InputError(f"{source} is not a causal language model: it sees later tokens.")
        elif products != torch.float32:
            raise InputError(f"{source} runs in float32 only: it is not scored over a prefix tree.")

    @property
    def budget(self) -> int:
        """Tokens in a forward pass."""
        return self._budget or (1024 if self.model.device.type == "cpu" else 16384)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.model.get_output_embeddings(), self.budget, self._products)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "vocabulary"}

    def identity(self) -> str | None:
        current = weights_hash if self.reach else fingerprint
        return self._as_loaded and self._as_loaded + current(self.model)

    def move_to(self, device: torch.device) -> None:
        if device != self.model.device:
            vars(self).pop("vocabulary", None)
            for layer in self.model.to(device).modules():
                if isinstance(layer, Product):
                    layer.lay_out(device)

    @torch.no_grad()
    def token_losses(self, sequences: Sequence[list[int]]) -> list[np.ndarray]:
        """`-log p` of tokens 2…L of each sequence, for lengths from 2 to `positions`."""
        parts: list[torch.Tensor] = []
        places: dict[Any, Any] = {}
        count = 0
        for over_tree, run in ((True, self._over_tree), (False, self._in_batches)):
            rows = [i for i, ids in enumerate(sequences) if (len(ids) <= self.reach) == over_tree]
            for batch, (losses, own) in run([sequences[row] for row in rows]):
                places |= {rows[i]: count + at for i, at in zip(batch, own, strict=True)}
                parts.append(losses)
                count += len(losses)
        # Fetched only now, so that a GPU works on one batch while the next is prepared.
        found = torch.cat(parts).cpu().double().numpy() if parts else np.empty(0)
        return [found[places[row]] for row in range(len(sequences))]

    def _over_tree(self, sequences: list[list[int]]) -> Iterator[tuple[list[int], _Losses]]:
        # A last token predicts nothing, so it gets no node.
        prefixes = [ids[:-1] for ids in sequences]

        def run(tree: Tree, rows: list[int]) -> _Losses:
            if len(rows) < len(tree.rows):  # the whole tree did not fit in memory
                (tree,) = prefix_trees([prefixes[row] for row in rows], len(tree.ids))
            paths = Tokens.from_rows(tree.paths)
            targets = Tokens.from_rows([sequences[row][1:] for row in rows]).ids
            steps, copies = np.unique(
                paths.ids.astype(np.int64) * self.words + targets, return_inverse=True
            )
            pairs = to_device(np.stack(divmod(steps, self.words)), self.model.device)
            losses = self.vocabulary.losses(tree_states(self.model, tree), *pairs)
            return losses, np.split(copies, paths.offsets[1:-1])

        for tree in prefix_trees(prefixes, self.budget):
            yield from halving(partial(run, tree), tree.rows)

    def _in_batches(self, sequences: list[list[int]]) -> Iterator[tuple[np.ndarray, _Losses]]:
        def run(rows: np.ndarray) -> _Losses:
            ids = to_device(np.array([sequences[row] for row in rows]), self.model.device)
            logits = self._logits(ids)[:, :-1].flatten(0, 1)
            losses = functional.cross_entropy(logits, ids[:, 1:].flatten(), reduction="none")
            return losses, np.split(np.arange(len(losses)), len(rows))

        most_logits = 2**25 if self.model.device.type == "cpu" else 2**29
        budget = min(self.budget, most_logits // self.words)
        for batch in Tokens.from_rows(sequences).by_length(budget, same_length=True):
            yield from halving(run, batch)

    def _logits(self, ids: torch.Tensor) -> torch.Tensor:
        output = self.model(
            input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, return_dict=True
        )
        return widen(output.logits)

    def _tree_agrees(self) -> bool:
        """Try one text both ways, since a setting or a release can change what attention does."""
        ids = (
            np.linspace(0, self.words - 1, min(8, self.reach, self.positions)).astype(int).tolist()
        )
        given = torch.tensor([ids], device=self.model.device)
        plain = self.model.base_model(
            input_ids=given,
            attention_mask=torch.ones_like(given),
            use_cache=False,
            return_dict=True,
        ).last_hidden_state[0]
        (tree,) = prefix_trees([ids], len(ids))
        return bool((tree_states(self.model, tree) - plain).norm() <= 2e-5 * plain.norm())

    def _looks_ahead(self) -> bool:
        """transformers also loads BERT and its kin as causal models, with no causal mask."""
        ids = torch.tensor([[0, 1, 2], [0, 3, 4]], device=self.model.device) + self.words // 2
        first, second = self._logits(ids)[:, 0]
        return not torch.allclose(first, second, rtol=1e-3, atol=1e-3)
