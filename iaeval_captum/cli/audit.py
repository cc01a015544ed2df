"""`iaeval audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli import model_options
from iaeval_captum.cli.common import (
    AsJson,
    CacheFolder,
    Encoding,
    LabelColumn,
    Labels,
    NoCache,
    TextColumns,
    arguments,
)
from iaeval_captum.runtime.printable import printable


def audit(
    out: Annotated[
        Path | None,
        typer.Option(help="The CSV file for the whole list.", show_default="under iaeval-results"),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False,
    k: Annotated[int, typer.Option("-k", "--top-k", min=1, help="Examples in the table.")] = 10,
    as_json: AsJson = False,
    train: model_options.Train = None,
    text_columns: TextColumns = None,
    label_column: LabelColumn = None,
    labels: Labels = None,
    encoding: Encoding = None,
    model: model_options.Model = None,
    task: model_options.Task = None,
    max_length: model_options.MaxLength = None,
    device: model_options.Device = None,
    base: model_options.BaseModel = None,
    language: model_options.Language = None,
    seed: model_options.Seed = None,
    full_epochs: model_options.Epochs = None,
    full_learning_rate: model_options.LearningRate = None,
    full_batch_size: model_options.BatchSize = None,
    cache: CacheFolder = None,
    no_cache: NoCache = False,
) -> None:
    """Rank training examples by how likely their label is wrong."""
    given = arguments(locals(), "k", "out")

    from rich.console import Console

    from iaeval_captum.explain.audit import audit_labels
    from iaeval_captum.explain.display import audit_table
    from iaeval_captum.outputs import free_file
    from iaeval_captum.report.terminal import grid, print_notes

    path = out or free_file("audit", ".csv")
    results = audit_labels(**given, out=path)
    examples = results["examples"]
    if as_json:
        typer.echo(json.dumps(results))
    else:
        console = Console()
        console.print(grid(audit_table(results, k), console.width))
        console.print()
        print_notes(results["notes"], console)
    summary = f"Wrote {path}"
    if results["suspicion"] == "log-odds":
        doubted = sum(example["suspicion"] > 0 for example in examples)
        summary = f"The odds are against {doubted:,} of {len(examples):,} labels. {summary}"
    typer.echo(printable(summary), err=as_json)
