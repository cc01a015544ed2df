"""An encoder's forward pass over examples laid end to end.

Every matrix product sees real tokens only; attention alone gathers them into rectangles. A
classifier's head reads just the first token, so its last layer computes nothing else.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.models.anatomy import Anatomy, Body
from iaeval_captum.models.tokens import Tokens

#: Applies dropout at a rate, to (tokens, width) or to attention's weights.
Drop = Callable[[Tensor, float], Tensor]


class Layout:
    """How the tokens of one batch map to the rectangle that attention works on.

    The batch may hold equally many examples for each of several `models`. Each model's tokens are
    then filled up to one count, and `sources` gives the token that lies at each place.
    """

    def __init__(self, offsets: np.ndarray, like: Tensor, models: int = 1) -> None:
        lengths = np.diff(offsets)
        self.shape = (len(lengths), int(lengths.max()))
        bounds = offsets[:: len(lengths) // models]
        totals = np.diff(bounds)
        is_token = (np.arange(totals.max()) < totals[:, None]).ravel()
        self.sources = np.cumsum(is_token) - 1
        starts = np.flatnonzero(is_token)[offsets[:-1]]
        self.firsts = torch.from_numpy(starts).to(like.device)
        self.bias: Tensor | None = None
        if lengths.min() < self.shape[1]:
            columns = np.arange(self.shape[1])
            real = columns < lengths[:, None]
            self._slots = torch.from_numpy((starts[:, None] + columns * real).ravel()).to(
                like.device
            )
            self._real = torch.from_numpy(np.flatnonzero(real)[self.sources]).to(like.device)
            self.bias = torch.from_numpy(np.where(real, 0, -np.inf)[:, None, None]).to(like)

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """(tokens, width) to (examples, heads, longest, width / heads)."""
        if self.bias is not None:
            packed = packed.index_select(0, self._slots)
        return packed.view(*self.shape, heads, -1).transpose(1, 2)

    def pack(self, spread: Tensor) -> Tensor:
        flat = spread.transpose(1, 2).reshape(self.shape[0] * self.shape[1], -1)
        return flat if self.bias is None else flat.index_select(0, self._real)


def _keep(values: Tensor, rate: float) -> Tensor:
    return values


def _attend(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, drop: Drop, rate: float
) -> Tensor:
    if drop is _keep or not rate:
        return F.scaled_dot_product_attention(query, key, value, layout.bias)
    scores = query @ key.transpose(2, 3)
    scale = query.shape[-1] ** -0.5
    scores = scores * scale if layout.bias is None else layout.bias.add(scores, alpha=scale)
    return drop(scores.softmax(-1), rate) @ value


def embed(model: Body, tokens: Tokens) -> Tensor:
    """Each token's summed embedding rows."""
    device = model.norm.weight.device
    rows = (torch.from_numpy(rows).to(device) for rows in model.table_rows(tokens))
    embedded, *others = (table(row) for table, row in zip(model.tables, rows, strict=True))
    for other in others:
        embedded += other
    return embedded


def encode(
    model: Body,
    embedded: Tensor,
    layout: Layout,
    drop: Drop | None = None,
    firsts_only: bool = False,
) -> Tensor:
    """The last hidden state of every token, or of each example's first."""
    drop = drop or _keep
    states = drop(model.norm(embedded), model.embedding_drop)
    for block in model.blocks:
        key = layout.spread(block.key(states), model.heads)
        value = layout.spread(block.value(states), model.heads)
        final = firsts_only and block is model.blocks[-1]
        if final:
            states = states.index_select(0, layout.firsts)
            query = block.query(states).view(len(states), model.heads, 1, -1)
        else:
            query = layout.spread(block.query(states), model.heads)
        context = _attend(query, key, value, layout, drop, block.attention_drop)
        context = context.reshape(states.shape) if final else layout.pack(context)
        merged = drop(block.merge(context), block.merge_drop)
        states = block.merge_norm(merged + states)
        # A contiguous tensor's GELU goes to oneDNN, which compiles and keeps a kernel for each new
        # shape. Those fragment the heap by gigabytes. A transposed view gets torch's own kernel.
        narrowed = block.narrow(block.activation(block.widen(states).T).T)
        states = block.narrow_norm(drop(narrowed, block.narrow_drop) + states)
    return states


def forward(
    model: Anatomy, embedded: Tensor, layout: Layout, drop: Drop | None = None
) -> tuple[Tensor, Tensor]:
    """The last layer's input and the logits, from each token's summed embedding rows."""
    drop = drop or _keep
    states = encode(model, embedded, layout, drop, firsts_only=True)
    features = model.pool_activation(model.pool(drop(states, model.pool_drop)))
    return features, model.last(drop(features, model.last_drop))
