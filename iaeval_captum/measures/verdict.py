"""Which methods a run's figures allow us to recommend."""

from typing import Any

from iaeval_captum.measures.statistics import LEVEL

#: Rankings that need no model: by chance, by label, and by shared words signed by label.
CHANCE, SAME_LABEL, WORD_OVERLAP = CONTROLS = ("random", "same_label", "signed_tfidf")
#: The baseline for finding wrong labels.
BY_LOSS = "training loss"

#: Below these, a run can miss a method that is faithful.
FEW_TESTS, FEW_SUBSETS, LOW_CEILING = 30, 20, 0.5


def under_test(part: dict[str, Any]) -> list[str]:
    return [name for name in part["methods"] if name not in CONTROLS]


def outcome(part: dict[str, Any], key: str, method: str, other: str) -> int:
    """1 where `method`'s figure is significantly above `other`'s, -1 where below, else 0."""
    for test in part["comparisons"][key]:
        if {test["first"], test["second"]} == {method, other} and test["p_holm"] < LEVEL:
            return 1 if (test["difference"] > 0) == (test["first"] == method) else -1
    return 0


def recommend(results: dict[str, Any]) -> dict[str, Any]:
    """The verdict, from the `methods`, `comparisons`, `ceiling` and `settings` of a run.

    A method is `recommended` if its LDS is significantly above zero, chance's and `same_label`'s,
    and not significantly below the `best` method's. Where none is, `reasons` says why.
    """
    verdict: dict[str, Any] = {"recommended": [], "best": None, "beats_word_overlap": None}
    if "lds" not in results["comparisons"]:
        return verdict | {"reasons": ["not_measured"]}
    figures = {name: own["lds"] for name, own in results["methods"].items()}
    ranked = sorted(under_test(results), key=lambda name: -figures[name]["mean"])
    to_beat = [control for control in (CHANCE, SAME_LABEL) if control in figures]
    recommended = [
        name
        for name in ranked
        if figures[name]["low"] > 0
        and all(outcome(results, "lds", name, control) == 1 for control in to_beat)
        and outcome(results, "lds", name, ranked[0]) >= 0
    ]
    verdict |= {"recommended": recommended, "best": ranked[0]}
    if recommended:
        beats = outcome(results, "lds", recommended[0], WORD_OVERLAP) == 1
        return verdict | {"beats_word_overlap": beats, "reasons": []}
    limits = {
        "too_few_test_examples": results["settings"]["test_size"] < FEW_TESTS,
        "too_few_subsets": results["settings"]["subsets"] < FEW_SUBSETS,
        "low_ceiling": results["ceiling"] < LOW_CEILING,
    }
    reasons = [reason for reason, holds in limits.items() if holds]
    return verdict | {"reasons": reasons or ["no_better_than_a_control"]}
