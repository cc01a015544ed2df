"""Several evaluations side by side, as a web page and as terminal output."""

from itertools import chain
from statistics import mean
from typing import Any

from rich.console import Console

from iaeval_captum.report.measures import title
from iaeval_captum.report.method_tables import order_section
from iaeval_captum.report.page import render
from iaeval_captum.report.study import study_tables
from iaeval_captum.report.tables import Cell, Row, Section, Table
from iaeval_captum.report.terminal import print_table
from iaeval_captum.report.verdict import sentences

Runs = dict[str, dict[str, Any]]


def _joined(runs: Runs) -> list[Table]:
    """Tables of methods with one title and header become one, with a first column for the run."""
    joined: dict[tuple[str, ...], Table] = {}
    for name, run in runs.items():
        for table in study_tables(run):
            if table.header[0] == "Method":
                empty = table._replace(header=["Run", *table.header], rows=[])
                rows = joined.setdefault((table.title, *table.header), empty).rows
                rows.extend(row._replace(names=[name, *row.names]) for row in table.rows)
    return sorted(joined.values(), key=lambda table: table.title != "Faithfulness")


def _verdicts(runs: Runs) -> Table:
    rows = []
    for name, run in runs.items():
        methods = ", ".join(map(title, run.get("verdict", {}).get("recommended", [])))
        rows.append(Row([name], [Cell(methods or "none"), Cell(sentences(run)[bool(methods)])]))
    return Table("Verdicts", ["Run", "Recommended", "How far, or why not"], rows)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {own}" for key, own in value.items())
    return ", ".join(value) if isinstance(value, list) else "none" if value is None else str(value)


def _differences(runs: Runs) -> Table:
    facts = [
        {
            "Full model's accuracy": (own := run["full_model"].get("accuracy"))
            and f"{mean(own):.1f}%",
            "Data": run["data"]["title"],
            "Training examples": run["data"]["train"]["rows"],
            **run["settings"],
            **{name: part["options"] or "run" for name, part in run.get("analyses", {}).items()},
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
    return [
        Section(
            "Verdicts",
            "Each run chose its own test examples, so runs are not tested against one another.",
            [_verdicts(runs)],
        ),
        order_section(runs),
        Section("Figures", "Marks are those of each run's own report.", _joined(runs)),
        Section("What differs", "Settings that are not listed are equal.", [_differences(runs)]),
    ]


def comparison_html(results: dict[str, Any]) -> str:
    return render("study_comparison.html", sections=comparison_sections(results), **results)


def print_comparison(results: dict[str, Any], console: Console) -> None:
    for section in comparison_sections(results):
        for table in section.tables:
            print_table(table, console)
