"""Training-data attribution for Captum, and the IAEval tests of whether to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iaeval_captum.errors import InputError
from iaeval_captum.version import __version__

if TYPE_CHECKING:
    from iaeval_captum.explain.audit import audit_labels
    from iaeval_captum.explain.evidence import explain_predictions
    from iaeval_captum.gec.attribute import attribute_edits
    from iaeval_captum.gec.comparison import compare_systems
    from iaeval_captum.gec.export import export_edits
    from iaeval_captum.gec.run import run_gec
    from iaeval_captum.gec.selection import combine_edits, filter_edits
    from iaeval_captum.influence import (
        FeatureSimilarity,
        FeatureStore,
        GradientSimilarity,
        InfluenceFunction,
        KernelInfluence,
        LastLayerTracIn,
        RepresenterPointSelection,
        TracIn,
    )
    from iaeval_captum.models.tasks import Task
    from iaeval_captum.modules import load
    from iaeval_captum.retraining import Retrainer
    from iaeval_captum.study.compare import compare_studies, read_study
    from iaeval_captum.study.run import run_study

__all__ = [
    "FeatureSimilarity",
    "FeatureStore",
    "GradientSimilarity",
    "InfluenceFunction",
    "InputError",
    "KernelInfluence",
    "LastLayerTracIn",
    "RepresenterPointSelection",
    "Retrainer",
    "Task",
    "TracIn",
    "__version__",
    "attribute_edits",
    "audit_labels",
    "combine_edits",
    "compare_studies",
    "compare_systems",
    "explain_predictions",
    "export_edits",
    "filter_edits",
    "load",
    "read_study",
    "run_gec",
    "run_study",
]

# Imported on first use, so that `import iaeval_captum` loads no torch.
_HOMES = {
    "FeatureSimilarity": "influence",
    "FeatureStore": "influence",
    "GradientSimilarity": "influence",
    "InfluenceFunction": "influence",
    "KernelInfluence": "influence",
    "LastLayerTracIn": "influence",
    "Task": "models.tasks",
    "RepresenterPointSelection": "influence",
    "Retrainer": "retraining",
    "TracIn": "influence",
    "attribute_edits": "gec.attribute",
    "compare_studies": "study.compare",
    "audit_labels": "explain.audit",
    "explain_predictions": "explain.evidence",
    "combine_edits": "gec.selection",
    "compare_systems": "gec.comparison",
    "export_edits": "gec.export",
    "filter_edits": "gec.selection",
    "load": "modules",
    "run_gec": "gec.run",
    "read_study": "study.compare",
    "run_study": "study.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
