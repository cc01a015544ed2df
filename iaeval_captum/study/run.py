"""A whole evaluation as one call."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from time import perf_counter
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError, for_caller
from iaeval_captum.measures.summary import joined
from iaeval_captum.models.tasks import Example
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.report.notebook import Results
from iaeval_captum.report.verdict import left_out
from iaeval_captum.retraining.assembly import assemble, user_model
from iaeval_captum.runtime.cache import Cache
from iaeval_captum.runtime.printable import printable
from iaeval_captum.runtime.progress import progress
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.study.evaluations import ANALYSES, read_analyses, read_requirements
from iaeval_captum.study.evaluations.base import Evaluation, Work
from iaeval_captum.study.folder import StudyFolder
from iaeval_captum.study.methods import DEFAULT_METHODS, read_methods
from iaeval_captum.study.plan import describe_plan, make_plan, merged_evidence
from iaeval_captum.study.presets import PAPER_MODELS, PAPER_PROTOCOL, choose_preset, read_preset
from iaeval_captum.study.results import (
    build_results,
    inputs_digest,
    shown_examples,
)
from iaeval_captum.study.selection import Selection, choose, planned_count
from iaeval_captum.study.settings import Settings
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import Source
from iaeval_captum.study.trial import Trial
from iaeval_captum.text.language import guess_language


def _say(show: bool, *lines: str) -> None:
    if show:
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def _prepare(
    source: Source,
    settings: Settings,
    evaluations: list[Evaluation],
    named: Collection[str],
    *,
    methods: Any,
    show: bool,
    **parts: Any,
) -> Setup:
    """Load the model's `parts`. An evaluation that cannot run is left out, unless `named`."""
    reasons = {own.name: why for own in evaluations if (why := own.unsuited(source.task))}
    for name in reasons.keys() & named:
        raise InputError(f"Cannot measure {name}. {reasons[name]}")
    needs = {own.name: own.needs for own in evaluations if own.needs and own.name not in reasons}
    filters = settings.filter and source.has_classes
    models = assemble(
        source.train.records,
        source.train.values,
        task=source.task,
        test=source.test.records,
        needs_base=bool(needs) or filters,
        needs_recipe=any(needs.get(name) == "recipe" for name in named),
        options=settings,
        where=source.train.where,
        test_where=source.test.where,
        **parts,
    )
    for name in (name for name in needs if needs[name] == "recipe"):
        try:
            models.start.recipe_for(len(source.train))
        except InputError as error:
            reasons[name] = str(error)
    requirements = [name for name in settings.requirements if name not in reasons]
    settings = replace(settings, requirements=requirements, filter=filters)
    under_test = read_methods(DEFAULT_METHODS if methods is None else methods, source, models.given)
    setup = Setup(settings, source, models, under_test, show, reasons)
    setup.try_methods(may_refuse=methods is None and not source.has_classes)
    return setup


def _select(setup: Setup) -> Selection:
    own, source, show = setup.settings, setup.source, setup.show
    with progress("Choosing test examples", None, show):
        filtering = setup.evidence_retrainer(own.seed) if own.filter else None
        chosen = choose(source.test, own.test_size, filtering, len(source.train), own.seed)
    if own.filter:
        dropped = f"{chosen.simple:,} of {chosen.examined:,} candidates"
        _say(show, f"Chose {len(chosen.rows):,} test examples, after dropping {dropped} as simple.")
    return chosen


def _scored(
    setup: Setup,
    models: Iterator[TrainedModel],
    rows: np.ndarray,
    sizes: Sizes,
    targets: Sequence[Example],
) -> Trial:
    """The next of `models`, with its predictions and each method's scores."""
    source, show = setup.source, setup.show
    with progress("The full model and its predictions", None, show):
        trained = next(models)
        if not (source.has_classes or targets):
            chosen = [source.test.records[row] for row in rows]
            targets = trained.predicted(chosen, lambda n: source.test.where(rows[n]))
        trial = Trial(setup, trained, rows, sizes, setup.settings.seed, targets)
        accuracy = trial.full_model.get("accuracy")
    if accuracy is not None:
        _say(show, f"The full model's test accuracy is {accuracy:.1f}%.")
    for method in setup.methods:
        with progress(f"Scores of {printable(method.name)}", None, show):
            trial.evidence(method.name)
    return trial


def _evaluate(
    setup: Setup, evaluations: list[Evaluation], works: Mapping[str, Work]
) -> dict[str, Any]:
    selection, show, given = _select(setup), setup.show, setup.models.given
    sizes = setup.settings.sizes(len(setup.source.train), len(selection.rows))
    analyses = [own for own in evaluations if own.name in ANALYSES]
    requirements = [own for own in evaluations if own.name not in ANALYSES]
    measured, full_model = defaultdict(list), defaultdict(list)
    models = iter([given]) if given else setup.full_models()
    trial: Any = None
    examples = None
    for place, seed in enumerate(setup.settings.each_seed):
        _say(show, "", f"Seed {seed} ({place + 1} of {setup.settings.seeds})")
        if not (given and place):  # the user's model serves every seed
            # The last seed's model and features leave memory first.
            targets, trial = trial.targets if place else (), None
            trial = _scored(setup, models, selection.rows, sizes, targets)
        trial = replace(trial, seed=seed)
        examples = examples or shown_examples(trial)
        for key, value in trial.full_model.items():
            full_model[key].append(value)
        for group in requirements, analyses:
            with progress("Training on the evidence", None, show):
                trial.train_on_evidence(merged_evidence(works[own.name] for own in group))
            for own in group:
                with progress(f"Measuring {own.name}", None, show):
                    measured[own.name].append(own.measure(trial))
    summaries = {}
    with progress("Intervals and paired tests", len(evaluations), show) as advance:
        for own in evaluations:
            summaries[own.name] = own.summarise(measured[own.name], trial)
            advance(1)
    figures = joined([summaries[own.name] for own in requirements])
    figures |= {"full_model": dict(full_model), "examples": examples}
    for own in analyses:
        summary = {"options": asdict(own)} | summaries[own.name]
        figures.setdefault("analyses", {})[own.name] = summary
    return build_results(setup, selection, sizes, figures)


