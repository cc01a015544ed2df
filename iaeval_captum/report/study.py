"""An evaluation's results as a web page, as terminal output and in a notebook."""

from pathlib import Path
from typing import Any

from rich.console import Console

from iaeval_captum.measures.statistics import LEVEL
from iaeval_captum.measures.verdict import CONTROLS, under_test
from iaeval_captum.outputs import REPORT, RESULTS
from iaeval_captum.report import analyses, measures, verdict
from iaeval_captum.report.charts import completeness_chart, method_lines
from iaeval_captum.report.exports import TABLE_FILES
from iaeval_captum.report.method_tables import method_table, order_section
from iaeval_captum.report.page import render
from iaeval_captum.report.tables import Section, Table
from iaeval_captum.report.terminal import print_lines, print_notes, print_table
from iaeval_captum.runtime.printable import printable

#: The requirements that share a table.
_GROUPS = (
    ("faithfulness",),
    ("sufficiency", "completeness"),
    ("stability", "plausibility", "evidence"),
)
#: How each is measured, with the run's settings.
_METHODS = {
    "faithfulness": "The model is trained again on {subsets:,} random halves of the data, "
    "{repeats} times each. A faithful method's scores, summed over a half, say how that half "
    "moves each prediction. Training is noisy, so even a perfect method would score about "
    "{ceiling:.2f}: the ceiling.",
    "sufficiency": "For sufficiency, the evidence is a test example's top {sufficiency_k:,} "
    "training examples. Evidence with the right label is sufficient whatever it says.",
    "completeness": "For completeness, models are trained on {completeness_k:,} examples from the "
    "top and from each of {pieces} depths of the ranking. A complete ranking draws a Z.",
    "stability": "Stability compares the top {top_k:,} training examples of the {pairs:,} most "
    "similar pairs of test examples. Giving all of them the same evidence also scores high.",
    "plausibility": "Plausibility compares each test example with its top {top_k:,}.",
}


def _requirement_section(results: dict[str, Any], group: tuple[str, ...]) -> Section:
    names = [name for name in group if name in results["settings"]["requirements"]]
    heading = " and ".join(names).capitalize() or "Evidence"
    facts = results["settings"] | {"ceiling": results.get("ceiling")}
    charts = []
    if "completeness" in names:
        curves = {name: own["curve"] for name, own in results["methods"].items()}
        charts = [
            completeness_chart(name, method_lines(curves, [name, *CONTROLS]))
            for name in under_test(results)
        ]
    return Section(
        heading,
        " ".join(_METHODS[name].format(**facts) for name in names),
        [method_table(heading, results, measures.measured(results, *group))],
        charts=charts,
    )


def study_sections(results: dict[str, Any]) -> list[Section]:
    groups = [group for group in _GROUPS if measures.measured(results, *group)]
    return [*(_requirement_section(results, own) for own in groups), *analyses.sections(results)]


def study_tables(results: dict[str, Any]) -> list[Table]:
    return [table for section in study_sections(results) for table in section.tables]


def study_html(results: dict[str, Any]) -> str:
    methods = under_test(results)
    return render(
        "study.html",
        results=results,
        methods=methods,
        measures=measures,
        verdict=verdict,
        sections=study_sections(results),
        order=order_section({"Order": results}) if len(methods) > 1 else None,
        level=LEVEL,
    )


def print_study(results: dict[str, Any], console: Console) -> None:
    """The tables, with 95% intervals, and last the verdict."""
    for section in study_sections(results):
        for table in section.tables:
            print_table(table, console)
        print_lines(section.findings, console)
    console.print()
    print_notes(verdict.cautions(results), console)
    console.print("\nVerdict", style="bold")
    print_lines(verdict.sentences(results), console)


def written(results: dict[str, Any]) -> str:
    """Where the files of results with a `folder` are."""
    extra = (name for own in results.get("analyses", {}).values() for name in own["files"])
    others = verdict.listed([RESULTS, *TABLE_FILES, *extra])
    return printable(f"Wrote {Path(results['folder']) / REPORT}, and beside it {others}")
