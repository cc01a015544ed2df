"""`iaeval run`."""

from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli.common import (
    DATA,
    OUTPUT,
    CacheFolder,
    Encoding,
    LabelColumn,
    Labels,
    NoCache,
    OutFolder,
    Overwrite,
    Scheduler,
    TextColumns,
    Workers,
    arguments,
    option,
)

MODELS, PROTOCOL, SIZES, TRAINING = (
    "Models",
    "Protocol",
    "Sizes (defaults shrink to fit small data)",
    "Fine-tuning",
)
Count = int | None
Name = str | None


def run(
    dataset: Annotated[
        Name,
        option(
            DATA,
            "sst2, mnli, chnsenticorp, lcqmc, or a Hub dataset as NAME or NAME:CONFIG.",
            default="the sample corpus",
        ),
    ] = None,
    train: Annotated[
        Path | None, option(DATA, "The training data, as a table or a text file.")
    ] = None,
    test: Annotated[Path | None, option(DATA, "The file that test examples come from.")] = None,
    text_columns: TextColumns = None,
    label_column: LabelColumn = None,
    labels: Labels = None,
    encoding: Encoding = None,
    train_split: Annotated[Name, option(DATA, "Of a Hub dataset.", default="train")] = None,
    test_split: Annotated[Name, option(DATA, "Of a Hub dataset.", default="validation")] = None,
    train_size: Annotated[Count, option(DATA, "Use a random sample of the training data.")] = None,
    language: Annotated[
        Name, option(DATA, "Sets the default models.", default="en or zh, detected")
    ] = None,
    base: Annotated[
        Name, option(MODELS, "The pretrained model to fine-tune.", default="BERT-tiny for English")
    ] = None,
    model: Annotated[Name, option(MODELS, "Your model or adapter, fine-tuned from --base.")] = None,
    task: Annotated[
        Name, option(MODELS, "A name from iaeval plugins.", default="by the model or the data")
    ] = None,
    encoder: Annotated[
        Name, option(MODELS, "A sentence-transformers model.", default="by language")
    ] = None,
    parser: Annotated[
        Name, option(MODELS, "stanza, spacy or FILE.conllu.", default="stanza")
    ] = None,
    max_length: Annotated[
        Count, option(MODELS, "Tokens read of each example.", default="--model's own, or 128")
    ] = None,
    device: Annotated[
        Name, option(MODELS, "Such as cpu or cuda:1.", default="a GPU if there is one")
    ] = None,
    methods: Annotated[
        list[str] | None,
        option(
            PROTOCOL,
            "NAME or NAME:KEY=VALUE. Repeatable.",
            "--method",
            default="kernel, fs, gs, rps",
        ),
    ] = None,
    requirements: Annotated[
        list[str] | None,
        option(
            PROTOCOL,
            "faithfulness, sufficiency, completeness, stability or plausibility. Repeatable.",
            "--requirement",
            default="all that suit the task",
        ),
    ] = None,
    analyses: Annotated[
        list[str] | None,
        option(
            PROTOCOL,
            "removal, reduction, sweep, diagnosis, suspects, mislabels, shortcut, randomisation, "
            "cardinality, same_class or all, as NAME or NAME:KEY=VALUE. Repeatable.",
            "--analysis",
        ),
    ] = None,
    paper: Annotated[bool, option(PROTOCOL, "The paper's models and sizes.", "--paper")] = False,
    seeds: Annotated[Count, option(PROTOCOL, "How many seeds.", default="5")] = None,
    seed: Annotated[Count, option(PROTOCOL, "The first of them.", default="0")] = None,
    filter: Annotated[bool, option(PROTOCOL, "Drop simple test examples.", default=True)] = True,
    test_size: Annotated[Count, option(SIZES, "Test examples.", default="100")] = None,
    subsets: Annotated[
        Count, option(SIZES, "Random halves that faithfulness retrains on.", default="40")
    ] = None,
    repeats: Annotated[Count, option(SIZES, "Fine-tunes on each half.", default="2")] = None,
    sufficiency_k: Annotated[
        Count, option(SIZES, "Evidence for sufficiency.", default="100")
    ] = None,
    completeness_k: Annotated[
        Count, option(SIZES, "Each completeness subset.", default="10")
    ] = None,
    pieces: Annotated[Count, option(SIZES, "Pieces of the ranking.", default="10")] = None,
    top_k: Annotated[
        Count, option(SIZES, "Evidence for stability and plausibility.", default="1000")
    ] = None,
    pairs: Annotated[Count, option(SIZES, "Similar test pairs.", default="100")] = None,
    spearman_sample: Annotated[
        Count, option(SIZES, "Training examples correlated.", default="1000")
    ] = None,
    epochs: Annotated[Count, option(TRAINING, "Of evidence models.", default="5")] = None,
    learning_rate: Annotated[
        float | None, option(TRAINING, "Of evidence models.", default="5e-5 at width 768")
    ] = None,
    batch_size: Annotated[Count, option(TRAINING, "Of evidence models.", default="16")] = None,
    full_epochs: Annotated[
        Count, option(TRAINING, "Of the full model.", default="3, more on small data")
    ] = None,
    full_learning_rate: Annotated[
        float | None, option(TRAINING, "Of the full model.", default="2e-5 at width 768")
    ] = None,
    full_batch_size: Annotated[Count, option(TRAINING, "Of the full model.", default="32")] = None,
    precision: Annotated[
        Name, option(TRAINING, "float32, or the approximate bf16.", default="float32")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cache: CacheFolder = None,
    no_cache: NoCache = False,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, option(OUTPUT, "Check, estimate the time and stop.", "--dry-run")
    ] = False,
) -> None:
    """Judge attribution methods against retraining, and say which one to trust."""
    given = arguments(locals())

    from rich.console import Console

    from iaeval_captum.report.study import print_study, written
    from iaeval_captum.study.run import run_study

    results = run_study(**given)
    if not dry_run:
        print_study(results, Console())
        typer.echo("\n" + written(results))
