"""The `sufficiency` module."""

from typing import Any, ClassVar

from iaeval_captum.measures.sufficiency import sufficiency
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import PROBABILITIES, SCORES, TEXT
from iaeval_captum.modules.retrained import retrain


class Sufficiency(CheckedModule):
    """Does a model trained on the top evidence alone predict what the full model does?

    Args:
        predictions: Each evidence model's class probabilities, (examples, classes).
        references: The full model's class probabilities, (examples, classes).
        scores, texts: In place of `predictions`, influence scores (examples, training examples)
            and the test texts. They need `train_texts`, `train_labels` and the pretrained `base`.
            The fine-tuned `model` may then stand in for `references`.
    Returns:
        sufficiency: The percentage of examples on which the two models agree.
        dis_euc, dis_euc_squared, dis_cos: Mean distances between their probabilities.
        p_diff: The mean probability that the full model's class loses.
    """

    forms: ClassVar[list[Form]] = [
        {"predictions": PROBABILITIES, "references": PROBABILITIES},
        {"scores": SCORES, "texts": TEXT},
        {"scores": SCORES, "texts": TEXT, "references": PROBABILITIES},
    ]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        if "scores" in columns:
            return sufficiency(*retrain("sufficiency", columns, options))
        return sufficiency(**columns)
