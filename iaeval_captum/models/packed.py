"""An encoder's forward pass over examples laid end to end.

Every matrix product sees real tokens only; attention alone gathers them into rectangles. A
classifier's head reads just the first token, so its last layer computes nothing else.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.models.anatomy import Anatomy, Body
from iaeval_captum.models.products import regroup, round_rows
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.models.transfers import Send, send_now

#: Applies dropout at a rate, to (tokens, width) or to attention's weights.
Drop = Callable[[Tensor, float], Tensor]


class Layout:
    """How the tokens of one batch map to the rectangle that attention works on.

    With a number of `models`, the batch holds equally many examples for each in turn. Each model's
    tokens are then followed by fillers, up to one count that suits `products.linear`. `sources`
    gives the token that lies at each place, and `is_token` is false at the fillers, whose outputs
    must not reach a loss. `send` puts the arrays on the device of `like`.
    """

    def __init__(
        self, offsets: np.ndarray, like: Tensor, models: int = 0, send: Send | None = None
    ) -> None:
        send = send or partial(send_now, device=like.device)
        lengths = np.diff(offsets)
        totals = np.diff(offsets[:: len(lengths) // (models or 1)])
        count, width = int(totals.max()), int(lengths.max())
        self._has_fillers = models > 0
        if self._has_fillers:  # `regroup` needs a spare place on both sides
            count = round_rows(count + 1, models) if like.is_cpu else count + 1
            width += int(lengths.min() == width)
        self.shape = (len(lengths), width)
        self.is_token = (np.arange(count) < totals[:, None]).ravel()
        self.sources = np.cumsum(self.is_token) - 1
        starts = np.flatnonzero(self.is_token)[offsets[:-1]]
        self.firsts = send(starts)
        self.bias: Tensor | None = None
        if lengths.min() < width:
            real = np.arange(width) < lengths[:, None]
            slots = np.where(real, starts[:, None] + np.arange(width), len(self.is_token) - 1)
            places = np.where(self.is_token, np.flatnonzero(real)[self.sources], real.argmin())
            self._slots, self._places = send(slots.ravel()), send(places)
            bias = np.where(real, np.float32(0), np.float32(-np.inf))
            self.bias = send(bias[:, None, None]).to(like.dtype)

    def _take(self, values: Tensor, rows: Tensor, inverse: Tensor) -> Tensor:
        return regroup(values, rows, inverse) if self._has_fillers else values.index_select(0, rows)

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """(tokens, width) to (examples, heads, longest, width / heads)."""
        if self.bias is not None:
            packed = self._take(packed, self._slots, self._places)
        return packed.view(*self.shape, heads, -1).transpose(1, 2)

    def pack(self, spread: Tensor) -> Tensor:
        flat = spread.transpose(1, 2).reshape(self.shape[0] * self.shape[1], -1)
        return flat if self.bias is None else self._take(flat, self._places, self._slots)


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
    rows = (send_now(rows, device) for rows in model.table_rows(tokens))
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
