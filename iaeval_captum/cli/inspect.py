"""`iaeval inspect`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli.common import AsJson, LabelColumn, Labels, TextColumns, arguments
from iaeval_captum.runtime.printable import printable, shortened


def inspect(
    file: Annotated[Path, typer.Argument(help="A TSV, CSV, JSONL or Parquet file.")],
    text_columns: TextColumns = None,
    label_column: LabelColumn = None,
    labels: Labels = None,
    as_json: AsJson = False,
) -> None:
    """Show how a file of labelled texts is read."""
    given = arguments(locals(), "file")

    from iaeval_captum.data import summarise

    summary = summarise(file, **given)
    if as_json:
        typer.echo(json.dumps(asdict(summary)))
        return
    classes = enumerate(zip(summary.labels, summary.counts, strict=True))
    lines = [
        f"Rows:          {summary.rows:,}",
        f"Text columns:  {', '.join(summary.text_columns)}",
        f"Label column:  {summary.label_column}",
        "Classes:",
        *(f"  {number}: {label} ({count:,})" for number, (label, count) in classes),
        "First rows:",
        *(f"  [{label}] {shortened(text, 80)}" for text, label in summary.first_rows),
        *(f"Note: {note}" for note in summary.notes),
    ]
    typer.echo("\n".join(map(printable, lines)))
