"""Everything that an evaluation needs, loaded and checked before any long work."""

from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter

import numpy as np
import torch

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import pick_device
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.retraining import Retrainer
from iaeval_captum.retraining.assembly import Models
from iaeval_captum.study.controls import Controls
from iaeval_captum.study.methods import Method
from iaeval_captum.study.settings import Settings
from iaeval_captum.study.similarity import Similarity
from iaeval_captum.study.source import Source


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

    def evidence_retrainer(self, seed: int) -> Retrainer:
        pretrained = self.models.start
        return pretrained.retrainer(seed, self.settings.evidence_recipe(pretrained.width))

    def rehearse(self, size: int, may_refuse: bool = False) -> float:
        """The seconds that the registered methods take on `size` training examples.

        Their faults then show before long work. One that `may_refuse` the task is left out.
        """
        given, train = self.models.given, self.source.train.records
        reader = given or self.models.start
        model = given.model if given else self.models.start.untrained()
        few = [train[row] for row in np.linspace(0, len(train) - 1, size, dtype=int)]
        small = TrainedModel(model, reader.tokenizer, reader.max_length, few, task=reader.task)
        tests = small.predicted(self.source.test.records[:2], self.source.test.where)
        start = perf_counter()
        for method in list(self.methods):
            try:
                if method.registered is not None:
                    list(method.registered.explain(small, tests, show=False))
            except InputError as error:
                if not may_refuse or len(self.methods) == 1:
                    raise
                self.methods.remove(method)
                self.left_out[method.name] = str(error).strip()
        return perf_counter() - start
