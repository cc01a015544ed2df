"""The pretrained model that fine-tunes start from, and the recipe of the full model."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.models.identity import fingerprint
from iaeval_captum.models.loading import (
    ModelLike,
    load_tokenizer,
    longest_input,
    name_of,
    pick_device,
)
from iaeval_captum.models.mismatch import check_ancestry, has_frozen_layers
from iaeval_captum.models.tasks import Record, Task
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.retraining.base_model import load_base
from iaeval_captum.retraining.examples import GENERATED, count_outputs
from iaeval_captum.retraining.provenance import training_of
from iaeval_captum.retraining.retrainer import Retrainer, fit_all

#: The most tokens that are read of an example, unless the user's model sets the limit.
DEFAULT_LENGTH = 128

_BASES = {"en": "google/bert_uncased_L-2_H-128_A-2", "zh": "google-bert/bert-base-chinese"}
_LEAST = {"seed": 0, "max_length": 8, "full_epochs": 1, "full_batch_size": 1}


def default_base(language: str) -> str:
    return _BASES.get(language, "google-bert/bert-base-multilingual-cased")


def for_width(rate: float, width: int) -> float:
    """Adam's effect on a layer grows with its width, so rates for BERT-base are rescaled."""
    return float(f"{rate * 768 / width:.3g}")


@dataclass(frozen=True)
class TrainingOptions:
    """What every command lets the user say about the full model. `None` means the default."""

    language: str | None = None
    max_length: int | None = None
    seed: int = 0
    full_epochs: int | None = None
    full_learning_rate: float | None = None
    full_batch_size: int | None = None
    precision: str = "float32"
    device: Any = None
    workers: int | None = None
    scheduler: Any = None
    cache: Any = True

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if getattr(self, name) is not None:
                check_count(f"--{name.replace('_', '-')}", getattr(self, name), least)
        if (rate := self.full_learning_rate) is not None and not 0 < rate < math.inf:
            raise InputError(f"--full-learning-rate must be above 0, not {rate}.")

    @property
    def stated(self) -> dict[str, Any]:
        """The parts of the full model's recipe that the user gave, as `Retrainer`'s keywords."""
        parts = {
            name: getattr(self, f"full_{name}")
            for name in ("epochs", "learning_rate", "batch_size")
        }
        return {name: value for name, value in parts.items() if value is not None}

    def default_recipe(self, width: int, size: int) -> dict[str, Any]:
        """For a model of this hidden size. A small training set gets epochs for 300 steps."""
        batch_size = self.full_batch_size or 32
        usual = {
            "epochs": min(20, max(3, math.ceil(300 / math.ceil(size / batch_size)))),
            "learning_rate": for_width(2e-5, width),
            "batch_size": batch_size,
            "schedule": "linear",
            "precision": self.precision,
        }
        return usual | self.stated


class PretrainedModel:
    """Makes `Retrainer`s over one training set, each with a new head drawn from its seed.

    Args:
        classes: The data's name for each class, label or tag.
        given: The user's own model, whose length limit and recipe then hold.
    """

    def __init__(
        self,
        source: ModelLike,
        tokenizer: Any,
        train: Sequence[Record],
        classes: Sequence[str],
        task: Task,
        options: TrainingOptions,
        given: TrainedModel | None = None,
    ) -> None:
        self._source, self._train, self._classes = source, train, classes
        size = given.model.config.num_labels if given else len(classes) or None
        has_head = task.data not in (*GENERATED, "record")
        self._outputs = (size or count_outputs(task, train, None)) if has_head else None
        self._options, self._given = options, given
        self.task, self.name = task, name_of(source)
        loaded = self._load()
        if given is not None:
            check_ancestry(given.model, loaded)
            # Trainer's arguments do not show frozen layers, or LoRA weights that were merged.
            is_inferred = given.recipe and not training_of(given.model) and len(options.stated) < 3
            is_whole = not hasattr(given.model, "peft_config")
            if is_inferred and is_whole and has_frozen_layers(given.model, loaded):
                given.recipe = None
        self.fingerprint = fingerprint(loaded)
        self.tokenizer = load_tokenizer(source) if tokenizer is None else tokenizer
        length = given.max_length if given else options.max_length or DEFAULT_LENGTH
        self.max_length = min(length, longest_input(loaded))
        self.width: int = loaded.config.get_text_config().hidden_size
        self.was_classifier = any(
            name.endswith("Classification") for name in loaded.config.architectures or ()
        )

    def _load(self) -> Any:
        return load_base(self._source, self._outputs, seed=0, new_head=True, task=self.task)

    def untrained(self) -> Any:
        return self._load().to(pick_device(self._options.device))

    def recipe_for(self, size: int) -> dict[str, Any]:
        """`Retrainer`'s keywords for a full model that has this many training examples."""
        if self._given is None:
            return self._options.default_recipe(self.width, size)
        if self._given.recipe is None:
            raise InputError(
                f"{self._given.name} is to be trained again, but holds no recipe that can be "
                "followed. Give the --full-epochs, --full-learning-rate and --full-batch-size "
                "that it was trained with."
            )
        return self._given.recipe

    @property
    def full_recipe(self) -> dict[str, Any]:
        return self.recipe_for(len(self._train))

    def over(self, train: Sequence[Record]) -> "PretrainedModel":
        """The same model and recipes, for an altered copy of the training set."""
        other = copy.copy(self)
        other._train = train
        return other

    def retrainer(self, seed: int, recipe: dict[str, Any] | None = None) -> Retrainer:
        """One that trains as the full model was trained, unless `recipe` has other keywords."""
        options = self._options
        shared: dict[str, Any] = {
            "task": self.task,
            "num_classes": self._outputs,
            "tokenizer": self.tokenizer,
            "new_head": True,
            "device": options.device,
            "workers": options.workers,
            "scheduler": options.scheduler,
            "cache": options.cache,
        }
        shared |= (recipe or self.full_recipe) | {"seed": seed, "max_length": self.max_length}
        return Retrainer(self._source, self._train, **shared)

    def fine_tune(self, seed: int, show: bool) -> TrainedModel:
        return self.fine_tune_each([seed], show)[0]

    def fine_tune_each(self, seeds: Sequence[int], show: bool) -> list[TrainedModel]:
        """A full model for each seed. They are spread over the workers."""
        retrainers = [self.retrainer(seed) for seed in seeds]
        return [
            TrainedModel(
                model,
                retrainer.tokenizer,
                retrainer.max_length,
                self._train,
                task=self.task,
                classes=self._classes,
                recipe=self.full_recipe | {"seed": seed},
                cache=self._options.cache,
            )
            for seed, retrainer, model in zip(
                seeds, retrainers, fit_all(retrainers, show), strict=True
            )
        ]
