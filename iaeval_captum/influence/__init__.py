"""Which training examples led to a prediction, in the form of Captum's `TracInCP`."""

from iaeval_captum.influence.last_layer.functions import InfluenceFunction
from iaeval_captum.influence.last_layer.methods import (
    FeatureSimilarity,
    GradientSimilarity,
    LastLayerTracIn,
    RepresenterPointSelection,
)
from iaeval_captum.influence.last_layer.store import FeatureStore
from iaeval_captum.influence.whole_model.kernel import KernelInfluence, Trak
from iaeval_captum.influence.whole_model.tracin import TracIn

__all__ = [
    "FeatureSimilarity",
    "FeatureStore",
    "GradientSimilarity",
    "InfluenceFunction",
    "KernelInfluence",
    "LastLayerTracIn",
    "RepresenterPointSelection",
    "TracIn",
    "Trak",
]
