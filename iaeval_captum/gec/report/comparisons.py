"""Differences between systems and metrics, and the scores of chosen edits, as tables."""

from typing import Any

from iaeval_captum.gec.report.values import change, number, shade
from iaeval_captum.report.tables import Cell, Row, Table, count_cell

Comparison = dict[str, Any] | None

_MAIN_TYPES = 3
_SCORES = ["Precision", "Recall", "F0.5"]
_SCORED = "Scores are ERRANT's, as percentages."


def leads(comparison: Comparison) -> list[Table]:
    """The best system under each measure against each other one. Nothing for a single system."""
    if not comparison or not comparison["pairs"]:
        return []
    best = {pair["measure"]: pair["better"] for pair in reversed(comparison["pairs"])}
    rows = [
        Row([pair["measure"], pair["better"], pair["worse"]], [*_test(pair), Cell(_main(pair))])
        for pair in comparison["pairs"]
        if pair["better"] == best[pair["measure"]]
    ]
    about = (
        "The gap in mean ΔM, or in F0.5 against the references, with a 95% interval from a paired "
        f"bootstrap. p has Holm's correction for all {comparison['tests']:,} tests, and * marks a "
        "gap that chance is unlikely to give. The last column has the types that add most to it."
    )
    header = ["Measure", "Best", "Against", "Gap", "p", "Mainly from"]
    return [Table("Differences between systems", header, rows, about)]


def gaps(comparison: Comparison) -> list[tuple[str, Table]]:
    """For each measure, a title and every pair's gap, followed by its part from each type."""
    rows: dict[str, list[Row]] = {}
    for pair in comparison["pairs"] if comparison else ():
        name = f"{pair['better']} over {pair['worse']}"
        for kind, test in ("All edits", pair), *pair["types"].items():
            rows.setdefault(pair["measure"], []).append(Row([name, kind], _test(test)))
    titles = {measure: f"Every pair by error category, under {measure}" for measure in rows}
    header = ["Systems", "Category", "Gap", "p"]
    return [(titles[measure], Table(titles[measure], header, own)) for measure, own in rows.items()]


def _test(test: dict[str, Any]) -> list[Cell]:
    figures = test["difference"], test["low"], test["high"]
    gap, low, high = (number(figure, max(map(abs, figures))) for figure in figures)
    p = "<0.001" if test["p_holm"] < 0.001 else f"{test['p_holm']:.3f}"
    marked = p + " *" * test["significant"]
    return [Cell(gap, f"{low}…{high}", figures), Cell(marked, numbers=(test["p_holm"],))]


def _main(pair: dict[str, Any]) -> str:
    types = [item for item in pair["types"].items() if item[1]["difference"] > 0][:_MAIN_TYPES]
    return ", ".join(
        f"{kind} {number(test['difference'], test['difference'])}" + " *" * test["significant"]
        for kind, test in types
    )


def disagreements(comparison: Comparison) -> list[Table]:
    """How often each pair of metrics gives an edit opposite signs, and the clearest such edits."""
    found = comparison["disagreements"] if comparison else []
    rows = [
        Row([" and ".join(own["metrics"]), kind], [count_cell(n["edits"]), _opposed(n)])
        for own in found
        for kind, n in (("All edits", own), *own["types"].items())
    ]
    header = ["Metrics", "Category", "Edits", "Opposite signs"]
    examples = [
        Table(
            f"The clearest cases for {' and '.join(own['metrics'])}",
            ["System", "Row", "Edit", *own["metrics"]],
            [
                Row(
                    [edit["system"], str(edit["row"]), change(edit)],
                    [Cell(f"{v:+.2f}", numbers=(v,), colour=shade(v)) for v in edit["values"]],
                )
                for edit in own["examples"]
            ],
            "The share of its sentence's attribution that the edit takes under each metric.",
        )
        for own in found
        if own["examples"]
    ]
    return [Table("Where metrics disagree", header, rows), *examples] if found else []


def _opposed(counts: dict[str, Any]) -> Cell:
    share = counts["opposed"] / max(counts["edits"], 1)
    return Cell(f"{counts['opposed']:,}", f"{share:.0%}", (counts["opposed"],))


def filtering(summary: dict[str, Any]) -> Table:
    title = f"Edits with a value of at least {summary['threshold']:.3g} under {summary['metric']}"
    rows = []
    for name, own in summary["systems"].items():
        for label, key in ("all", "before"), ("by value", "after"), ("at random", "random"):
            if key in own or key != "random":
                count = count_cell(own["edits" if key == "before" else "kept"])
                rows.append(Row([name, label], [count, *_scores(own.get(key))]))
    is_scored = len(rows[0].cells) > 1
    header = ["System", "Kept", "Edits", *_SCORES * is_scored]
    return Table(title, header, rows, f"{_origin(summary)} {_SCORED * is_scored}".strip())


def combining(summary: dict[str, Any]) -> Table:
    """For results with references."""
    named = {
        **summary["systems"],
        f"{summary['voting']['votes']} or more votes, without values": summary["voting"],
        "Combined by value": summary["combined"],
    }
    title = (
        f"Edits with {summary['votes']} or more votes and a value of at least "
        f"{summary['threshold']:.3g} under {summary['metric']}"
    )
    rows = [Row([name], _scores(own)) for name, own in named.items()]
    return Table(title, ["System", *_SCORES], rows, f"{_origin(summary)} {_SCORED}".strip())


def _origin(summary: dict[str, Any]) -> str:
    count = summary["dev_sentences"]
    return f"The settings were chosen on {count:,} other sentences." if count else ""


def _scores(scores: dict[str, float] | None) -> list[Cell]:
    values = [100 * scores[name.lower()] for name in _SCORES] if scores else []
    return [Cell(f"{value:.2f}", numbers=(value,)) for value in values]