def run_study(
    dataset: str | None = None,
    *,
    train: Any = None,
    test: Any = None,
    base: Any = None,
    model: Any = None,
    tokenizer: Any = None,
    task: Any = None,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    analyses: str | Sequence[str] = (),
    paper: bool = False,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    encoding: str | None = None,
    train_split: str | None = None,
    test_split: str | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    show_progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Judge attribution methods by faithfulness and the four requirements, beside controls.

    It writes `results.json`, `report.html` and the tables, and returns the results with their
    `folder`. `verdict` says which methods to use.

    Args:
        dataset: A preset, or a Hub dataset as `NAME` or `NAME:CONFIG`. With no data at all, the
            sample corpus.
        train: A file, a `datasets.Dataset` or `(texts, labels)`. So is `test`.
        base: The pretrained model that all fine-tunes start from.
        model: A model or adapter fine-tuned from `base`. By default one is trained for each seed.
        tokenizer: By default the one saved with each model.
        task: A `Task` or its name. By default that of `model`, or the one that suits the data.
        methods: Registered names, or a dict from your own names to any of: a registered name; a
            Captum influence object; a function `(texts, predicted_labels) -> scores`; a score
            matrix with a row for each example of `test` and a column for each of `train`. By
            default, those of `kernel`, `fs`, `gs` and `rps` that suit the task.
        analyses: Further analyses and checks, each as `NAME` or `NAME:KEY=VALUE`, or `"all"`.
        paper: Use the paper's models, and its sizes without scaling them down.
        labels: The data's label values, in the order of the model's classes.
        out: By default a folder under `iaeval-results`, named after the inputs.
        overwrite: Replace results in `out` that came from other inputs.
        dry_run: Check everything and return only the `plan`.
        settings: The fields of `Settings`.
    """
    started = perf_counter()
    asked, named = read_analyses(analyses)
    preset = choose_preset(dataset, train, test)
    stated = {name: value for name, value in settings.items() if value is not None}
    usual = preset.settings | (preset.training if model is None else {})
    chosen = Settings.of(**usual | (PAPER_PROTOCOL if paper else {}) | stated)
    if chosen.scheduler is not None:
        Resources(scheduler=chosen.scheduler).cluster_workers()

    model = user_model(model, chosen.device)
    splits = {"train_split": train_split, "test_split": test_split}
    reading = {"text_columns": text_columns, "label_column": label_column, "labels": labels}
    with progress("Reading the data", None, show_progress):
        data = read_preset(preset, model, base, task, splits, encoding=encoding, **reading)
    source = Source.of(preset.title, *data, chosen.train_size, chosen.seed)
    tests = planned_count(source.test, chosen.test_size)
    sizes = chosen.sizes(len(source.train), tests)
    language = chosen.language or guess_language(source.train_texts)
    chosen = replace(chosen, language=language, cache=Cache.of(chosen.cache))
    if paper:
        if language not in PAPER_MODELS:
            raise InputError(f"The paper has models for en and zh, not for {language!r}.")
        base = base or PAPER_MODELS[language][0]
        chosen = replace(chosen, encoder=chosen.encoder or PAPER_MODELS[language][1])

    evaluations = [*read_requirements(chosen.requirements, source.has_classes), *asked]
    named += chosen.requirements if "requirements" in stated else ()
    parts = {"model": model, "base": base, "tokenizer": tokenizer}
    with progress("Loading and checking the models", None, show_progress):
        setup = _prepare(
            source, chosen, evaluations, named, methods=methods, show=show_progress, **parts
        )
        evaluations = [own for own in evaluations if own.name not in setup.left_out]
        works = {own.name: own.plan(setup, sizes, tests) for own in evaluations}
    asked = [own for own in asked if own.name in works]
    folder = None if dry_run else StudyFolder(out, inputs_digest(setup), overwrite, setup, asked)
    plan = make_plan(setup, works, sizes, tests, started)
    notes = (f"Note     {for_caller(note)}" for note in (*setup.notes, *left_out(setup.left_out)))
    _say(show_progress, *describe_plan(setup, plan, works), *notes)
    if folder is None:
        return {"plan": vars(plan)}
    results = _evaluate(setup, evaluations, works)
    results |= {"plan": vars(plan), "seconds": perf_counter() - started}
    return Results(folder.save(results), folder=str(folder.path))
