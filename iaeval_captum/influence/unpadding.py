"""Taking the padding out of a Hugging Face model's inputs, where that changes no result."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.batches import (
    LABEL_KEYS,
    Signature,
    is_table,
    is_transformers_class,
    join_labels,
    read_batches,
)
from iaeval_captum.models.tokens import Tokens

_TOKEN_KEYS = {"input_ids", "attention_mask", "token_type_ids"}


def _strip(columns: dict[str, np.ndarray], offsets: np.ndarray) -> Tokens | None:
    """Drop the masked tokens. Padding that is not on the right shifts positions, so it stays."""
    tokens = Tokens(columns["input_ids"], columns.get("token_type_ids"), offsets)
    keep = columns.get("attention_mask", np.ones_like(tokens.ids))
    if any(column.shape != tokens.ids.shape for column in columns.values()):
        return None
    kept = np.concatenate([[0], np.cumsum(keep != 0)])[offsets]
    lengths = np.diff(kept)
    on_the_left = tokens.positions < np.repeat(lengths, tokens.lengths)
    if not lengths.all() or not np.array_equal(keep, on_the_left):
        return None
    types = None if tokens.types is None else tokens.types[on_the_left]
    return Tokens(tokens.ids[on_the_left], types, kept)


def _from_table(table: Any, names: list[str]) -> tuple[Tokens | None, Tensor | None]:
    """Read Arrow columns whole, which is far quicker than row by row."""
    import pyarrow.compute as pc

    keys = [key for key in table.column_names if key in names and key not in LABEL_KEYS]
    label_keys = [key for key in LABEL_KEYS if key in table.column_names][:1]
    if "input_ids" not in keys or not _TOKEN_KEYS.issuperset(keys):
        return None, None
    arrow = table.select_columns(keys + label_keys).with_format("arrow")[:]
    if any(column.null_count for column in arrow.columns):
        return None, None  # reading by row names the gap
    columns = {key: pc.list_flatten(arrow[key]).to_numpy() for key in keys}
    try:
        labels = np.array(arrow[label_keys[0]].to_pylist()) if label_keys else None
    except ValueError as error:
        raise InputError(f"The rows of {label_keys[0]!r} differ in length.") from error
    if any(
        values is not None and values.dtype.kind not in "biuf"
        for values in (labels, *columns.values())
    ):
        return None, None
    lengths = pc.list_value_length(arrow["input_ids"]).to_numpy()
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    tokens = _strip({key: values.astype(np.int32) for key, values in columns.items()}, offsets)
    return tokens, None if labels is None else torch.from_numpy(labels)


def read_tokens(data: Any, model: Any) -> tuple[Tokens, Tensor | None] | None:
    """The tokens and labels of `data`, or `None` if its batches must run as they are."""
    if not is_transformers_class(model):
        return None
    names = Signature.of(model).names
    if is_table(data) and hasattr(data, "format"):
        untouched = data.format["type"] != "custom" and data.format["columns"] == data.column_names
        tokens, labels = _from_table(data, names) if untouched and len(data) else (None, None)
        if tokens is not None:
            return tokens, labels
    parts, label_parts = [], []
    for batch in read_batches(data, model, 256):
        inputs = batch.named(model)
        if "input_ids" not in inputs or not _TOKEN_KEYS.issuperset(inputs):
            return None
        if any(not isinstance(value, Tensor) or value.ndim != 2 for value in inputs.values()):
            return None
        rows, width = inputs["input_ids"].shape
        columns = {key: value.int().cpu().numpy().ravel() for key, value in inputs.items()}
        part = _strip(columns, np.arange(rows + 1) * width)
        if part is None:
            return None
        parts.append(part)
        label_parts.append(batch.labels)
    return (Tokens.join(parts), join_labels(label_parts)) if sum(map(len, parts)) else None
