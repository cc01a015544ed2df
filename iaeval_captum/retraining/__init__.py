"""Many fine-tunes of one pretrained model."""

from iaeval_captum.retraining.provenance import training_of
from iaeval_captum.retraining.recipe import Recipe
from iaeval_captum.retraining.retrainer import Retrainer, fit_all

__all__ = ["Recipe", "Retrainer", "fit_all", "training_of"]
