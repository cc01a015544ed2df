"""The pretrained model that a study's fine-tunes start from."""

import copy
from functools import partial
from typing import Any

import torch

from iaeval_captum.models.inference import fingerprint
from iaeval_captum.models.loading import ModelLike, load_tokenizer, longest_input, name_of
from iaeval_captum.retraining import Retrainer
from iaeval_captum.retraining.base_model import load_base
from iaeval_captum.study.settings import Settings


class Base:
    """Makes `Retrainer`s over one training set, each with a new head drawn from its seed."""

    def __init__(
        self,
        model: ModelLike,
        tokenizer: Any,
        texts: Any,
        labels: Any,
        classes: int,
        settings: Settings,
        device: torch.device,
    ) -> None:
        loaded = load_base(model, classes, seed=0, new_head=True)
        self.name = name_of(model)
        self.fingerprint = fingerprint(loaded)
        self.tokenizer = load_tokenizer(model) if tokenizer is None else tokenizer
        self.max_length = min(settings.max_length, longest_input(loaded))
        self.evidence_recipe = settings.evidence_recipe(loaded.config.hidden_size)
        #: The recipe of a full model that has this many training examples.
        self.recipe_for = partial(settings.full_recipe, loaded.config.hidden_size)
        self.full_recipe = self.recipe_for(len(texts))
        self.was_classifier = any(
            name.endswith("ForSequenceClassification") for name in loaded.config.architectures or ()
        )
        self._device = device
        self._data: tuple[Any, Any, Any] = model, texts, labels
        self._options: dict[str, Any] = {
            "max_length": settings.max_length,
            "num_classes": classes,
            "tokenizer": self.tokenizer,
            "device": settings.device,
            "workers": settings.workers,
            "scheduler": settings.scheduler,
            "cache": settings.cache,
            "new_head": True,
        }

    def over(self, texts: Any, labels: Any) -> "Base":
        """The same model and recipes, for an altered copy of the training set."""
        other = copy.copy(self)
        other._data = self._data[0], texts, labels
        return other

    def untrained(self) -> Any:
        model = load_base(self._data[0], self._options["num_classes"], seed=0, new_head=True)
        return model.to(self._device)

    def retrainer(self, seed: int, recipe: dict[str, Any] | None = None) -> Retrainer:
        """One for evidence models, unless `recipe` has other arguments."""
        options = self._options | (recipe or self.evidence_recipe)
        return Retrainer(*self._data, seed=seed, **options)
