"""An `evaluate` module that checks every row, and chooses among several sets of columns."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

import evaluate
from datasets import Features

from iaeval_captum.errors import InputError
from iaeval_captum.modules.columns import Column
from iaeval_captum.modules.keywords import COLUMNS, options_of

Form = dict[str, Column]

_IAEVAL = """\
@inproceedings{gu2023iaeval,
  title = {{IAEval}: A Comprehensive Evaluation of Instance Attribution on Natural Language
           Understanding},
  author = {Gu, Peijian and Shen, Yaozong and Wang, Lijie and Wang, Quan and Wu, Hua and
            Mao, Zhendong},
  booktitle = {Findings of the Association for Computational Linguistics: EMNLP 2023},
  year = {2023}
}"""

_LOADING = inspect.signature(evaluate.EvaluationModule).parameters


def _features(form: Form) -> Features:
    return Features({name: column.feature for name, column in form.items()})


class CheckedModule(evaluate.Metric, ABC):
    """A subclass's docstring describes it, and then its inputs after a blank line.

    One process keeps its rows in memory, so nothing is encoded and no cache file is shared. With
    `num_process` above 1, the checked rows go through evaluate's files.
    """

    #: The sets of columns, the simplest first.
    forms: ClassVar[list[Form]]
    paper: ClassVar[str] = _IAEVAL

    def __init__(self, config_name: str | None = None, **given: Any) -> None:
        self._forms = self.forms
        if config_name not in (None, "default"):
            self._forms = [form for form in self.forms if {"scores", "texts"} <= form.keys()]
            if config_name != "scores" or not self._forms:
                raise InputError(
                    f"There is no configuration {config_name!r}. The requirements have 'scores'."
                )
        super().__init__(config_name, **{key: given[key] for key in given.keys() & _LOADING})
        own = {key: value for key, value in given.items() if key == "seed" or key not in _LOADING}
        self._defaults = options_of(self.name, own)
        self._reset()

    @abstractmethod
    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        """The result, from checked columns and this module's options."""

    def _info(self) -> evaluate.MetricInfo:
        description, _, inputs = inspect.cleandoc(self.__doc__ or "").partition("\n\n")
        return evaluate.MetricInfo(
            description=description,
            inputs_description=f"\n{inputs}\n",
            citation=self.paper,
            license="Apache-2.0",
            features=_features(self._forms[0]),
        )

    def __len__(self) -> int:
        return super().__len__() + len(next(iter(self._rows.values()), ()))

    def add(self, *, prediction: Any = None, reference: Any = None, **row: Any) -> None:
        """Keep one example for `compute`."""
        row = {"predictions": prediction, "references": reference, **row}
        self.add_batch(**{name: [value] for name, value in row.items() if value is not None})

    def add_batch(self, **columns: Any) -> None:
        """Keep some examples for `compute`."""
        if others := [name for name in columns if name not in COLUMNS]:
            raise InputError(f"{others[0]} is not a column. Options go to compute().")
        batch = self._checked(columns)
        if self.num_process > 1:
            super().add_batch(**batch)
            return
        for name, values in batch.items():
            # A copy, as callers refill their buffers.
            self._rows.setdefault(name, []).extend(deepcopy(values))

    def compute(self, **given: Any) -> dict[str, Any] | None:
        """Measure the kept examples and those given. Afterwards none is kept, even on an error."""
        try:
            options = self._defaults | options_of(self.name, given)
            columns = {name: given[name] for name in COLUMNS if given.get(name) is not None}
            if self.num_process == 1 and not self._rows:
                return self._measure(self._checked(columns), options)
            if columns or not self._form:
                self.add_batch(**columns)
            if self.num_process > 1:
                return super().compute(options=options)
            return self._compute(options=options, **self._rows)
        finally:
            self._reset()

    def _compute(self, *, options: dict[str, Any], **columns: Any) -> dict[str, Any]:
        # Batches that are each sound may not fit together.
        return self._measure(self._checked(columns), options)

    def _reset(self) -> None:
        self._form: Form = {}
        self._rows: dict[str, list[Any]] = {}
        self.info.features = _features(self._forms[0])

    def _feature_names(self) -> list[str]:
        # `evaluate.combine` passes on only these. It always has `references`, if only as None.
        return list(self._form or dict.fromkeys([*self._forms[0], "references"]))

    def _form_of(self, given: Mapping[str, Any]) -> Form:
        """The first form that the columns fill, or a later one that adds to it."""
        filled = [form for form in self._forms if all(given.get(name) is not None for name in form)]
        if not filled:
            wanted = ", or ".join(f"({', '.join(form)})" for form in self._forms)
            found = ", ".join(name for name, value in given.items() if value is not None)
            hint = " To add scores through evaluate.combine, load it with config_name='scores'."
            hides_scores = "scores" not in self._forms[0] and "scores" in self._forms[-1]
            raise InputError(
                f"{self.name} takes the columns {wanted}, but got {found or 'none'}."
                + (hint if hides_scores and found in ("", "references") else "")
            )
        form = [form for form in filled if form.keys() >= filled[0].keys()][-1]
        if self._form and form is not self._form:
            raise InputError(
                f"Earlier examples had the columns {', '.join(self._form)}, but these have "
                f"{', '.join(form)}."
            )
        return form

    def _checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        form = self._form_of(given)
        batch = {name: column.check(given[name], name) for name, column in form.items()}
        if len({len(values) for values in batch.values()}) > 1:
            counts = ", ".join(f"{name} has {len(values):,}" for name, values in batch.items())
            raise InputError(f"Each column needs one row for each example, but {counts}.")
        self._form, self.info.features = form, _features(form)
        return batch
