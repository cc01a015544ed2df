"""One `compute` of a requirement, in the terms that a study uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import pick_device
from iaeval_captum.modules.columns import examples
from iaeval_captum.study.evidence import Evidence
from iaeval_captum.study.settings import Settings
from iaeval_captum.study.similarity import Similarity
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.text.examples import Text, check_kind
from iaeval_captum.text.language import guess_language

_NOT_SETTINGS = ("train_texts", "train_labels", "base", "model", "tokenizer", "show_progress")


def means(measures: dict[str, np.ndarray]) -> dict[str, float]:
    return {key: float(values.mean()) for key, values in measures.items()}


class Request:
    """The test `texts` and the options. `train` is empty where `train_texts` is not given."""

    def __init__(self, columns: dict[str, Any], options: dict[str, Any], *needed: str) -> None:
        if missing := [name for name in needed if name not in options]:
            raise InputError(f"With scores, compute() also needs {', '.join(missing)}.")
        self.columns, self.options = columns, options
        self.texts: list[Text] = columns["texts"]
        settings = {key: value for key, value in options.items() if key not in _NOT_SETTINGS}
        self.settings = Settings.of(**{"seeds": 1} | settings)
        self.device = pick_device(self.settings.device)
        self.show = bool(options.get("show_progress"))
        self.train: list[Text] = []
        if "train_texts" in options:
            self.train = examples(options["train_texts"], "train_texts")
            check_kind(self.texts, self.train, "train_texts")

    def scores(self) -> np.ndarray:
        scores = self.columns["scores"]
        width = scores.shape[1]
        if self.train and width != len(self.train):
            raise InputError(
                f"scores has {width:,} numbers for each test example, but there are "
                f"{len(self.train):,} train_texts. Call influence() without k."
            )
        return scores

    def ranked(self) -> tuple[Evidence, Sizes]:
        """What the paper's requirements need of the `scores` column."""
        scores = self.scores()
        width = scores.shape[1]
        sizes = self.settings.sizes(width, len(scores))
        return Evidence.of(scores, width, sizes, self.settings.seed), sizes

    def similarity(self, texts: Sequence[Text], parse: bool) -> Similarity:
        """The encoder and parser, by default those for the language of `texts`."""
        settings = self.settings
        language = settings.language
        if language is None and (settings.encoder is None or parse):
            language = guess_language(texts)
        parser = settings.parser if parse else None
        return Similarity.load(
            language or "", settings.encoder, parser, self.device, self.show, settings.cache
        )
