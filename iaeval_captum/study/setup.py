"""Everything that an evaluation needs, loaded and checked before any long work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import pick_device
from iaeval_captum.models.tasks import Example, Record
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.retraining import Retrainer
from iaeval_captum.retraining.assembly import Models
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.study.controls import Controls
from iaeval_captum.study.methods import Method
from iaeval_captum.study.settings import Settings
from iaeval_captum.study.similarity import Similarity
from iaeval_captum.study.source import Source

_LONG = 1e9


@dataclass
class Setup:
    """`left_out` has the reason for each default evaluation or method that the run cannot have."""

    settings: Settings
    source: Source
    models: Models
    methods: list[Method]
    show: bool
    left_out: dict[str, str] = field(default_factory=dict)

    @cached_property
    def device(self) -> torch.device:
        return pick_device(self.settings.device)

    @cached_property
    def controls(self) -> Controls:
        return Controls(self.source, word_overlap=self.settings.wants("faithfulness"))

    @cached_property
    def similarity(self) -> Similarity:
        """Loaded when an evaluation first asks for it."""
        own = self.settings
        parser = own.parser if own.wants("plausibility") else None
        language = own.language or ""
        return Similarity.load(language, own.encoder, parser, self.device, self.show, own.cache)

    @property
    def names(self) -> list[str]:
        """Of the methods and the controls."""
        return [*(method.name for method in self.methods), *self.controls.names]

    @property
    def notes(self) -> list[str]:
        return [*self.source.train.notes, *self.source.test.notes, *self.models.notes]

    def count_workers(self, seconds: float = _LONG) -> int:
        """How many would share this much of one core's work."""
        own = self.settings
        resources = Resources(own.device, own.workers, own.scheduler)
        if own.scheduler is not None:
            return max(1, resources.cluster_workers())
        return len(resources.devices(self.device, seconds, 0))

    def full_models(self, train: Sequence[Record] | None = None) -> Iterator[TrainedModel]:
        """One for each seed, perhaps on altered data. Only one a worker is in memory at a time."""
        start = self.models.start if train is None else self.models.start.over(train)
        seeds, width = self.settings.each_seed, self.count_workers()
        for first in range(0, len(seeds), width):
            trained = start.fine_tune_each(seeds[first : first + width], self.show)
            while trained:
                yield trained.pop(0)

    def evidence_retrainer(self, seed: int) -> Retrainer:
        pretrained = self.models.start
        return pretrained.retrainer(seed, self.settings.evidence_recipe(pretrained.width))

    def rehearsal(self, size: int) -> tuple[TrainedModel, list[Example]]:
        """A stand-in for the full model, with `size` training examples, and two test examples."""
        given, train = self.models.given, self.source.train.records
        reader = given or self.models.start
        model = given.model if given else self.models.start.untrained()
        few = [train[row] for row in np.linspace(0, len(train) - 1, size, dtype=int)]
        small = TrainedModel(model, reader.tokenizer, reader.max_length, few, task=reader.task)
        return small, small.predicted(self.source.test.records[:2], self.source.test.where)

    def try_methods(self, may_refuse: bool) -> None:
        """Their faults then show before long work. One that `may_refuse` the task is left out."""
        small, tests = self.rehearsal(8)
        for method in list(self.methods):
            try:
                if method.registered is not None:
                    list(method.registered.explain(small, tests, show=False))
            except InputError as error:
                if not may_refuse or len(self.methods) == 1:
                    raise
                self.methods.remove(method)
                self.left_out[method.name] = str(error).strip()
