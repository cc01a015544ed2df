"""`iaeval explain`."""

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
from iaeval_captum.errors import InputError


def explain(
    texts: Annotated[list[str] | None, typer.Argument(help="The texts to explain.")] = None,
    pairs: Annotated[
        list[str] | None, typer.Option("--pair", help="The second text, once for each text.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="A file of texts, labelled or not.")] = None,
    method: Annotated[
        str, typer.Option(help="fs, gs, rps, if, tracin or a plugin's, as NAME or NAME:KEY=VALUE.")
    ] = "gs",
    k: Annotated[int, typer.Option("-k", "--top-k", help="Examples on each side.")] = 5,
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
    """Show the training examples for and against predictions."""
    given = arguments(locals(), "pairs")
    if pairs:
        if not texts or len(pairs) != len(texts):
            raise InputError("Give one --pair for each text.")
        given["texts"] = list(zip(texts, pairs, strict=True))

    from rich.console import Console

    from iaeval_captum.explain.evidence import explain_predictions
    from iaeval_captum.explain.terminal import print_explanations

    results = explain_predictions(**given)
    if as_json:
        typer.echo(json.dumps(results))
    else:
        print_explanations(results, Console())
