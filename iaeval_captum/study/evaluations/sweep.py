"""Evidence-size sweeps: do the requirements' figures depend on how much evidence they take?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iaeval_captum.errors import InputError
from iaeval_captum.measures.summary import joined
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.evaluations.completeness import Completeness
from iaeval_captum.study.evaluations.plausibility import Plausibility
from iaeval_captum.study.evaluations.stability import Stability
from iaeval_captum.study.evaluations.sufficiency import Sufficiency
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial

# For each size, its defaults and the requirements that use it.
_SWEEPS: dict[str, tuple[tuple[int, ...], list[Evaluation]]] = {
    "sufficiency_k": ((10, 50, 100, 200), [Sufficiency()]),
    "completeness_k": ((5, 10, 20), [Completeness()]),
    "top_k": ((10, 50, 100, 500, 1000), [Stability(), Plausibility()]),
}


@dataclass
class Sweep(Evaluation):
    """Each option lists values of the size of that name. It sweeps the run's requirements."""

    name = "sweep"
    sufficiency_k: Any = None
    completeness_k: Any = None
    top_k: Any = None

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._steps: list[tuple[str, int, Evaluation]] = []
        for option, (usual, requirements) in _SWEEPS.items():
            given = getattr(self, option)
            most = len(setup.source.train) // (sizes.pieces if option == "completeness_k" else 1)
            wanted = [own for own in requirements if setup.settings.wants(own.name)]
            if given and not wanted:
                names = " or ".join(own.name for own in requirements)
                raise InputError(f"To sweep {option}, measure {names}.")
            if given is None:
                given = [getattr(sizes, option), *(size for size in usual if size <= most // 2)]
            setattr(self, option, self._counts(option, given, most) if wanted else [])
            self._steps += [(option, size, own) for size in getattr(self, option) for own in wanted]
        return Work([(own.name, size) for _, size, own in self._steps if own.needs])

    def measure(self, trial: Trial) -> Measured:
        found = [own.measure(trial.resized(**{option: size})) for option, size, own in self._steps]
        return Measured({}, found)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        parts: dict[str, dict[int, Any]] = {option: {} for option in _SWEEPS}
        for place, (option, size, own) in enumerate(self._steps):
            summary = own.summarise([seed.extra[place] for seed in seeds], trial)
            parts[option].setdefault(size, []).append(summary)
        return {
            option: [{"size": size} | joined(own) for size, own in steps.items()]
            for option, steps in parts.items()
        }
