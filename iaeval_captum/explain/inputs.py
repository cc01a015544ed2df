"""The model and the training data of `explain` and `audit`, read and checked before long work."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from iaeval_captum.data import Records
from iaeval_captum.data.records import GENERATED, texts_of
from iaeval_captum.errors import InputError, for_caller
from iaeval_captum.models.tasks import Record
from iaeval_captum.models.trained import TrainedModel, by_index
from iaeval_captum.retraining.assembly import Models, assemble, read_training, user_model
from iaeval_captum.retraining.pretrained import TrainingOptions

_SAMPLE = Path(__file__).parents[1] / "sample" / "train.tsv"
_MODEL = ("model", "base", "tokenizer", "task")
_READING = ("text_columns", "label_column", "labels", "encoding")
_TRAINING = tuple(field.name for field in fields(TrainingOptions))


class Inputs:
    """The keywords that `explain_predictions` and `audit_labels` share with `run_study`.

    Args:
        train: A source that `read_records` takes. By default the sample corpus.
        given: `model`, `base`, `tokenizer` and `task`, the options of `read_records`, and the
            fields of `TrainingOptions`.
        retrains: Whether a user's model will be trained again.
    """

    def __init__(self, train: Any, given: dict[str, Any], retrains: bool = False) -> None:
        known = (*_MODEL, *_READING, *_TRAINING)
        if unknown := [name for name in given if name not in known]:
            raise InputError(
                f"There is no keyword {unknown[0]!r}. Those for the model and the data are "
                f"{', '.join(known)}."
            )
        given = {name: value for name, value in given.items() if value is not None}
        self.options = TrainingOptions(**{n: given[n] for n in _TRAINING if n in given})
        model, self._base, self._tokenizer, task = map(given.get, _MODEL)
        self._retrains = retrains
        self.notes: list[str] = []
        if model is not None and train is None:
            raise InputError("--model needs --train, the data that it was fine-tuned on.")
        if model is not None and not retrains and (self.options.stated or "seed" in given):
            raise InputError("--model is used as it is, so leave out the fine-tuning options.")
        if train is None:
            train = _SAMPLE
            self.notes.append("With no --train, the data is the sample reviews (model-written).")
        self._model = user_model(model, self.options.device)
        reading = {name: given.get(name) for name in _READING}
        self.train, self.task = read_training(train, self._model, self._base, task, **reading)
        self.notes += self.train.notes

    def models(self, test: Records | None = None) -> Models:
        models = assemble(
            self.train.records,
            self.train.values,
            model=self._model,
            base=self._base,
            tokenizer=self._tokenizer,
            task=self.task,
            test=test.records if test else (),
            needs_recipe=self._retrains,
            options=self.options,
            where=self.train.where,
            test_where=test.where if test else by_index,
        )
        self.notes += [*(test.notes if test else ()), *models.notes]
        if self._model is None:
            self.notes.append(f"With no --model, {models.start.name} was fine-tuned on the data.")
        return models

    def spelled(self, label: Any, names: Sequence[str]) -> Any:
        """A record's label or tags, with `names` in place of numbers."""
        kind = self.task.data
        if label is None or kind in GENERATED:
            return None
        if kind == "class":
            return names[label]
        if kind == "labels":
            return [name for name, is_on in zip(names, label, strict=True) if is_on]
        if kind == "tags":
            return [names[tag] if tag >= 0 else None for tag in label]
        return label if isinstance(label, str | int | float | list) else str(label)

    def shown(self, record: Record, names: Sequence[str]) -> dict[str, Any]:
        """A record's `text` and `label`, as results hold them."""
        label = self.spelled(record.get(self.task.target_key), names)
        return {"text": list(texts_of(dict(record))), "label": label}

    def example(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        """`index` counts labelled examples from 0, and `row` is the place in the source."""
        place = {"index": index, "row": self.train.rows[index]}
        return place | self.shown(self.train.records[index], names)

    def describe(self, trained: TrainedModel) -> dict[str, Any]:
        return {
            "model": trained.name,
            "task": trained.task.name,
            "max_length": trained.max_length,
            "train": self.train.source,
            "row_unit": self.train.row_unit,
            "notes": list(map(for_caller, dict.fromkeys(self.notes))),
        }
