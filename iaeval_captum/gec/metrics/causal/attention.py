"""Attention over a prefix tree, at a cost that is linear in the number of nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

from iaeval_captum.gec.metrics.causal.tree import Tree
from iaeval_captum.models.tokens import to_device

# Families in which tokens meet only in attention, places come only from `position_ids`, and the
# logits are a plain linear map of the last states. ALiBi, recurrence and capped logits are out.
FAMILIES = ("gpt2", "gpt_neox", "llama", "mistral", "opt", "qwen2", "qwen3")
# The other kinds of rotary embedding change with the longest text in the batch.
_FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")
_NAME = "iaeval_prefix_tree"
_BLOCK = 32


def tree_reach(config: Any) -> int:
    """The longest input for which tree attention equals the model's own: 0 if there is none."""
    if config.model_type not in FAMILIES:
        return 0
    rotation = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    if rotation not in _FIXED_ROTATIONS:
        return 0
    return getattr(config, "sliding_window", None) or config.max_position_embeddings


class Blocks:
    """The nodes in equal runs, each with the keys that it can see.

    In depth-first order, a run's ancestors are in the run or on the path to its first node.
    """

    def __init__(self, tree: Tree, dtype: torch.dtype, device: torch.device) -> None:
        count = len(tree.ids)
        size = max(_BLOCK, int(tree.depths.max()) // 2)
        # The last node fills the last run, and its copies are dropped from the output.
        queries = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
        paths = [np.flatnonzero(tree.ends[:first] > first) for first in queries[:, 0]]
        # Unused slots name the node `count`, which comes after every query and so is masked.
        keys = np.full((len(queries), size + max(map(len, paths))), count)
        for row, path, first in zip(keys, paths, queries[:, 0], strict=True):
            nodes = np.concatenate([path, np.arange(first, min(first + size, count))])
            row[: len(nodes)] = nodes
        real = np.minimum(keys, count - 1)
        self.queries, self.keys = to_device(queries, device), to_device(real, device)
        first, stop = (to_device(own, device)[:, None, None] for own in (keys, tree.ends[real]))
        query = self.queries[:, None, :, None]
        hidden = (query < first) | (query >= stop)
        self.mask = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    *,
    blocks: Blocks,
    scaling: float | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Takes (1, heads, nodes, width) and gives (1, nodes, heads, width), as transformers asks."""

    def gather(states: Tensor, nodes: Tensor) -> Tensor:
        rows = states[0].transpose(0, 1).index_select(0, nodes.flatten())
        return rows.unflatten(0, nodes.shape).transpose(1, 2)

    output = functional.scaled_dot_product_attention(
        gather(query, blocks.queries),
        gather(key, blocks.keys),
        gather(value, blocks.keys),
        blocks.mask,
        scale=scaling,
        enable_gqa=key.shape[1] != query.shape[1],
    )
    return output.transpose(1, 2).flatten(0, 1)[None, : query.shape[2]], None


AttentionInterface.register(_NAME, _attend)


@contextmanager
def _tree_attention(model: Any) -> Iterator[None]:
    own = model.config._attn_implementation
    model.set_attn_implementation(_NAME)
    try:
        yield
    finally:
        model.set_attn_implementation(own)


def tree_states(model: Any, tree: Tree) -> Tensor:
    """The last hidden state of each node, (nodes, width)."""
    ids = to_device(tree.ids, model.device)[None]
    with _tree_attention(model):
        return model.base_model(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),  # without one, GPT-2 searches the ids for padding
            position_ids=to_device(tree.depths, model.device)[None],
            blocks=Blocks(tree, model.dtype, model.device),
            use_cache=False,
            return_dict=True,
        ).last_hidden_state[0]
