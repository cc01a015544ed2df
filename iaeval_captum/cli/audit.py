"""`iaeval audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli import subject
from iaeval_captum.cli.common import (
    AsJson,
    CacheFolder,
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
    train: subject.Train = None,
    text_columns: TextColumns = None,
    label_column: LabelColumn = None,
    labels: Labels = None,
    model: subject.Model = None,
    max_length: subject.MaxLength = None,
    device: subject.Device = None,
    base: subject.BaseModel = None,
    language: subject.Language = None,
    seed: subject.Seed = None,
    full_epochs: subject.Epochs = None,
    full_learning_rate: subject.LearningRate = None,
    full_batch_size: subject.BatchSize = None,
    cache: CacheFolder = None,
    no_cache: NoCache = False,
) -> None:
    """Rank training examples by how likely their label is wrong."""
    given = arguments(locals(), "k", "out")

    from rich.console import Console

    from iaeval_captum.explain.audit import audit_labels, free_path
    from iaeval_captum.explain.terminal import example_table
    from iaeval_captum.report.terminal import grid, print_notes

    path = out or free_path()
    results = audit_labels(**given, out=path)
    examples = results["examples"]
    if as_json:
        typer.echo(json.dumps(results))
    else:
        console, columns = Console(), ["label", "alternative"]
        table = example_table(examples[:k], "suspicion", "suspicion", results["row_unit"], columns)
        console.print(grid(table, console.width))
        console.print()
        print_notes(results["notes"], console)
    doubted = sum(example["suspicion"] > 0 for example in examples)
    summary = f"The odds are against {doubted:,} of {len(examples):,} labels. Wrote {path}"
    typer.echo(printable(summary), err=as_json)
