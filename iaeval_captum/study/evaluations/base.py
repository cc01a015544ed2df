"""What every requirement and analysis is: the tasks it suits, its cost, and its figures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.explain.scoring import Registered
from iaeval_captum.measures.summary import Values, summarise
from iaeval_captum.models.tasks import Task
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Step, Trial
from iaeval_captum.text.examples import Text


class FineTunes(NamedTuple):
    """So many `calls`, each of which trains `models` and asks each about `tests` examples.

    `recipe` has `Retrainer`'s keywords. Models with one seed can train as a stack.
    """

    recipe: dict[str, Any]
    size: int
    models: int
    calls: int = 1
    tests: int = 1
    has_one_seed: bool = True


class Work(NamedTuple):
    """What an evaluation needs, at most.

    Attributes:
        evidence: The evidence that models are trained on, for every method, test example and seed.
        large: Fine-tunes with the full model's recipe, for all seeds.
        scorings: How many more models every method explains, for each seed.
        per_text: Other work, as a function of training texts, and how many the run gives it.
    """

    evidence: Sequence[Step] = ()
    large: Sequence[FineTunes] = ()
    scorings: int = 0
    per_text: Sequence[tuple[Callable[[list[Text]], Any], float]] = ()


class Measured(NamedTuple):
    """One seed's `values[method][key]`, with a row for each unit, and anything else it found."""

    values: Values
    extra: Any = None


@dataclass
class Evaluation(ABC):
    """The fields of a subclass are its options, where `None` is a default that suits the data."""

    name: ClassVar[str]
    #: The tasks in which it has a meaning: any, those that explain log-odds, or classification.
    suits: ClassVar[Literal["any", "log-odds", "class"]] = "any"
    #: What its fine-tunes need: the pretrained base, or also the full model's recipe.
    needs: ClassVar[Literal["", "base", "recipe"]] = ""

    def unsuited(self, task: Task) -> str:
        """Why it has no meaning for `task`, or nothing if it has."""
        if self.suits == "class" and task.data != "class":
            return f"The task {task.name} does not give each example one class."
        if self.suits == "log-odds" and task.explains != "log-odds":
            return f"The task {task.name} has no predicted label for two models to agree on."
        return ""

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        """Before any long work: fill in defaults, refuse what cannot be met, and give the cost."""
        return Work()

    @abstractmethod
    def measure(self, trial: Trial) -> Measured: ...

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        """Its part of the results. `trial` is the last seed's."""
        return summarise([seed.values for seed in seeds])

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

    def _counts(self, option: str, values: Any, most: float) -> list[int]:
        """One number or a list of them, in rising order."""
        listed = values if isinstance(values, list) else [values]
        return sorted({self._count(option, value, most) for value in listed})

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


def full_fine_tunes(setup: Setup, tests: int = 1) -> FineTunes:
    """The work of `Setup.full_models`."""
    recipe, size = setup.models.start.full_recipe, len(setup.source.train)
    return FineTunes(recipe, size, setup.settings.seeds, tests=tests, has_one_seed=False)
