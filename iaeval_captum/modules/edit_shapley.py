"""The `edit_shapley` module."""

from dataclasses import asdict
from typing import Any, ClassVar

from iaeval_captum.gec.attribute import attribute_edits
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import CORRECTIONS, SENTENCE

_PAPER = """\
@misc{goto2024edit,
  title = {Improving Explainability of Sentence-level Metrics via Edit-level Attribution for
           Grammatical Error Correction},
  author = {Goto, Takumi and Vasselli, Justin and Watanabe, Taro},
  howpublished = {arXiv:2412.13110},
  year = {2024}
}"""

_KEYS = ("delta", "sums_to", "attributions", "edits", "standard_errors", "method", "past_cut")


class EditShapley(CheckedModule):
    """Which edits of a grammar correction raised or lowered its score?

    Args:
        sources: The sentences before correction.
        predictions: Their corrections.
        references: For a metric that needs them, a reference or a list of them for each source.
        metric: A registered name, a metric object or a function. The default is `ppl`.
    Returns:
        Lists with one item for each sentence.
        delta: The correction's score less the source's.
        sums_to: What that is, in words. A text of several sentences is scored one by one.
        edits: Its edits, each a dict of `start`, `end`, `original`, `correction` and `type`.
        attributions: Each edit's Shapley value. They sum to `delta`.
        method, standard_errors: Whether the values are exact or sampled, and how sure they are.
        past_cut: For each edit, whether the metric stops reading before it.
    """

    paper = _PAPER
    forms: ClassVar[list[Form]] = [
        {"sources": SENTENCE, "predictions": SENTENCE},
        {"sources": SENTENCE, "predictions": SENTENCE, "references": CORRECTIONS},
    ]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        texts = columns["sources"], columns["predictions"]
        results = attribute_edits(*texts, references=columns.get("references"), **options)
        found = {key: [getattr(result, key) for result in results] for key in _KEYS}
        return found | {"edits": [list(map(asdict, edits)) for edits in found["edits"]]}
