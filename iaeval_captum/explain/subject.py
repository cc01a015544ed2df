"""A classifier and its training data, checked before any long work."""

from collections.abc import Sequence
from typing import Any

from iaeval_captum.data.cells import label_key
from iaeval_captum.data.classes import find_classes
from iaeval_captum.data.corpus import number_labels
from iaeval_captum.data.examples import read_examples
from iaeval_captum.data.matching import match_model
from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import longest_input, pick_device
from iaeval_captum.runtime.cache import Cache, CacheLike
from iaeval_captum.study.base_model import Base
from iaeval_captum.study.full_model import FullModel, class_names, given_classifier, tokenizer_for
from iaeval_captum.study.presets import PRESETS
from iaeval_captum.study.settings import Settings, default_base
from iaeval_captum.text.language import guess_language


class Subject:
    """What `explain_predictions` and `audit_labels` examine. The arguments are `run_study`'s.

    For each class number, `values` has the data's label and `classes` the name to show.
    """

    def __init__(
        self,
        train: Any,
        *,
        model: Any = None,
        base: Any = None,
        tokenizer: Any = None,
        language: str | None = None,
        text_columns: Sequence[str] | None = None,
        label_column: str | None = None,
        labels: Sequence[str] | None = None,
        max_length: int | None = None,
        seed: int | None = None,
        full_epochs: int | None = None,
        full_learning_rate: float | None = None,
        full_batch_size: int | None = None,
        device: Any = None,
        cache: CacheLike = True,
    ) -> None:
        recipe = {
            "seed": seed,
            "full_epochs": full_epochs,
            "full_learning_rate": full_learning_rate,
            "full_batch_size": full_batch_size,
        }
        self._settings = Settings.of(
            max_length=max_length, device=device, cache=Cache.of(cache), **recipe
        )
        self.notes: list[str] = []
        if train is None:
            if model is not None:
                raise InputError("--model needs --train, the data that it was fine-tuned on.")
            assert PRESETS["sample"].files is not None
            train = PRESETS["sample"].files[0]
            self.notes.append(f"With no --train, the data is {PRESETS['sample'].title}.")
        if model is not None and any(value is not None for value in recipe.values()):
            raise InputError("--model is used as it is, so leave out the fine-tuning options.")
        self.examples = read_examples(train, "train", text_columns, label_column)
        classifier = None if model is None else given_classifier(model, device)
        self._number_classes(labels, classifier)

        self._base = self._given = None
        if classifier is None or base is not None:
            texts = self.train.texts
            base = base or default_base(language or guess_language(texts))
            data = texts, self.train.labels, len(self.classes)
            self._base = Base(base, tokenizer, *data, self._settings, pick_device(device))
        if classifier is not None:
            if tokenizer is None:
                tokenizer = tokenizer_for(classifier, self._base, self.notes)
            length = max_length or min(longest_input(classifier), tokenizer.model_max_length)
            self._given = FullModel(classifier, tokenizer, length, self.train, self._settings.cache)

    def _number_classes(self, labels: Sequence[str] | None, classifier: Any) -> None:
        examples = self.examples
        self.notes += examples.notes
        self.values = self.classes = find_classes(examples, labels)
        if classifier is not None:
            names = class_names(classifier)
            self.values, self.classes, note = match_model(
                self.values, names, given=labels is not None, declared=bool(examples.declared)
            )
            self.notes.append(note)
        self.train, notes = number_labels(examples, self.values)
        self.notes += notes
        if self.train.labels.min() == self.train.labels.max():
            raise InputError(
                f"{self.train.source} has only one class in column {examples.label_column!r}. "
                "Is --label-column right?"
            )
        known = set(map(label_key, self.values))
        rows = zip(examples.table.numbers, examples.keys, strict=True)
        self._rows = [number for number, key in rows if key in known]

    def full_model(self, show_progress: bool) -> FullModel:
        """The user's classifier, or else one that is fine-tuned now or found in the cache."""
        if self._given is not None:
            return self._given
        assert self._base is not None
        retrainer = self._base.retrainer(self._settings.seed, self._base.full_recipe)
        model = retrainer.fit(show_progress=show_progress)
        self.notes.append(f"With no --model, {self._base.name} was fine-tuned on the data.")
        return FullModel(
            model, retrainer.tokenizer, retrainer.max_length, self.train, self._settings.cache
        )

    def example(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        """`index` counts labelled examples from 0, and `row` is the place in the source."""
        return {
            "index": index,
            "row": self._rows[index],
            "text": list(self.train.texts[index]),
            "label": names[self.train.labels[index]],
        }

    def describe(self, full: FullModel) -> dict[str, Any]:
        return {
            "model": full.name,
            "max_length": full.max_length,
            "train": self.train.source,
            "row_unit": self.examples.table.unit,
            "notes": self.notes,
        }
