"""Whether a model has embeddings for all of some tokenised examples."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import longest_input
from iaeval_captum.models.tokens import Tokens


def check_tokens(model: Any, tokens: Tokens, name: Callable[[int], str]) -> None:
    """Refuse the examples otherwise. `name` says what the user calls the one in a given row."""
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
