"""What an evaluation shows, in plain words."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

from iaeval_captum.measures.verdict import FEW_TESTS, SAME_LABEL, WORD_OVERLAP, outcome
from iaeval_captum.report.measures import title

#: For each reason that no method is recommended: the cause, and what to do about it.
_REASONS = {
    "too_few_test_examples": ("there are too few test examples", "a higher --test-size"),
    "too_few_subsets": ("there are too few retrained models", "more --subsets"),
    "low_ceiling": ("retraining is mostly noise here, so the ceiling is low", "more --repeats"),
    "no_better_than_a_control": ("none does better than a control", "another --method"),
}
#: From which share of the ceiling scores are how good a guide.
_TRUST = ((0.75, "a good guide"), (0.4, "a rough guide"), (-1, "a weak hint"))


def listed(words: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _agreement(results: dict[str, Any], method: str) -> str:
    return (
        f"{results['methods'][method]['lds']['mean']:z.2f}, where chance gives 0 and a perfect "
        f"method about {results['ceiling']:.2f}"
    )


def _recommendation(results: dict[str, Any]) -> list[str]:
    winner, *equals = results["verdict"]["recommended"]
    figure = results["methods"][winner]["lds"]["mean"]
    trust = next(words for share, words in _TRUST if figure >= share * results["ceiling"])
    overlap = {1: "better than", 0: "not clearly better than", -1: "worse than"}[
        outcome(results, "lds", winner, WORD_OVERLAP)
    ]
    others = f" (or {listed([*map(title, equals)], 'or')}, not clearly worse)" if equals else ""
    beaten = "chance or labels alone" if SAME_LABEL in results["methods"] else "chance"
    return [
        f"Use {title(winner)}{others}: it predicts what happens when the model is retrained on "
        f"other data, and does so better than {beaten}.",
        f"Trust it as {trust}: it agrees with retraining at {_agreement(results, winner)}, which "
        f"is {overlap} plain word overlap "
        f"({results['methods'][WORD_OVERLAP]['lds']['mean']:z.2f}).",
        "Next, use it on the predictions that you care about, with iaeval explain."
        if "removal" in results.get("analyses", {})
        else "Next, run again with --analysis removal, to see whether predictions change when "
        "its top training examples are left out.",
    ]


def sentences(results: dict[str, Any]) -> list[str]:
    """Which method to use, how far to trust it, and what to run next."""
    verdict = results.get("verdict", {})
    if verdict.get("recommended"):
        return _recommendation(results)
    if not verdict.get("best"):
        return [
            "No method can be recommended, because this run did not measure faithfulness: "
            "whether scores predict what happens when the model is retrained.",
            "The other figures cannot decide, since a method that reads only labels does well "
            "on them.",
            results.get("left_out", {}).get("faithfulness")
            or "Next, run again with --requirement faithfulness.",
        ]
    causes, remedies = zip(*map(_REASONS.__getitem__, verdict["reasons"]), strict=True)
    labels = results["methods"].get(SAME_LABEL, {}).get("lds", {"low": 0})
    doubt = f"labels alone reach {labels['mean']:.2f}" if labels["low"] > 0 else "that may be luck"
    return [
        f"No method can be recommended, because {listed(causes)}.",
        f"Trust none of them yet: the highest, {title(verdict['best'])}, agrees with retraining "
        f"at {_agreement(results, verdict['best'])}, and {doubt}.",
        f"Next, run again with {listed(remedies)}.",
    ]


def left_out(reasons: Mapping[str, str]) -> list[str]:
    """A line for each reason, with all that it leaves out."""
    return [
        f"Left out: {listed([title(name) for name in reasons if reasons[name] == why])}. {why}"
        for why in dict.fromkeys(reasons.values())
    ]


def cautions(results: dict[str, Any]) -> list[str]:
    """What limits the reading of these results."""
    settings, train, test = results["settings"], results["data"]["train"], results["data"]["test"]
    lines = list(results["notes"])
    lines += left_out(results.get("left_out", {}))
    if "accuracy" in results["full_model"]:
        accuracy = mean(results["full_model"]["accuracy"])
        majority = 100 * max(test["class_counts"]) / test["rows"]
        if accuracy < majority + 5:
            lines.append(
                f"The full model's accuracy is {accuracy:.1f}%, and always giving the commonest "
                f"label scores {majority:.1f}%. It has learnt little that a method could explain."
            )
        if any(len(set(labels)) == 1 for labels in results["full_model"]["predicted"]):
            lines.append("A full model predicts the same class for every chosen test example.")
    if settings["test_size"] < FEW_TESTS:
        lines.append(
            f"With {settings['test_size']} test examples, only large differences can show."
        )
    if settings["seeds"] == 1:
        lines.append("With one seed, intervals leave out how the full model varies with its seed.")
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
    if results["version"] == 1 and (train["truncated"] or test["truncated"]):  # later, a note
        lines.append(
            f"The length limit cuts {train['truncated']:,} training and {test['truncated']:,} test "
            "texts."
        )
    return lines
