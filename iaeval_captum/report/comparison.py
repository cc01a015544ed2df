"""Several evaluations side by side, as a web page and as terminal output."""

from itertools import chain, pairwise
from statistics import mean
from typing import Any

from rich.console import Console

from iaeval_captum.report import measures, verdict
from iaeval_captum.report.analyses import sections
from iaeval_captum.report.method_tables import method_table
from iaeval_captum.report.page import render
from iaeval_captum.report.tables import Cell, Row, Section, Table
from iaeval_captum.report.terminal import print_table

Runs = dict[str, dict[str, Any]]


def _joined(by_run: dict[str, list[Table]]) -> list[Table]:
    """Tables with one title and header become one, with a first column for the run."""
    rows: dict[tuple[str, ...], list[Row]] = {}
    for run, tables in by_run.items():
        for table in tables:
            named = (row._replace(names=[run, *row.names]) for row in table.rows)
            rows.setdefault((table.title, "Run", *table.header), []).extend(named)
    return [Table(heading, header, own) for (heading, *header), own in rows.items()]


def _order(run: dict[str, Any], measure: measures.Measure) -> Cell:
    if measure.key not in run["comparisons"]:
        return Cell("not measured")
    names = sorted(
        measures.under_test(run),
        key=lambda name: -measure.better * run["methods"][name][measure.key]["mean"],
    )
    text = measures.title(names[0])
    for before, name in pairwise(names):
        sign = ">" if verdict.outcome(run, measure, before, name) == 1 else "≈"
        text += f" {sign} {measures.title(name)}"
    return Cell(text)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {own}" for key, own in value.items())
    return ", ".join(value) if isinstance(value, list) else "none" if value is None else str(value)


def _differences(runs: Runs) -> Table:
    facts = [
        {
            "Full model's accuracy": f"{mean(run['full_model']['accuracy']):.1f}%",
            "Data": run["data"]["title"],
            "Training examples": run["data"]["train"]["rows"],
            **run["settings"],
            **{name: own["options"] or "run" for name, own in run.get("analyses", {}).items()},
        }
        for run in runs.values()
    ]
    lines = {key: [_shown(own.get(key)) for own in facts] for key in chain(*facts)}
    rows = [
        Row([key], [*map(Cell, values)])
        for place, (key, values) in enumerate(lines.items())
        if not place or len(set(values)) > 1
    ]
    return Table("What differs", ["Fact", *runs], rows)


def comparison_sections(results: dict[str, Any]) -> list[Section]:
    runs: Runs = results["runs"]
    orders = [
        Row([measure.heading], [_order(run, measure) for run in runs.values()])
        for measure in measures.MEASURES
        if any(measure in measures.headlines(run) for run in runs.values())
    ]
    tables = {
        name: [
            *(method_table(title, run, own) for title, own in measures.tables(run).items()),
            *(
                table
                for own in sections(run)
                for table in own.tables
                if table.header[0] == "Method"
            ),
        ]
        for name, run in runs.items()
    }
    return [
        Section(
            "Order of the methods",
            "Best first. > marks a significant difference between neighbours, and ≈ none; methods "
            "further apart may still differ. Each run chose its own test examples, so runs are "
            "not tested against one another.",
            [Table("Order of the methods", ["Measure", *runs], orders)],
        ),
        Section(
            "Figures",
            "Under each figure is its 95% interval. Colours are those of each run's own report.",
            _joined(tables),
        ),
        Section("What differs", "Settings that are not listed are equal.", [_differences(runs)]),
    ]


def comparison_html(results: dict[str, Any]) -> str:
    return render("study_comparison.html", sections=comparison_sections(results), **results)


def print_comparison(results: dict[str, Any], console: Console) -> None:
    for section in comparison_sections(results):
        for table in section.tables:
            print_table(table, console)
