"""The analyses of edit attributions as tables, which the terminal and the page both show."""

from collections.abc import Iterable, Mapping
from typing import Any

from iaeval_captum.gec.report.values import number, shade
from iaeval_captum.report.tables import Cell, Row, Table, count_cell

FEW = 10
_LABELS = {"people": "people's judgements", "references": "the references"}
_UNDEFINED = Cell("–")


def overview(results: dict[str, Any]) -> Table:
    def cells(own: dict[str, Any]) -> list[Cell]:
        delta = own["mean_delta"]
        counts = (own[key] for key in ("edits", "raised", "lowered", "sampled"))
        return [Cell(number(delta, delta), numbers=(delta,)), *map(count_cell, counts)]

    return Table(
        "Systems",
        ["Metric", "System", "Mean ΔM", "Edits", "Raise it", "Lower it", "Sampled sentences"],
        [
            Row([metric, system], cells(own))
            for metric, analyses in results["metrics"].items()
            for system, own in analyses["systems"].items()
        ],
        "ΔM is the correction's score less the source's. A sentence's edits share it between "
        "them. Sentences with too many edits for the budget are sampled, and the others are exact.",
    )


def levels(results: dict[str, Any]) -> list[str]:
    """Both levels of error type, with the one to show first in front: full types, if few."""
    types = {name for own in results["metrics"].values() for name in own["bias"]["type"]}
    return ["type", "category"] if len(types) <= 12 else ["category", "type"]


def bias(results: dict[str, Any], level: str) -> Table:
    columns = {metric: own["bias"][level] for metric, own in results["metrics"].items()}

    def cell(figures: dict[str, Any] | None) -> Cell:
        if figures is None:
            return _UNDEFINED
        colour = shade(figures["mean"] / 0.6) if figures["edits"] >= FEW else ""
        return _figure(figures["mean"], "+.2f", _interval(figures["interval"], "+.2f"), colour)

    return Table(
        f"Bias by error {level}",
        [level.capitalize(), "Edits", *columns],
        [
            Row([name], [count_cell(count), *(cell(own.get(name)) for own in columns.values())])
            for name, count in _types(columns.values()).items()
        ],
        "The mean share of its sentence's attribution that an edit takes, from −1 to +1, with a "
        f"95% interval. Rows of under {FEW} edits are not shaded.",
    )


def positive_shares(results: dict[str, Any], metric: str, level: str) -> Table:
    systems = results["metrics"][metric]["systems"]
    columns = {system: own["bias"][level] for system, own in systems.items()}

    def cell(figures: dict[str, Any] | None) -> Cell:
        if figures is None or (share := figures["positive_share"]) is None:
            return _UNDEFINED
        colour = shade(2 * share - 1) if figures["edits"] >= FEW else ""
        return _figure(share, ".0%", f"of {figures['edits']:,}", colour)

    return Table(
        f"Positive share by system, under {metric}",
        [level.capitalize(), *columns],
        [
            Row([name], [cell(own.get(name)) for own in columns.values()])
            for name in _types([results["metrics"][metric]["bias"][level]])
        ],
        "How much of the attribution to a system's edits is positive, over the number of edits. "
        f"Cells of under {FEW} edits are not shaded.",
    )


def faithfulness(results: dict[str, Any]) -> Table:
    forms = {"groups": ",", "sign_agreement": ".1%", "pearson": ".3f", "spearman": ".3f"}

    def cells(own: dict[str, Any]) -> list[Cell]:
        return [
            _figure(own[key], form, _figure(own["mixed"][key], form).text)
            for key, form in forms.items()
        ]

    return Table(
        "Faithfulness",
        ["Metric", "Method", "Groups", "Same sign", "Pearson", "Spearman"],
        [
            Row([metric, method], cells(own))
            for metric, analyses in results["metrics"].items()
            for method, own in analyses["faithfulness"].items()
        ],
        "A sentence's edits are grouped by sign, and each group's value is compared with the sum "
        "of its members'. The second figures count only sentences with edits of both signs.",
    )


def agreement(results: dict[str, Any]) -> list[Table]:
    """The figures, and the same by the size of the value. Nothing where edits have no labels."""
    if results["labels_from"] is None:
        return []
    forms = {
        "accuracy": ".1%",
        "majority_baseline": ".1%",
        "balanced_accuracy": ".1%",
        "auc": ".3f",
    }
    header = ["Edits", "Accuracy", "Majority baseline", "Balanced accuracy", "AUC"]

    def cells(own: dict[str, Any]) -> list[Cell]:
        intervals = own.get("intervals", {})
        return [count_cell(own["edits"])] + [
            _figure(own[key], form, _interval(intervals.get(key), form))
            for key, form in forms.items()
        ]

    found = {metric: own["agreement"] for metric, own in results["metrics"].items()}
    return [
        Table(
            f"Agreement with {_LABELS[results['labels_from']]}",
            ["Metric", *header],
            [Row([metric], cells(own)) for metric, own in found.items()],
            "A positive value calls an edit right. The majority baseline always gives the more "
            "common label. Chance is 50% for balanced accuracy and 0.5 for AUC. Intervals are 95%.",
        ),
        Table(
            "Agreement by size",
            ["Metric", "Size", *header],
            [
                Row([metric, f"{part['from']:.0%}–{part['to']:.0%}"], cells(part))
                for metric, own in found.items()
                for part in own["by_size"]
            ],
            "Size is the share of its sentence's attribution that an edit takes, without the sign.",
        ),
    ]


def cautions(results: dict[str, Any]) -> list[str]:
    return [
        f"{metric} stops reading before {own['past_cut']:,} of the {own['edits']:,} edits. They "
        "are marked, and left out of the analyses."
        for metric, own in results["metrics"].items()
        if own["past_cut"]
    ]


def _types(columns: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """Each type with its number of edits, the most common first."""
    counts: dict[str, int] = {}
    for column in columns:
        for name, figures in column.items():
            counts[name] = max(counts.get(name, 0), figures["edits"])
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def _figure(value: float | None, form: str, detail: str = "", colour: str = "") -> Cell:
    if value is None:
        return _UNDEFINED
    return Cell(format(value, form), detail, (value,), colour=colour)


def _interval(interval: list[float] | None, form: str) -> str:
    return "…".join(format(end, form) for end in interval or [])
