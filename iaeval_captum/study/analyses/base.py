"""What every analysis is: options, a cost, values for each seed, and their summary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.study.explanations import Explanations
from iaeval_captum.study.scoring import Registered
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.summary import Values, summarise_measures
from iaeval_captum.text.examples import Text


class Work(NamedTuple):
    """One seed's cost at most.

    `small` has the size and count of evidence models, and `large` the size and epochs of each
    fine-tune with the full model's recipe. `passes` are forward passes over the training set.
    """

    small: Sequence[tuple[int, int]] = ()
    large: Sequence[tuple[int, int]] = ()
    passes: float = 0


@dataclass(frozen=True)
class Context:
    """One seed of an evaluation, as an analysis sees it."""

    setup: Setup
    explanations: Explanations
    pairs: np.ndarray | None
    sizes: Sizes
    seed: int
    show: bool

    @property
    def tests(self) -> list[Text]:
        return [self.setup.source.test.texts[row] for row in self.explanations.rows]

    @property
    def predicted(self) -> np.ndarray:
        return self.explanations.predicted[self.explanations.rows]


class Measured(NamedTuple):
    """One seed's `values[method][key]`, with a row for each unit, and anything else it found."""

    values: Values
    extra: Any = None


@dataclass
class Analysis(ABC):
    """The fields of a subclass are its options, where `None` is a default that suits the data."""

    name: ClassVar[str]
    #: Whether it fine-tunes, and so needs the pretrained base.
    retrains: ClassVar[bool] = False

    @abstractmethod
    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        """Before any long work: fill in defaults, refuse what cannot be met, and give the cost."""

    @abstractmethod
    def measure(self, context: Context) -> Measured: ...

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        """Its part of the results. `context` is the last seed's."""
        return summarise_measures([seed.values for seed in seeds])

    def files(self, setup: Setup) -> list[str]:
        """The names of the files that it adds to the result folder."""
        return []

    def export(self, setup: Setup, summary: dict[str, Any]) -> list[str]:
        """The text of each of `files`."""
        return []

    def _count(self, option: str, value: Any, most: float, least: int = 1) -> int:
        name = f"{option} of the analysis {self.name}"
        check_count(name, value, least)
        if value > most:
            raise InputError(f"{name} is {value:,}, but the data allows at most {most:,}.")
        return value

    def _share_of(self, size: int, fraction: Any) -> int:
        """How many of `size` examples the option `fraction` takes."""
        if not isinstance(fraction, Real) or not 1 <= float(fraction) * size < size:
            raise InputError(
                f"fraction of the analysis {self.name} must take at least one of {size:,} "
                f"examples and be below 1, not {fraction!r}."
            )
        return int(float(fraction) * size + 1e-9)


def rerunnable(setup: Setup) -> tuple[list[Registered], dict[str, str]]:
    """The methods that can explain another model, and for each of the others, why it cannot."""
    why = "Its scores are tied to one model, and this check needs another. Register it as a plugin."
    return (
        [method.registered for method in setup.methods if method.registered],
        {method.name: why for method in setup.methods if not method.registered},
    )


def another_full_model(setup: Setup) -> Work:
    assert setup.base is not None
    size = len(setup.source.train.texts)
    return Work(large=[(size, setup.base.full_recipe["epochs"])], passes=1)
