"""The `plausibility` module."""

from itertools import chain
from typing import Any, ClassVar

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import EVIDENCE, SCORES, TEXT
from iaeval_captum.modules.request import Request, means
from iaeval_captum.text.examples import check_kind


class Plausibility(CheckedModule):
    """Does the evidence resemble the test example, in meaning and in syntax?

    Args:
        texts: The test texts, or pairs of texts.
        evidence: For each, a list of training texts, all of which count.
        scores: In place of `evidence`, influence scores (examples, training examples). They need
            `train_texts`, of which the `top_k` count.
    Returns:
        cosine: The mean cosine between the sentence embeddings of a text and its evidence.
        levenshtein: The mean edit distance between their dependency trees.
    """

    forms: ClassVar[list[Form]] = [
        {"texts": TEXT, "evidence": EVIDENCE},
        {"scores": SCORES, "texts": TEXT},
    ]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        if "scores" in columns:
            request = Request(columns, options, "train_texts")
            train, rows = request.train, list(request.ranked()[0].top)
        else:
            request, evidence = Request(columns, options), columns["evidence"]
            for row, own in enumerate(evidence):
                check_kind(request.texts, own, f"evidence[{row}]")
                if len(own) != options.get("top_k", len(own)):
                    raise InputError(
                        f"top_k is {options['top_k']}, but evidence[{row}] has {len(own)} texts, "
                        "all of which count."
                    )
            train = list(chain.from_iterable(evidence))
            rows = np.split(np.arange(len(train)), np.cumsum([len(own) for own in evidence])[:-1])
        similarity = request.similarity(request.train or [*request.texts, *train], parse=True)
        return means(similarity.plausibility(request.texts, train, rows))
