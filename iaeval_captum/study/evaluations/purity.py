"""Label purity: how much of the sufficiency evidence has the predicted label?"""

from dataclasses import dataclass

from iaeval_captum.checks import same_class_rates
from iaeval_captum.study.evaluations.base import Evaluation, Measured
from iaeval_captum.study.trial import Trial


@dataclass
class Purity(Evaluation):
    """Every run of a classifier measures it."""

    name, suits = "purity", "class"

    def measure(self, trial: Trial) -> Measured:
        labels, predicted = trial.setup.source.train_labels, trial.predicted
        tops = {name: trial.evidence(name).sufficiency for name in trial.setup.names}
        return Measured(
            {name: {"purity": same_class_rates(tops[name], labels, predicted)} for name in tops}
        )
