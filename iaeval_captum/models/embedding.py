"""Sentence embeddings from a sentence-transformers model."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from iaeval_captum.errors import loading
from iaeval_captum.models.identity import identity, weights_hash
from iaeval_captum.models.inference import mean_states
from iaeval_captum.models.loading import quiet
from iaeval_captum.models.tokens import tokenize
from iaeval_captum.outputs import digest
from iaeval_captum.text.pieces import tokenizer_identity

_PROBES = ["The Film was GOOD, I think.", "这本书不好看。", "it is not a very dull book " * 90]


def _pieces(model: Any) -> Any:
    """What the tokenizer knows, and how it treats case and other scripts."""
    tokenizer = model.tokenizer
    probes = [tokenizer.encode(text) for text in _PROBES[:2]]
    rules = tokenizer_identity(tokenizer) or tokenizer.get_vocab()
    return rules, [getattr(probe, "ids", probe) for probe in probes]


class Embedder:
    """Unit vectors for texts. `model` is a name, a folder or a `SentenceTransformer`."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self.name = type(model).__name__
        if isinstance(model, str | PathLike):
            self.name = fspath(model)
            with quiet(), loading(f"the encoder {self.name}", "Name another with --encoder."):
                from sentence_transformers import SentenceTransformer

                model = SentenceTransformer(self.name, device=str(device), trust_remote_code=False)
        self._model = model
        described = repr(model), model.prompts, model.default_prompt_name, model.max_seq_length
        encoders = [identity(part.auto_model) for part in model if hasattr(part, "auto_model")]
        #: A hash of all that determines the vectors.
        self.identity = digest(
            weights_hash(model), described, model.truncate_dim, encoders, _pieces(model)
        )
        #: Whether the model is a plain mean of its encoder's states, which needs no padding.
        self.packed = self._is_plain_mean()

    def _is_plain_mean(self) -> bool:
        parts = [type(part).__name__ for part in self._model]
        if parts not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
            return False
        if not self._model[0].auto_model.config.model_type.endswith(("bert", "roberta")):
            return False
        # Prompts, lower-casing and other pooling are settings whose names change between releases.
        ours, its = self._mean(_PROBES), self._encode(_PROBES)
        return ours.shape == its.shape and np.allclose(ours, its, atol=1e-5)

    def _mean(self, texts: Sequence[str]) -> np.ndarray:
        rows = [(text.strip(),) for text in texts]
        tokens = tokenize(self._model.tokenizer, rows, self._model.max_seq_length)
        return F.normalize(mean_states(self._model[0].auto_model, tokens)).float().cpu().numpy()

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = self._model.encode(list(texts), convert_to_tensor=True, show_progress_bar=False)
        return F.normalize(vectors.float()).cpu().numpy()

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return self._mean(texts) if self.packed else self._encode(texts)
