"""The same-class rate: does the top evidence have the test example's class?"""

from dataclasses import dataclass

from iaeval_captum.checks import same_class_rates
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


@dataclass
class SameClass(Evaluation):
    name, suits = "same_class", "class"
    k: int = 5

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._count("k", self.k, len(setup.source.train))
        return Work()

    def measure(self, trial: Trial) -> Measured:
        source = trial.setup.source
        classes = {
            "predicted": trial.predicted,
            "labelled": source.test_labels[trial.rows],
        }
        values = {}
        for name in trial.setup.names:
            top = trial.top(name, self.k)
            values[name] = {
                key: same_class_rates(top, source.train_labels, own) for key, own in classes.items()
            }
        return Measured(values)
