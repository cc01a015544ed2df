"""The classifier whose predictions are explained."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from iaeval_captum.data import Split
from iaeval_captum.errors import InputError
from iaeval_captum.influence import FeatureStore
from iaeval_captum.models.inference import probabilities
from iaeval_captum.models.loading import (
    load_tokenizer,
    load_trained,
    longest_input,
    name_of,
    pick_device,
)
from iaeval_captum.models.tokens import Tokens, tokenize
from iaeval_captum.runtime.cache import CacheLike
from iaeval_captum.study.base_model import Base
from iaeval_captum.text.examples import Text


def given_classifier(model: Any, device: Any) -> Any:
    """A classifier object stays where it is."""
    if isinstance(model, str | PathLike):
        model = load_trained(model).to(pick_device(device))
    config = getattr(model, "config", None)
    if not hasattr(config, "id2label") or "ForSequenceClassification" not in str(type(model).mro()):
        raise InputError(
            "model must be the name or folder of a Hugging Face sequence classifier, or the "
            f"classifier itself, not a {type(model).__name__}."
        )
    if model.config.num_labels < 2 or model.config.problem_type == "multi_label_classification":
        raise InputError(f"{name_of(model)} does not choose one class out of two or more.")
    return model


def class_names(model: Any) -> list[str]:
    return [str(name) for _, name in sorted(model.config.id2label.items())]


def tokenizer_for(model: Any, base: Base | None, notes: list[str]) -> Any:
    """The model's own or, as Trainer's checkpoints often have none, that of its base."""
    try:
        return load_tokenizer(model)
    except InputError:
        if base is None or len(base.tokenizer) != model.config.vocab_size:
            raise
    notes.append(f"{name_of(model)} holds no tokenizer, so that of {base.name} is used.")
    return base.tokenizer


class FullModel:
    """A fine-tuned classifier, its tokenizer and its training set."""

    def __init__(
        self, model: Any, tokenizer: Any, max_length: int, train: Split, cache: CacheLike = None
    ) -> None:
        self._cache = cache
        self.model, self.tokenizer, self.train = model, tokenizer, train
        self.name = name_of(model)
        self.max_length = min(max_length, longest_input(model))

    def tokens(self, texts: Sequence[Text]) -> Tokens:
        return tokenize(self.tokenizer, texts, self.max_length)

    def probabilities(self, texts: Sequence[Text]) -> np.ndarray:
        return probabilities(self.model, self.tokens(texts))

    def dataset(self, texts: Sequence[Text], labels: np.ndarray) -> datasets.Dataset:
        tokens = self.tokens(texts)
        columns = {
            "input_ids": tokens.ids,
            "attention_mask": np.ones_like(tokens.ids),
            "token_type_ids": tokens.types,
        }
        lists = {
            key: pa.ListArray.from_arrays(tokens.offsets, values)
            for key, values in columns.items()
            if values is not None
        }
        return datasets.Dataset(pa.table({**lists, "labels": labels}))

    @cached_property
    def store(self) -> FeatureStore:
        """The training features, which all registered methods share."""
        return FeatureStore(
            self.model, self.dataset(self.train.texts, self.train.labels), cache=self._cache
        )
