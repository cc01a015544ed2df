"""An evaluation's results as a web page and as terminal output."""

from pathlib import Path
from typing import Any

from rich.console import Console

from iaeval_captum.outputs import REPORT, RESULTS
from iaeval_captum.report import measures, verdict
from iaeval_captum.report.analyses import sections
from iaeval_captum.report.exports import TABLE_FILES
from iaeval_captum.report.method_tables import method_table
from iaeval_captum.report.page import render
from iaeval_captum.report.study_figures import comparison_chart, completeness_chart
from iaeval_captum.report.tables import Table
from iaeval_captum.report.terminal import print_lines, print_notes, print_table
from iaeval_captum.runtime.printable import printable


def _main_tables(results: dict[str, Any]) -> dict[str, Table]:
    halves = measures.tables(results).items()
    return {heading: method_table(heading, results, columns) for heading, columns in halves}


def study_tables(results: dict[str, Any]) -> list[Table]:
    extra = (table for section in sections(results) for table in section.tables)
    return [*_main_tables(results).values(), *extra]


def study_html(results: dict[str, Any]) -> str:
    has_curves = "completeness" in results["comparisons"]
    return render(
        "study.html",
        results=results,
        measures=measures,
        verdict=verdict,
        tables=_main_tables(results),
        sections=sections(results),
        comparison_chart=comparison_chart(results),
        completeness_chart=completeness_chart(results) if has_curves else None,
    )


def print_study(results: dict[str, Any], console: Console) -> None:
    """The tables, with 95% intervals under the figures, and the verdict."""
    for table in _main_tables(results).values():
        print_table(table, console)
    for section in sections(results):
        for table in section.tables:
            print_table(table, console)
        print_lines(section.findings, console)
    lines = ["", *verdict.method_verdicts(results), verdict.ranking_verdict(results), ""]
    print_lines(lines, console)
    print_notes(verdict.cautions(results), console)


def written(results: dict[str, Any]) -> str:
    """Where the files of results with a `folder` are."""
    extra = (name for own in results.get("analyses", {}).values() for name in own["files"])
    others = verdict.listed([RESULTS, *TABLE_FILES, *extra])
    return printable(f"Wrote {Path(results['folder']) / REPORT}, and beside it {others}")
