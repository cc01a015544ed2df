"""The settings of an evaluation, and the defaults that follow from the data and the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.measures.faithfulness import LEAST_SUBSETS
from iaeval_captum.retraining.pretrained import TrainingOptions, for_width
from iaeval_captum.study.sizes import SIZE_NAMES, Sizes, option

#: Settings that decide where work runs and is kept, and not its results.
LOGISTICS = ("workers", "scheduler", "cache")

REQUIREMENTS = ("sufficiency", "completeness", "stability", "plausibility", "faithfulness")


@dataclass(frozen=True)
class Settings(TrainingOptions):
    """What `run_study` takes by keyword, besides the data, models and methods.

    `None` means a default that depends on the data or the model. Each field is also an option of
    `iaeval run`, whose help describes it.
    """

    requirements: Sequence[str] = REQUIREMENTS
    encoder: Any = None
    parser: Any = "stanza"
    seeds: int = 5
    train_size: int | None = None
    test_size: int | None = None
    filter: bool = True

    sufficiency_k: int | None = None
    completeness_k: int | None = None
    pieces: int | None = None
    top_k: int | None = None
    pairs: int | None = None
    spearman_sample: int | None = None
    subsets: int = 40
    repeats: int = 2

    epochs: int = 5
    learning_rate: float | None = None
    batch_size: int = 16

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        known = [field.name for field in fields(cls)]
        for name in given:
            if name not in known:
                raise InputError(f"There is no setting {name!r}. There are: {', '.join(known)}.")
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        asked = [self.requirements] if isinstance(self.requirements, str) else self.requirements
        if not asked or set(asked) - set(REQUIREMENTS):
            raise InputError(f"Requirements are {', '.join(REQUIREMENTS)}; not {list(asked)}.")
        object.__setattr__(self, "requirements", tuple(r for r in REQUIREMENTS if r in asked))
        least = {"test_size": 2, "subsets": LEAST_SUBSETS, "repeats": 2}
        least |= dict.fromkeys(["train_size", "seeds", "epochs", "batch_size"], 1)
        for name, bound in least.items():
            if getattr(self, name) is not None:
                check_count(option(name), getattr(self, name), bound)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"--learning-rate must be above 0, not {self.learning_rate}.")
        super().__post_init__()

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def wants(self, *requirements: str) -> bool:
        return any(requirement in self.requirements for requirement in requirements)

    def sizes(self, train_size: int, test_size: int) -> Sizes:
        return Sizes.fit(train_size, test_size, **{n: getattr(self, n) for n in SIZE_NAMES})

    def evidence_recipe(self, width: int) -> dict[str, Any]:
        """`Retrainer`'s arguments for the small fine-tunes of a model of this hidden size."""
        return {
            "epochs": self.epochs,
            "learning_rate": self.learning_rate or for_width(5e-5, width),
            "batch_size": self.batch_size,
            "precision": self.precision,
        }
