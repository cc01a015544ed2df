"""An encoder's forward pass over examples laid end to end.

Every matrix product sees real tokens only. Attention alone gathers them into a rectangle, whose
rows each hold as many whole examples as fit. A classifier's head reads just the first token, so its
last layer computes nothing else.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iaeval_captum.models.anatomy import Anatomy, Body
from iaeval_captum.models.products import is_quick, linear, regroup, round_rows
from iaeval_captum.models.tokens import Tokens, to_device
from iaeval_captum.models.transfers import Send

#: Applies dropout at a rate: to (tokens, width), or to the attention weights of a `Rectangle`.
Drop = Callable[..., Tensor]


class Rectangle:
    """Where some tokens lie in attention's (rows, columns).

    Args:
        slots: The token at each place of the rectangle.
        places: The place of each token, counted row by row.
        owners: For each place, its example in the batch (-1 if it is empty), that example's number
            among its own model's, the token's position in it, and the column of its first key.
        has_spares: Whether `slots` and `places` suit `regroup`.
    """

    def __init__(self, slots: Tensor, places: Tensor, owners: Tensor, has_spares: bool) -> None:
        self._slots, self._places, self.owners = slots, places, owners
        self._take = regroup if has_spares else lambda values, rows, _: values.index_select(0, rows)
        self._by_head: tuple[Tensor, Tensor] | None = None

    def _indices(self, heads: int) -> tuple[Tensor, Tensor]:
        """Moving each head's part of a token on its own saves transposing the rectangle."""
        if self._by_head is None:
            head, columns = torch.arange(heads, device=self._slots.device), self._slots.shape[1]
            slots = self._slots[:, None] * heads + head[:, None]
            places = self._places + self._places // columns * (columns * (heads - 1))
            self._by_head = slots.flatten(), (places[:, None] + head * columns).flatten()
        return self._by_head

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        """(tokens, width) to (rows, heads, columns, width / heads)."""
        spread = self._take(packed.view(len(packed) * heads, -1), *self._indices(heads))
        return spread.view(len(self._slots), heads, self._slots.shape[1], -1)

    def pack(self, spread: Tensor) -> Tensor:
        slots, places = self._indices(spread.shape[1])
        return self._take(spread.flatten(0, 2), places, slots).view(len(self._places), -1)


class _EquallyLong:
    """In place of a `Rectangle`, for examples that form one as they lie."""

    def __init__(self, examples: int, columns: int, count: int) -> None:
        self._shape, self._fillers = (examples, columns), count - examples * columns

    def spread(self, packed: Tensor, heads: int) -> Tensor:
        return packed[: len(packed) - self._fillers].view(*self._shape, heads, -1).transpose(1, 2)

    def pack(self, spread: Tensor) -> Tensor:
        flat = spread.transpose(1, 2).reshape(self._shape[0] * self._shape[1], -1)
        return F.pad(flat, (0, 0, 0, self._fillers)) if self._fillers else flat


