"""IMPARA (Maeda, Kaneko and Okazaki, 2022)."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
from scipy.special import expit

from iaeval_captum.errors import InputError
from iaeval_captum.gec.metrics.encoders import Regressor, Similarity
from iaeval_captum.gec.metrics.neural import Neural
from iaeval_captum.models.loading import pick_device


class Impara(Neural):
    """The sigmoid of a quality model, or 0 where similarity to the source is under `threshold`."""

    def __init__(
        self,
        quality_model: str | PathLike[str] = "gotutiyan/IMPARA-QE",
        similarity_model: str | PathLike[str] = "google-bert/bert-base-cased",
        threshold: float = 0.9,
        max_length: int = 128,
        device: str | None = None,
    ) -> None:
        if not isinstance(threshold, int | float) or not -1 <= threshold < 1:
            raise InputError(f"threshold is a cosine, from -1 to under 1, not {threshold!r}.")
        place = pick_device(device)
        self.quality = Regressor(str(quality_model), place, max_length)
        self.similarity = Similarity(str(similarity_model), place, max_length)
        super().__init__(device, self.quality, self.similarity)
        self.threshold = threshold
        self.signature = {
            "quality_model": str(quality_model),
            "similarity_model": str(similarity_model),
            "threshold": threshold,
            "max_length": max_length,
        }

    def identity(self) -> str | None:
        return self._identity(self.threshold)

    def score(self, sources: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        scores = np.zeros(len(hypotheses))
        kept = np.flatnonzero(~(self.similarity(sources, hypotheses) < self.threshold)).tolist()
        if kept:
            scores[kept] = expit(self.quality([hypotheses[row] for row in kept]))
        return scores

    def truncated(self, sources: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        return self.quality.cuts(hypotheses)
