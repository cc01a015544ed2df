"""How each measure and method of an evaluation is named and read."""

from dataclasses import dataclass
from typing import Any

from iaeval_captum.measures.verdict import CHANCE, SAME_LABEL, WORD_OVERLAP

_TITLES = {"fs": "FS", "gs": "GS", "rps": "RPS", "if": "IF", "tracin": "TracIn"}

#: How each control ranks the training examples.
CONTROL_MEANINGS = {
    CHANCE: "by chance",
    SAME_LABEL: "by their label alone",
    WORD_OVERLAP: "by plain word overlap, counted against where the label differs",
}


@dataclass(frozen=True)
class Measure:
    """`better` is 1 where higher is better, -1 where lower is, and 0 where neither."""

    key: str
    heading: str
    better: int
    digits: int
    meaning: str

    @property
    def label(self) -> str:
        return self.heading + {1: " ↑", -1: " ↓", 0: ""}[self.better]

    @property
    def reading(self) -> str:
        direction = {1: "Higher is better.", -1: "Lower is better.", 0: "It is not ranked."}
        return f"{self.meaning} {direction[self.better]}"

    def show(self, value: float, signed: bool = False) -> str:
        return f"{value:{'+' * signed}z.{self.digits}f}"

    def interval(self, figure: dict[str, Any]) -> str:
        return f"{self.show(figure['low'])} to {self.show(figure['high'])}"


_SAME = "How often a model trained on the evidence alone predicts what the full model does."
_FALL = "How far support for the prediction falls from the top of the ranking to the bottom."

#: Each requirement's measures.
MEASURES = {
    "faithfulness": [
        Measure("lds", "LDS", 1, 3, "How well scores predict retraining: 0 by chance, 1 at best."),
    ],
    "sufficiency": [
        Measure("sufficiency", "S%", 1, 1, _SAME),
        Measure("dis_euc", "dis_euc", -1, 3, "The distance between those models' probabilities."),
        Measure("dis_cos", "dis_cos", -1, 3, "One less the cosine of their probabilities."),
        Measure("p_diff", "p_diff", 0, 3, "How much surer of its prediction the full model is."),
    ],
    "completeness": [Measure("completeness", "C%", 1, 1, _FALL)],
    "stability": [
        Measure("spearman", "Spearman", 1, 3, "How alike the scores of similar test examples are."),
        Measure("overlap", "O%", 1, 1, "How much evidence similar test examples share."),
    ],
    "plausibility": [
        Measure("cosine", "Cosine", 1, 3, "How close evidence is to its test example in meaning."),
        Measure("levenshtein", "Levenshtein", -1, 2, "How far it is from it in syntax."),
    ],
    "evidence": [
        Measure("purity", "Purity %", 0, 1, "How much of the evidence has the predicted label."),
    ],
}

BY_KEY = {measure.key: measure for own in MEASURES.values() for measure in own}

#: The measures by which methods are put in order.
HEADLINES = ("lds", "sufficiency", "completeness", "spearman", "overlap", "cosine", "levenshtein")


def measured(results: dict[str, Any], *requirements: str) -> list[Measure]:
    """Those of these requirements, or of all, that the results hold."""
    measures = (measure for name in requirements or MEASURES for measure in MEASURES[name])
    return [measure for measure in measures if measure.key in results["comparisons"]]


def title(method: str) -> str:
    return _TITLES.get(method, method)
