"""`iaeval inspect`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli.common import (
    DATA,
    AsJson,
    Encoding,
    LabelColumn,
    Labels,
    TextColumns,
    arguments,
    option,
)
from iaeval_captum.runtime.printable import printable, shortened


def inspect(
    file: Annotated[Path, typer.Argument(help="A table, or a JSON, CoNLL or plain text file.")],
    kind: Annotated[
        str | None,
        option(
            DATA,
            "class, labels, number, tags, completion or translation.",
            default="what the file looks like",
        ),
    ] = None,
    text_columns: TextColumns = None,
    label_column: LabelColumn = None,
    labels: Labels = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show how a file of examples is read."""
    given = arguments(locals(), "file")

    from iaeval_captum.data import KINDS, summarise

    summary = summarise(file, **given)
    if as_json:
        typer.echo(json.dumps(asdict(summary)))
        return
    classes = enumerate(zip(summary.labels, summary.counts, strict=True))
    heading = {"class": "Classes:", "labels": "Labels:", "tags": "Tags:"}.get(summary.kind, "")
    lines = [
        f"Kind:          {summary.kind} ({KINDS[summary.kind]})",
        f"Rows:          {summary.rows:,}",
        f"Text columns:  {', '.join(summary.text_columns)}",
        summary.label_column and f"Label column:  {summary.label_column}",
        heading,
        *(f"  {number}: {label} ({count:,})" for number, (label, count) in classes),
        "First rows:",
        *(
            f"  {label and f'[{shortened([label], 80)}] '}{shortened(text, 80)}"
            for text, label in summary.first_rows
        ),
        *(f"Note: {note}" for note in summary.notes),
    ]
    typer.echo("\n".join(printable(line) for line in lines if line))
