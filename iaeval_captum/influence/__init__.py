"""Which training examples led to a prediction: five methods over one feature store."""

from iaeval_captum.influence.last_layer.functions import InfluenceFunction
from iaeval_captum.influence.last_layer.methods import (
    FeatureSimilarity,
    GradientSimilarity,
    RepresenterPointSelection,
    TracIn,
)
from iaeval_captum.influence.last_layer.store import FeatureStore

__all__ = [
    "FeatureSimilarity",
    "FeatureStore",
    "GradientSimilarity",
    "InfluenceFunction",
    "RepresenterPointSelection",
    "TracIn",
]
