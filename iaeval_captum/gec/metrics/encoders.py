"""The encoders inside `impara` and `some`, each with its tokenizer and its cut."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.gec.metrics.neural import load_whole
from iaeval_captum.models.identity import identity
from iaeval_captum.models.inference import logits, mean_states
from iaeval_captum.models.loading import load_tokenizer, longest_input
from iaeval_captum.models.tokens import tokenize, were_cut
from iaeval_captum.outputs import digest
from iaeval_captum.text.pieces import tokenizer_identity


class _Reader:
    def __init__(self, model: Any, tokenizer: Any, max_length: int) -> None:
        check_count("max_length", max_length, tokenizer.num_special_tokens_to_add(pair=True) + 2)
        if max_length > longest_input(model):
            raise InputError(
                f"max_length is {max_length}, but {model.name_or_path} has positions for "
                f"{longest_input(model)} tokens."
            )
        self.model, self.tokenizer, self.max_length = model, tokenizer, max_length
        self.size = model.num_parameters()

    def identity(self) -> str | None:
        known = identity(self.model), tokenizer_identity(self.tokenizer)
        return digest(known, self.max_length) if all(known) else None

    def move_to(self, device: torch.device) -> None:
        self.model.to(device)


class Regressor(_Reader):
    """A sequence classifier with one output."""

    def __init__(
        self, source: str, device: torch.device, max_length: int, tokenizer: Any = None
    ) -> None:
        kind = "a trained regressor"
        model = load_whole(AutoModelForSequenceClassification, source, device, kind)
        if model.config.num_labels != 1:
            raise InputError(f"{source} has {model.config.num_labels} outputs, and must have one.")
        super().__init__(model, tokenizer or load_tokenizer(source), max_length)

    def __call__(self, *columns: Sequence[str]) -> np.ndarray:
        """The output for each text, or for each pair from two columns."""
        tokens = tokenize(self.tokenizer, list(zip(*columns, strict=True)), self.max_length)
        return logits(self.model, tokens)[:, 0].cpu().double().numpy()

    def cuts(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether it is longer than the cut."""
        return were_cut(self.tokenizer, [(text,) for text in texts], self.max_length)


class Similarity(_Reader):
    """The cosine of two texts' mean hidden states."""

    def __init__(self, source: str, device: torch.device, max_length: int) -> None:
        model = load_whole(AutoModel, source, device, "a trained encoder")
        super().__init__(model, load_tokenizer(source), max_length)

    def __call__(self, firsts: Sequence[str], seconds: Sequence[str]) -> np.ndarray:
        places = {text: i for i, text in enumerate(dict.fromkeys([*firsts, *seconds]))}
        tokens = tokenize(self.tokenizer, [(text,) for text in places], self.max_length)
        means = mean_states(self.model, tokens)
        left, right = (means[[places[text] for text in texts]] for texts in (firsts, seconds))
        return torch.cosine_similarity(left, right).cpu().numpy()
