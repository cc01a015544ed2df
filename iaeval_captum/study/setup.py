"""Everything that an evaluation needs, loaded and checked before any long work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from iaeval_captum.data import Split
from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import pick_device
from iaeval_captum.runtime.cache import Cache
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.study.base_model import Base
from iaeval_captum.study.full_model import FullModel, class_names, given_classifier, tokenizer_for
from iaeval_captum.study.methods import Method, read_methods
from iaeval_captum.study.presets import PAPER_MODELS, PAPER_PROTOCOL
from iaeval_captum.study.selection import planned_count
from iaeval_captum.study.settings import Settings, default_base
from iaeval_captum.study.similarity import Similarity
from iaeval_captum.study.source import Source, choose_preset, read_preset
from iaeval_captum.text.language import guess_language


@dataclass(frozen=True)
class Setup:
    """`given` is the user's classifier. `base` and `similarity` are there where they are needed."""

    settings: Settings
    source: Source
    device: torch.device
    base: Base | None
    given: FullModel | None
    similarity: Similarity | None
    methods: list[Method]
    notes: list[str]

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)


def check_base(base: Any, model: Any) -> None:
    if base is None:
        raise InputError(
            "--model needs --base, the pretrained model that it was fine-tuned from. Evidence "
            "models start from there."
        )
    is_name = isinstance(base, str | PathLike) and isinstance(model, str | PathLike)
    if base is model or (is_name and Path(base).resolve() == Path(model).resolve()):
        raise InputError(
            "--base must be the pretrained model, not --model itself, which already knows the "
            "answers that the evidence is meant to teach."
        )


def _rehearse(
    methods: list[Method], given: FullModel | None, base: Base | None, train: Split
) -> None:
    """Run each registered method on a few examples, so that its faults show before long work."""
    reader: Any = given or base
    few = replace(train, texts=train.texts[:8], labels=train.labels[:8])
    model = given.model if given else reader.untrained()
    small = FullModel(model, reader.tokenizer, reader.max_length, few)
    for method in methods:
        if method.registered is not None:
            list(method.registered.explain(small, few.texts[:2], few.labels[:2], show=False))


def prepare(
    dataset: str | None,
    train: Any,
    test: Any,
    base: Any,
    model: Any,
    tokenizer: Any,
    methods: Any,
    paper: bool,
    splits: dict[str, str | None],
    reading: dict[str, Sequence[str] | str | None],
    options: dict[str, Any],
    show: bool,
    retrains: bool = False,
) -> Setup:
    """`run_study`'s arguments, with the cheapest checks first. `retrains` demands a base."""
    preset = choose_preset(dataset, train, test)
    given_options = {name: value for name, value in options.items() if value is not None}
    settings = Settings.of(**preset.settings | (PAPER_PROTOCOL if paper else {}) | given_options)
    device = pick_device(settings.device)
    settings = replace(settings, cache=Cache.of(settings.cache))
    if settings.scheduler is not None:
        Resources(scheduler=settings.scheduler).cluster_workers()
    retrains |= model is None or settings.filter or settings.wants("sufficiency", "completeness")
    classifier, classes = None, None
    if model is not None:
        if retrains:
            check_base(base, model)
        classifier = given_classifier(model, device)
        classes = class_names(classifier)

    corpus = read_preset(preset, splits, model_classes=classes, **reading)
    source = Source.of(preset.title, corpus, settings.train_size, settings.seed)
    settings.sizes(len(source.train.texts), planned_count(source.test, settings.test_size))
    language = settings.language or guess_language(source.train.texts)
    settings = replace(settings, language=language)
    if paper:
        if language not in PAPER_MODELS:
            raise InputError(f"The paper has models for en and zh, not for {language!r}.")
        base = base or PAPER_MODELS[language][0]
        settings = replace(settings, encoder=settings.encoder or PAPER_MODELS[language][1])

    notes = list(source.notes)
    start = None
    if retrains:
        data = source.train.texts, source.train.labels, len(source.classes)
        start = Base(base or default_base(language), tokenizer, *data, settings, device)
        if start.was_classifier:
            notes.append(
                f"The base, {start.name}, is already a fine-tuned classifier. Its head is "
                "replaced, but its body may know the task, which flatters all evidence."
            )
    given = None
    if classifier is not None:
        tokenizer = tokenizer_for(classifier, start, notes) if tokenizer is None else tokenizer
        given = FullModel(classifier, tokenizer, settings.max_length, source.train, settings.cache)
    under_test = read_methods(methods, source, given)
    _rehearse(under_test, given, start, source.train)

    similarity = None
    if settings.wants("stability", "plausibility"):
        parser = settings.parser if settings.wants("plausibility") else None
        similarity = Similarity.load(
            language, settings.encoder, parser, device, show, settings.cache
        )
        if similarity.parser is not None:
            similarity.parser.check(chain(*source.train.texts, *source.test.texts))
    return Setup(settings, source, device, start, given, similarity, under_test, notes)
