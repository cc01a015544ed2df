"""`iaeval explain`."""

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
    Scheduler,
    TextColumns,
    Workers,
    arguments,
)
from iaeval_captum.errors import InputError
from iaeval_captum.runtime.printable import printable


def explain(
    texts: Annotated[list[str] | None, typer.Argument(help="The texts to explain.")] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--pair", help="The second text or the completion, once for each text."),
    ] = None,
    test: Annotated[Path | None, typer.Option(help="A file of texts, labelled or not.")] = None,
    method: Annotated[
        str, typer.Option(help="One that `iaeval plugins` lists, as NAME or NAME:KEY=VALUE.")
    ] = "kernel",
    k: Annotated[int, typer.Option("-k", "--top-k", help="Examples on each side.")] = 5,
    target: Annotated[
        str | None,
        typer.Option(
            help="The label, word or part of the completion.", show_default="the prediction"
        ),
    ] = None,
    words: Annotated[int, typer.Option(help="Predictions that get scores for words.")] = 20,
    ensemble: Annotated[
        int | None, typer.Option(help="Train this many models on random halves, for better scores.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Retrain without the evidence, and see what changes.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="A page to write.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --html.")] = False,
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
    workers: Workers = None,
    scheduler: Scheduler = None,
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

    from iaeval_captum.explain.display import print_explanations
    from iaeval_captum.explain.evidence import explain_predictions

    results = explain_predictions(**given)
    if as_json:
        typer.echo(json.dumps(results))
    else:
        print_explanations(results, Console())
    if html:
        typer.echo(printable(f"Wrote {html}"), err=as_json)
