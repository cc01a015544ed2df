"""The requirements and the further analyses, and how users ask for them."""

from collections.abc import Sequence
from dataclasses import fields

from iaeval_captum.errors import InputError
from iaeval_captum.plugins import parse_spec
from iaeval_captum.study.evaluations.base import Evaluation
from iaeval_captum.study.evaluations.cardinality import Cardinality
from iaeval_captum.study.evaluations.completeness import Completeness
from iaeval_captum.study.evaluations.diagnosis import Diagnosis
from iaeval_captum.study.evaluations.faithfulness import Faithfulness
from iaeval_captum.study.evaluations.mislabels import Mislabels
from iaeval_captum.study.evaluations.plausibility import Plausibility
from iaeval_captum.study.evaluations.purity import Purity
from iaeval_captum.study.evaluations.randomisation import Randomisation
from iaeval_captum.study.evaluations.reduction import Reduction
from iaeval_captum.study.evaluations.removal import Removal
from iaeval_captum.study.evaluations.same_class import SameClass
from iaeval_captum.study.evaluations.shortcut import Shortcut
from iaeval_captum.study.evaluations.stability import Stability
from iaeval_captum.study.evaluations.sufficiency import Sufficiency
from iaeval_captum.study.evaluations.suspects import Suspects
from iaeval_captum.study.evaluations.sweep import Sweep

#: Plausibility is last, so that its embeddings and parses are not in memory beside the workers.
_REQUIREMENTS: Sequence[type[Evaluation]] = (
    *(Faithfulness, Sufficiency, Completeness, Purity, Stability, Plausibility),
)
ANALYSES: dict[str, type[Evaluation]] = {
    kind.name: kind
    for kind in (
        *(Removal, Reduction, Sweep, Diagnosis, Suspects),
        *(Mislabels, Shortcut, Randomisation, Cardinality, SameClass),
    )
}


def read_requirements(names: Sequence[str], has_classes: bool) -> list[Evaluation]:
    wanted = [*names, *[Purity.name] * has_classes]
    return [kind() for kind in _REQUIREMENTS if kind.name in wanted]


def read_analyses(specs: str | Sequence[str]) -> tuple[list[Evaluation], list[str]]:
    """From `NAME` or `NAME:KEY=VALUE,...`. `all` adds the others. Also gives those named."""
    asked = [specs] if isinstance(specs, str) else specs
    if not isinstance(asked, Sequence) or not all(isinstance(spec, str) for spec in asked):
        raise InputError("analyses must be a list of names, such as ['removal', 'reduction:k=5'].")
    chosen: dict[str, Evaluation] = {}
    for name, options in (parse_spec(spec) for spec in asked if spec != "all"):
        name = name.replace("-", "_")
        if name == "lds":
            raise InputError(
                "Every run now measures LDS, as the requirement faithfulness. Leave out the "
                "analysis lds, and give the number of its models as --subsets."
            )
        if name not in ANALYSES:
            raise InputError(f"There is no analysis {name!r}. There are: {', '.join(ANALYSES)}.")
        known = [field.name for field in fields(ANALYSES[name])]
        if unknown := [key for key in options if key not in known]:
            raise InputError(
                f"The analysis {name} has no option {unknown[0]!r}. "
                f"It has: {', '.join(known) or 'none'}."
            )
        analysis = ANALYSES[name](**options)
        if chosen.setdefault(name, analysis) != analysis:
            raise InputError(f"The analysis {name} is asked for twice, with different options.")
    return [
        chosen.get(name) or kind()
        for name, kind in ANALYSES.items()
        if name in chosen or "all" in asked
    ], list(chosen)
