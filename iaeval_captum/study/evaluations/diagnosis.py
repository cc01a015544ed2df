"""The RPS diagnosis: does the factor that ignores the test example decide the ranking?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from iaeval_captum.checks.top import dominated_shares, has_large_gradient
from iaeval_captum.explain.scoring import feature_store
from iaeval_captum.influence import RepresenterPointSelection
from iaeval_captum.models.inference import evaluating
from iaeval_captum.study.evaluations.base import Evaluation, Measured, rerunnable
from iaeval_captum.study.trial import Trial

#: The powers of ten that scales are counted in. The ends hold all that lies beyond.
_POWERS = np.arange(-12, 7)


def _scales(values: np.ndarray) -> dict[str, Any]:
    logs = np.log10(values.clip(10.0 ** _POWERS[0], 10.0 ** _POWERS[-1]))
    counts = np.bincount(np.floor(logs).astype(int) - _POWERS[0], minlength=len(_POWERS))
    return {"shares": 100 * counts / len(values), "spread": np.ptp(np.percentile(logs, [5, 95]))}


@dataclass
class Diagnosis(Evaluation):
    """It looks at each registered RPS among the methods or, with none, at the default one."""

    name, suits = "diagnosis", "class"

    def measure(self, trial: Trial) -> Measured:
        full, store = trial.trained, feature_store(trial.trained)
        built = {m.name: m.build(full) for m in rerunnable(trial.setup)[0]}
        variants = {
            name: own for name, own in built.items() if isinstance(own, RepresenterPointSelection)
        } or {"rps": RepresenterPointSelection(full.model, store)}
        with evaluating(full.model):
            train = store.training(None, trial.setup.show)
            test = store.extract(full.dataset(trial.examples()), "test")
        products = sum((train.features @ own + train.bias).abs() for own in test.features)
        product = _scales(torch.as_tensor(products).double().cpu().numpy() / len(test))
        believed = train.logits.double().softmax(1).cpu().numpy()
        labelled = np.eye(believed.shape[1])[full.labels]
        disputed = 100.0 * (believed.argmax(1) != full.labels)
        tops = {name: trial.top(name, trial.sizes.top_k) for name in trial.setup.names}
        values: dict[str, dict[str, np.ndarray]] = {name: {} for name in tops}
        factors = {}
        for variant, rps in variants.items():
            refitted = rps.refitted_logits(store.dataset).double().softmax(1).cpu().numpy()
            gradients = np.abs(refitted - (believed if rps.targets == "model" else labelled)).max(1)
            for name, top in tops.items():
                values[name][variant] = dominated_shares(top, gradients)
            factors[variant] = {
                **{f"gradient_{key}": own for key, own in _scales(gradients).items()},
                **{f"product_{key}": own for key, own in product.items()},
                "disputed_large": disputed[has_large_gradient(gradients)].mean(),
                "disputed_all": disputed.mean(),
            }
        return Measured(values, factors)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        factors = {
            variant: {
                key: np.mean([seed.extra[variant][key] for seed in seeds], axis=0).tolist()
                for key in keys
            }
            for variant, keys in seeds[0].extra.items()
        }
        return super().summarise(seeds, trial) | {"powers": _POWERS.tolist(), "factors": factors}
