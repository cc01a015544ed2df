"""What an evaluation shows, in plain words."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

from iaeval_captum.measures.statistics import LEVEL
from iaeval_captum.report.measures import CONTROLS, HEADLINES, Measure, headlines, title, under_test


def outcome(results: dict[str, Any], measure: Measure, method: str, other: str) -> int:
    """1 where `method` is significantly better than `other`, -1 where worse, else 0."""
    for test in results["comparisons"][measure.key]:
        if {test["first"], test["second"]} == {method, other} and test["p_holm"] < LEVEL:
            is_higher = (test["difference"] > 0) == (test["first"] == method)
            return measure.better * (1 if is_higher else -1)
    return 0


def listed(words: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def standing(results: dict[str, Any], measure: Measure, method: str) -> tuple[int, str]:
    """A method's outcome against `same_label`, and a phrase for how it stands to both controls."""
    random, same_label = (outcome(results, measure, method, control) for control in CONTROLS)
    verbs = {1: "beats", 0: "no different from", -1: "worse than"}
    if random == same_label:
        return same_label, f"{verbs[random]} {'both controls' if random else 'either control'}"
    return same_label, f"{verbs[random]} random, {verbs[same_label]} same_label"


def method_verdicts(results: dict[str, Any]) -> list[str]:
    """For each method, where it beats `same_label`, where it does not, and where not `random`."""
    lines = []
    for method in under_test(results):

        def where(control: str, *outcomes: int, method: str = method) -> list[str]:
            measures = headlines(results)
            return [
                HEADLINES[m.key]
                for m in measures
                if outcome(results, m, method, control) in outcomes
            ]

        better, same, worse = (where("same_label", sign) for sign in (1, 0, -1))
        line = f"{title(method)} beats same_label on {listed(better) if better else 'no measure'}."
        if same:
            line += f" It does not differ from it on {listed(same, 'or')}."
        if worse:
            line += f" It is worse on {listed(worse)}."
        if weak := where("random", 0, -1):
            line += f" It does not beat random on {listed(weak, 'or')}."
        lines.append(line)
    return lines


def ranking_verdict(results: dict[str, Any]) -> str:
    """Which methods differ from one another."""
    methods, wins = under_test(results), []
    for method in methods:
        for other in methods:
            won = [
                HEADLINES[m.key]
                for m in headlines(results)
                if outcome(results, m, method, other) == 1
            ]
            if won:
                wins.append(f"{title(method)} beats {title(other)} on {listed(won)}.")
    if len(methods) < 2:
        return ""
    return " ".join(
        [*wins, f"No {'other ' * bool(wins)}difference between methods is significant."]
    )


def cautions(results: dict[str, Any]) -> list[str]:
    """What limits the reading of these results."""
    settings, train, test = results["settings"], results["data"]["train"], results["data"]["test"]
    lines = list(results["notes"])
    accuracy = mean(results["full_model"]["accuracy"])
    majority = 100 * max(test["class_counts"]) / test["rows"]
    if accuracy < majority + 5:
        lines.append(
            f"The full model's accuracy is {accuracy:.1f}%, and always giving the commonest label "
            f"scores {majority:.1f}%. It has learnt little that a method could explain."
        )
    if any(len(set(labels)) == 1 for labels in results["full_model"]["predicted"]):
        lines.append("A full model predicts the same class for every chosen test example.")
    if settings["test_size"] < 30:
        lines.append(
            f"With {settings['test_size']} test examples, only large differences can show."
        )
    if settings["seeds"] == 1:
        lines.append(
            "With one seed, intervals cover the choice of test examples, but not training."
        )
    if max(settings["sufficiency_k"], settings["top_k"]) > train["rows"] / 2:
        lines.append("The evidence covers most of the training set, so any ranking does alike.")
    if results["scaled_down"]:
        sizes = [f"{k} {settings[k]:,} (not {v:,})" for k, v in results["scaled_down"].items()]
        lines.append(f"To fit the data, sizes are below the paper's: {listed(sizes)}.")
    if test["also_in_train"]:
        lines.append(
            f"{test['also_in_train']:,} of {test['rows']:,} test texts are also training texts, "
            f"{results['test_examples']['also_in_train']:,} of them among those chosen."
        )
    if train["truncated"] or test["truncated"]:
        lines.append(
            f"The length limit cuts {train['truncated']:,} training and {test['truncated']:,} test "
            "texts."
        )
    return lines
