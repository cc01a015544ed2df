"""The `completeness` module."""

from typing import Any, ClassVar

from iaeval_captum.measures.completeness import completeness
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import LABEL, LABEL_OR_PROBABILITIES, SCORES, SUBSET_LABELS, TEXT
from iaeval_captum.modules.retrained import retrain


class Completeness(CheckedModule):
    """Does support for the prediction end somewhere down the ranking of training examples?

    Args:
        predictions: The labels from the models of the N + 1 subsets, (examples, subsets).
        references: The full model's labels, (examples,).
        scores, texts: In place of `predictions`, influence scores (examples, training examples)
            and the test texts. They need `train_texts`, `train_labels` and the pretrained `base`.
            `references` may then be probabilities, or the fine-tuned `model` may stand in.
    Returns:
        curve: For each subset, the percentage of examples on which it agrees with the full model.
        completeness: The largest gap between the curve's mean before a cut and its mean after.
        split: The number of subsets before that cut.
    """

    forms: ClassVar[list[Form]] = [
        {"predictions": SUBSET_LABELS, "references": LABEL},
        {"scores": SCORES, "texts": TEXT},
        {"scores": SCORES, "texts": TEXT, "references": LABEL_OR_PROBABILITIES},
    ]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        if "scores" not in columns:
            return completeness(**columns)
        found, full = retrain("completeness", columns, options)
        return completeness(found.argmax(-1), LABEL_OR_PROBABILITIES.check(full, "references"))
