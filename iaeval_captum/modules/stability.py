"""The `stability` module."""

from typing import Any, ClassVar

from iaeval_captum.errors import InputError
from iaeval_captum.measures.stability import stability_by_pair
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import SCORES, TEXT
from iaeval_captum.modules.request import Request, means


class Stability(CheckedModule):
    """Do similar test examples get similar evidence?

    Args:
        scores: Influence scores, (examples, training examples).
        texts: The test texts, or pairs of texts.
    Returns:
        overlap: The percentage of top evidence that the most similar test examples share.
        spearman: The mean rank correlation of their scores.
    """

    forms: ClassVar[list[Form]] = [{"scores": SCORES, "texts": TEXT}]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        if min(shape := columns["scores"].shape) < 2:
            raise InputError(
                f"Stability needs two test and two training examples, but scores has shape {shape}."
            )
        request = Request(columns, options)
        evidence, sizes = request.ranked()
        similarity = request.similarity(request.train or request.texts, parse=False)
        pairs = similarity.pairs(request.texts, sizes.pairs)
        return means(stability_by_pair(evidence.top, evidence.sample_scores, pairs))
