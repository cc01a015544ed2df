"""`iaeval edits`: acting on the results of `iaeval gec`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from iaeval_captum.cli.common import AsJson, OutFolder, Overwrite, option, reporting_errors
from iaeval_captum.errors import InputError
from iaeval_captum.runtime.printable import printable

app = typer.Typer(no_args_is_help=True, help="Filter, combine, compare or export attributed edits.")

_CHOICE = "Choosing edits"
Results = Annotated[Path, typer.Argument(help="A folder that `iaeval gec` wrote.")]
Threshold = Annotated[float | None, option(_CHOICE, "The least value that is kept.", default="0")]
Dev = Annotated[
    Path | None, option(_CHOICE, "Results with references, on which the settings are chosen.")
]
Metric = Annotated[str | None, option(_CHOICE, "Needed where the results have several.")]
Raw = Annotated[bool, option(_CHOICE, "Go by values that are not normalised.", "--raw")]


@app.command("filter")
@reporting_errors
def filter_(
    results: Results,
    threshold: Threshold = None,
    dev: Dev = None,
    metric: Metric = None,
    raw: Raw = False,
    seed: Annotated[int, option(_CHOICE, "For the baseline that drops edits at random.")] = 0,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Drop the edits whose value is under a threshold, and write the corrections."""
    options = locals().copy()
    from iaeval_captum.gec.report.comparisons import filtering
    from iaeval_captum.gec.selection import filter_edits

    summary = filter_edits(**options)
    _show([filtering(summary)], [summary["signature"]])
    _say_written(summary)


@app.command()
@reporting_errors
def combine(
    results: Results,
    threshold: Threshold = None,
    votes: Annotated[
        int | None, option(_CHOICE, "How many systems must make an edit.", default="half")
    ] = None,
    dev: Dev = None,
    metric: Metric = None,
    raw: Raw = False,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Make one correction of each source from all systems' edits."""
    options = locals().copy()
    from iaeval_captum.gec.report.comparisons import combining
    from iaeval_captum.gec.selection import combine_edits

    summary = combine_edits(**options)
    _show([combining(summary)] if "combined" in summary else [], [summary["signature"]])
    _say_written(summary)


@app.command()
@reporting_errors
def compare(results: Results, as_json: AsJson = False) -> None:
    """Test which system is better and by which error types, and show where metrics disagree."""
    from iaeval_captum.gec.comparison import compare_systems
    from iaeval_captum.gec.report.comparisons import disagreements, gaps, leads

    found = compare_systems(results)
    if not found["pairs"] and not found["disagreements"]:
        raise InputError(f"{results} has one system and one metric, so nothing to compare.")
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        tables = [*leads(found), *(table for _, table in gaps(found)), *disagreements(found)]
        _show(tables, found["signatures"].values())


@app.command()
@reporting_errors
def export(results: Results, out: OutFolder = None, overwrite: Overwrite = False) -> None:
    """Write each system's edits as M2, and as JSON Lines with their values."""
    from iaeval_captum.gec.export import export_edits

    _say_written(export_edits(results, out, overwrite))


def _show(tables: list[Any], signatures: Any) -> None:
    from rich.console import Console

    from iaeval_captum.gec.report.terminal import print_signatures
    from iaeval_captum.report.terminal import print_table

    console = Console()
    for table in tables:
        print_table(table, console)
    print_signatures(signatures, console)


def _say_written(summary: dict[str, Any]) -> None:
    typer.echo(printable(f"Wrote {', '.join(summary['files'])} into {summary['folder']}."))
