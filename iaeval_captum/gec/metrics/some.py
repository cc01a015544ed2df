"""SOME (Yoshimura, Kaneko, Kajiwara and Komachi, 2020)."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers.normalizers import BertNormalizer
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from iaeval_captum.errors import InputError
from iaeval_captum.gec.metrics.encoders import Regressor
from iaeval_captum.gec.metrics.neural import Neural
from iaeval_captum.models.loading import load_tokenizer, pick_device

_FOLDERS = ("grammer", "fluency", "meaning")  # as the authors spell them


def _tokenizer(folder: Path) -> Any:
    """The authors' models are cased, but transformers lower-cases unless a folder says not to."""
    if not any((folder / name).exists() for name in ("vocab.txt", "tokenizer.json")):
        return load_tokenizer("google-bert/bert-base-cased")
    tokenizer = load_tokenizer(folder)
    rules = tokenizer.backend_tokenizer.normalizer
    if isinstance(rules, BertNormalizer) and "do_lower_case" not in get_tokenizer_config(folder):
        rules.lowercase = False
    return tokenizer


class Some(Neural):
    """`0.55·grammar + 0.43·fluency + 0.02·meaning`, each rescaled from 1–4 to 0–1.

    `weights` is the authors' folder of three models.
    """

    def __init__(
        self,
        weights: str | PathLike[str] = "gfm-models",
        max_length: int = 128,
        device: str | None = None,
    ) -> None:
        root = Path(str(weights)).expanduser()
        for folder in _FOLDERS:
            if not (root / folder).is_dir():
                raise InputError(
                    f"There is no folder {root / folder}. SOME needs its authors' weights, linked "
                    "from https://github.com/kokeman/SOME. Unpack them, and name the folder that "
                    f"holds {', '.join(_FOLDERS)} as some:weights=FOLDER."
                )
        place, tokenizer = pick_device(device), _tokenizer(root / "fluency")
        self.grammar, self.fluency, self.meaning = (
            Regressor(str(root / folder), place, max_length, tokenizer) for folder in _FOLDERS
        )
        super().__init__(device, self.grammar, self.fluency, self.meaning)
        self.signature = {"weights": str(weights), "max_length": max_length}

    def identity(self) -> str | None:
        return self._identity()

    def score(self, sources: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        parts = (
            self.grammar(hypotheses),
            self.fluency(hypotheses),
            self.meaning(sources, hypotheses),
        )
        return np.array([0.55, 0.43, 0.02]) @ ((np.stack(parts) - 1) / 3)

    def truncated(self, sources: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        # The pair is cut sooner, but 98% of the score still reads what only the pair loses.
        return self.fluency.cuts(hypotheses)
