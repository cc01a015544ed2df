"""The RPS diagnosis: does the factor that ignores the test example decide the ranking?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from iaeval_captum.checks.top import dominated_shares, has_large_gradient
from iaeval_captum.influence import RepresenterPointSelection
from iaeval_captum.models.inference import evaluating
from iaeval_captum.study.analyses.base import Analysis, Context, Measured, Work, rerunnable
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes

#: The powers of ten that scales are counted in. The ends hold all that lies beyond.
_POWERS = np.arange(-12, 7)


def _scales(values: np.ndarray) -> dict[str, Any]:
    logs = np.log10(values.clip(10.0 ** _POWERS[0], 10.0 ** _POWERS[-1]))
    counts = np.bincount(np.floor(logs).astype(int) - _POWERS[0], minlength=len(_POWERS))
    return {"shares": 100 * counts / len(values), "spread": np.ptp(np.percentile(logs, [5, 95]))}


@dataclass
class Diagnosis(Analysis):
    """It looks at each registered RPS among the methods or, with none, at the default one."""

    name = "diagnosis"

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        return Work()

    def measure(self, context: Context) -> Measured:
        explanations, full = context.explanations, context.explanations.full
        built = {m.name: m.build(full, context.show) for m in rerunnable(context.setup)[0]}
        variants = {
            name: own for name, own in built.items() if isinstance(own, RepresenterPointSelection)
        } or {"rps": RepresenterPointSelection(full.model, full.store)}
        with evaluating(full.model):
            train = full.store.training(None, context.show)
            test = full.store.extract(full.dataset(context.tests, context.predicted), "test")
        products = sum((train.features @ own + train.bias).abs() for own in test.features)
        product = _scales(torch.as_tensor(products).double().cpu().numpy() / len(test))
        believed = train.logits.double().softmax(1).cpu().numpy()
        labelled = np.eye(believed.shape[1])[full.train.labels]
        disputed = 100.0 * (believed.argmax(1) != full.train.labels)
        tops = {
            name: explanations.top(name, context.seed, context.sizes.top_k)
            for name in explanations.names
        }
        values: dict[str, dict[str, np.ndarray]] = {name: {} for name in tops}
        factors = {}
        for variant, rps in variants.items():
            refitted = rps.refitted_logits(full.store.dataset).double().softmax(1).cpu().numpy()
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

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        factors = {
            variant: {
                key: np.mean([seed.extra[variant][key] for seed in seeds], axis=0).tolist()
                for key in keys
            }
            for variant, keys in seeds[0].extra.items()
        }
        return super().summarise(seeds, context) | {"powers": _POWERS.tolist(), "factors": factors}