def _fill_rows(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each example's row and first column, in rows as long as the longest example."""
    width, row, used, places = int(lengths.max()), 0, 0, []
    for length in lengths.tolist():
        if used + length > width:
            row, used = row + 1, 0
        places.append((row, used))
        used += length
    rows, columns = np.array(places).T
    return rows, columns


class Layout:
    """How the tokens of one batch map to the rectangle that attention works on.

    For training, the batch holds equally many examples for each of some `models` in turn. Each
    model's tokens are followed by fillers, up to one count that suits `products.linear`. `sources`
    gives the token that lies at each place, and `is_token` is false at the fillers, whose outputs
    must not reach a loss. `send` puts the arrays on the device of `like`.
    """

    def __init__(
        self, offsets: np.ndarray, like: Tensor, models: int = 0, send: Send | None = None
    ) -> None:
        send = send or partial(to_device, device=like.device)
        lengths = np.diff(offsets)
        share = len(lengths) // (models or 1)
        totals = np.diff(offsets[::share])
        is_even = not models and lengths.min() == lengths.max()
        count = int(totals.max()) + (not is_even)  # `regroup` needs a spare place on both sides
        count = round_rows(count, models or 1) if is_quick(like) else count
        self.is_token = (np.arange(count) < totals[:, None]).ravel()
        self.sources = np.cumsum(self.is_token) - 1
        tokens = np.flatnonzero(self.is_token)
        self.firsts = send(tokens[offsets[:-1]])
        self._dtype, self._biases = like.dtype, dict[Any, Tensor]()
        #: The rectangles of all the tokens, and of each example's first.
        self.all: Any = _EquallyLong(len(lengths), int(lengths[0]), count)
        self.first: Any = _EquallyLong(len(lengths), 1, len(lengths))
        if is_even:
            return
        rows, columns = _fill_rows(lengths)
        examples = np.arange(len(lengths))
        self._shares_rows = rows[-1] < examples[-1]

        def rectangle(
            own: np.ndarray, at: np.ndarray, sources: np.ndarray, spare: int
        ) -> Rectangle:
            """For tokens of the examples `own`, in the columns `at`."""
            width = int(at.max()) + 1
            width += bool(spare) and len(own) == (rows[-1] + 1) * width
            taken = rows[own] * width + at
            slots = np.full((rows[-1] + 1, width), spare)
            owners = np.zeros((4, *slots.shape), np.int64)
            owners[0] = -1
            positions = (at - columns[own]) * bool(spare)
            owners.reshape(4, -1)[:, taken] = own, own % share, positions, columns[own]
            places = np.full(spare + 1 if spare else len(own), owners[0].argmin())
            slots.ravel()[taken], places[sources] = sources, taken
            return Rectangle(send(slots), send(places), send(owners), bool(spare))

        own = np.repeat(examples, lengths)
        at = np.arange(len(own)) - offsets[own] + columns[own]
        self.all = rectangle(own, at, tokens, len(self.is_token) - 1)
        self.first = rectangle(examples, examples - np.searchsorted(rows, rows), examples, 0)

    def bias(self, queries: Any) -> Tensor | None:
        """What keeps each of `queries` to its own example's keys. An empty place sees them all."""
        if isinstance(queries, Rectangle) and queries not in self._biases:
            keys = self.all.owners[0][:, None, None]
            asking = queries.owners[0][:, None, :, None]
            hidden = (asking != keys) & (asking >= 0) if self._shares_rows else keys < 0
            bias = torch.zeros_like(hidden, dtype=self._dtype)
            self._biases[queries] = bias.masked_fill_(hidden, -torch.inf)
        return self._biases.get(queries)


def _keep(values: Tensor, rate: float, **_: Any) -> Tensor:
    return values


def _dense(layer: Any, values: Tensor) -> Tensor:
    return linear(values, layer.weight, layer.bias) if type(layer) is nn.Linear else layer(values)


def _attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, drop: Drop | None
) -> Tensor:
    if drop is None or bias is None:
        return F.scaled_dot_product_attention(query, key, value, bias)
    scores = query.flatten(0, 1).bmm(key.flatten(0, 1).mT).view(*query.shape[:3], -1)
    weights = drop(bias.add(scores, alpha=query.shape[-1] ** -0.5).softmax(-1))
    return weights.flatten(0, 1).bmm(value.flatten(0, 1)).view(query.shape)


def embed(model: Body, tokens: Tokens) -> Tensor:
    """Each token's summed embedding rows."""
    device = model.norm.weight.device
    rows = (to_device(rows, device) for rows in model.table_rows(tokens))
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
    """The last hidden state of every token, or of each example's first.

    Dropout needs a `layout` for training. With any other, `embedded` may lack the fillers.
    """
    drop, count = drop or _keep, len(embedded)
    if count < len(layout.sources):
        embedded = F.pad(embedded, (0, 0, 0, len(layout.sources) - count))
    states = drop(model.norm(embedded), model.embedding_drop)
    if model.project is not None:
        states = _dense(model.project, states)
    for block in model.blocks:
        key = layout.all.spread(_dense(block.key, states), model.heads)
        value = layout.all.spread(_dense(block.value, states), model.heads)
        queries = layout.all
        if firsts_only and block is model.blocks[-1]:
            states, queries = states.index_select(0, layout.firsts), layout.first
        query = queries.spread(_dense(block.query, states), model.heads)
        drops = drop is not _keep and block.attention_drop > 0
        drop_weights = partial(drop, rate=block.attention_drop, queries=queries) if drops else None
        context = queries.pack(_attend(query, key, value, layout.bias(queries), drop_weights))
        states = block.merge_norm(drop(_dense(block.merge, context), block.merge_drop) + states)
        # A contiguous tensor's GELU goes to oneDNN, which compiles and keeps a kernel for each new
        # shape. Those fragment the heap by gigabytes. A transposed view gets torch's own kernel.
        narrowed = _dense(block.narrow, block.activation(_dense(block.widen, states).T).T)
        states = block.narrow_norm(drop(narrowed, block.narrow_drop) + states)
    return states if len(states) <= count else states[:count]


def forward(
    model: Anatomy, embedded: Tensor, layout: Layout, drop: Drop | None = None
) -> tuple[Tensor, Tensor]:
    """The last layer's input and the logits, from each token's summed embedding rows."""
    drop = drop or _keep
    states = encode(model, embedded, layout, drop, firsts_only=True)
    features = model.pool_activation(model.pool(drop(states, model.pool_drop)))
    return features, model.last(drop(features, model.last_drop))
