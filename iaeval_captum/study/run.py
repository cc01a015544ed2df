"""A whole evaluation as one call."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from time import perf_counter
from typing import Any

from iaeval_captum.runtime.printable import printable
from iaeval_captum.study import trial
from iaeval_captum.study.analyses import read_analyses
from iaeval_captum.study.analyses.base import Analysis, Context, Measured
from iaeval_captum.study.explanations import Explanations
from iaeval_captum.study.folder import StudyFolder
from iaeval_captum.study.methods import DEFAULT_METHODS
from iaeval_captum.study.plan import describe_plan, make_plan
from iaeval_captum.study.results import build_results, inputs_digest
from iaeval_captum.study.selection import choose, planned_count
from iaeval_captum.study.setup import Setup, prepare


def _say(show: bool, *lines: str) -> None:
    if show:
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def _evaluate(setup: Setup, inputs: str, analyses: list[Analysis], show: bool) -> dict[str, Any]:
    settings, source = setup.settings, setup.source
    filtering = setup.base.retrainer(settings.seed) if setup.base and settings.filter else None
    train_size = len(source.train.texts)
    selection = choose(source.test, settings.test_size, filtering, train_size, settings.seed)
    del filtering
    rows = selection.rows
    if settings.filter:
        dropped = f"{selection.simple:,} of {selection.examined:,} candidates"
        _say(show, "", f"Chose {len(rows):,} test examples, after dropping {dropped} as simple.")
    sizes = settings.sizes(train_size, len(rows))
    pairs = None
    if setup.similarity is not None and settings.wants("stability"):
        pairs = setup.similarity.pairs([source.test.texts[row] for row in rows], sizes.pairs)
    trials: list[trial.Trial] = []
    measured: dict[str, list[Measured]] = {analysis.name: [] for analysis in analyses}
    for place, seed in enumerate(setup.seeds, 1):
        _say(show, "", f"Seed {seed} ({place} of {settings.seeds})")
        if setup.given is None or not trials:
            context = None  # it holds the last seed's model and features
            full = setup.given or trial.fine_tune(setup, seed, show)
            context = Context(
                setup,
                Explanations(setup, full, rows, bool(analyses), show),
                pairs,
                sizes,
                seed,
                show,
            )
            explained = trial.explain(setup, context.explanations, sizes)
            del full
            _say(show, f"The full model's test accuracy is {explained.accuracy:.1f}%.")
        trials.append(trial.measure(setup, explained, rows, pairs, sizes, seed, show))
        assert context is not None
        context = replace(context, seed=seed)
        for analysis in analyses:
            _say(show, f"Analysis: {analysis.name}")
            measured[analysis.name].append(analysis.measure(context))
    results = build_results(setup, inputs, selection, pairs, sizes, trials)
    assert context is not None
    for analysis in analyses:
        summary = analysis.summarise(measured[analysis.name], context)
        results.setdefault("analyses", {})[analysis.name] = {"options": asdict(analysis)} | summary
    return results


def run_study(
    dataset: str | None = None,
    *,
    train: Any = None,
    test: Any = None,
    base: Any = None,
    model: Any = None,
    tokenizer: Any = None,
    methods: Sequence[str] | Mapping[str, Any] = DEFAULT_METHODS,
    analyses: str | Sequence[str] = (),
    paper: bool = False,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    train_split: str | None = None,
    test_split: str | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    show_progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Judge attribution methods by the four requirements, beside two controls.

    It writes `results.json`, `report.html` and the tables, and returns the results with their
    `folder`.

    Args:
        dataset: A preset, or a Hub dataset as `NAME` or `NAME:CONFIG`. With no data at all, the
            sample corpus.
        train: A file, a `datasets.Dataset` or `(texts, labels)`. So is `test`.
        base: The pretrained model that all fine-tunes start from.
        model: A classifier fine-tuned from `base`. By default one is fine-tuned for each seed.
        tokenizer: By default the one saved with each model.
        methods: Registered names, or a dict from your own names to any of: a registered name; a
            Captum influence object; a function `(texts, predicted_labels) -> scores`; a score
            matrix with a row for each example of `test` and a column for each of `train`.
        analyses: Further analyses and checks, each as `NAME` or `NAME:KEY=VALUE`, or `"all"`.
        paper: Use the paper's models, and its sizes without scaling them down.
        labels: The data's label values, in the order of the model's classes.
        out: By default a folder under `iaeval-results`, named after the inputs.
        overwrite: Replace results in `out` that came from other inputs.
        dry_run: Check everything and return only the `plan`.
        settings: The fields of `Settings`.
    """
    started = perf_counter()
    asked = read_analyses(analyses)
    setup = prepare(
        dataset,
        train,
        test,
        base,
        model,
        tokenizer,
        methods,
        paper,
        {"train_split": train_split, "test_split": test_split},
        {"text_columns": text_columns, "label_column": label_column, "labels": labels},
        settings,
        show_progress,
        any(analysis.retrains for analysis in asked),
    )
    tests = planned_count(setup.source.test, setup.settings.test_size)
    sizes = setup.settings.sizes(len(setup.source.train.texts), tests)
    work = {analysis.name: analysis.fit(setup, sizes, tests) for analysis in asked}
    inputs = inputs_digest(setup)
    folder = None if dry_run else StudyFolder(out, inputs, overwrite, setup, asked)
    plan = make_plan(setup, work)
    _say(show_progress, *describe_plan(setup, plan, work), *(f"Note     {n}" for n in setup.notes))
    if folder is None:
        return {"plan": vars(plan)}
    results = _evaluate(setup, inputs, asked, show_progress)
    results |= {"plan": vars(plan), "seconds": perf_counter() - started}
    return folder.save(results) | {"folder": str(folder.path)}
