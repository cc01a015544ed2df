"""One seed of an evaluation: a full model, each method's evidence, and every measure of it."""

from dataclasses import dataclass

import numpy as np

from iaeval_captum.data import Split
from iaeval_captum.measures.completeness import agreement
from iaeval_captum.measures.stability import stability_by_pair
from iaeval_captum.measures.sufficiency import sufficiency_by_example
from iaeval_captum.study.evidence import CONTROLS, Evidence
from iaeval_captum.study.explanations import Explanations
from iaeval_captum.study.full_model import FullModel
from iaeval_captum.study.methods import control_scores
from iaeval_captum.study.retrained import evidence_probabilities
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.summary import Values
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Explained:
    """A full model's predictions for the chosen test examples, and each method's evidence."""

    probabilities: np.ndarray
    accuracy: float  # on all the test data, in percent
    evidence: dict[str, Evidence]


@dataclass(frozen=True)
class Trial:
    """`values` has one entry for each test example or, for stability, each pair."""

    explained: Explained
    values: Values


def fine_tune(setup: Setup, seed: int, show: bool, train: Split | None = None) -> FullModel:
    """On the training data, or on `train`, an altered copy of it."""
    assert setup.base is not None
    train = train or setup.source.train
    retrainer = setup.base.over(train.texts, train.labels).retrainer(seed, setup.base.full_recipe)
    model = retrainer.fit(show_progress=show)
    return FullModel(model, retrainer.tokenizer, retrainer.max_length, train, setup.settings.cache)


def explain(setup: Setup, explanations: Explanations, sizes: Sizes) -> Explained:
    seed, train_size = setup.settings.seed, len(setup.source.train.texts)
    evidence = {
        method.name: Evidence.of(explanations.scores(method.name, seed), train_size, sizes, seed)
        for method in setup.methods
    }
    accuracy = float(100 * (explanations.predicted == setup.source.test.labels).mean())
    return Explained(explanations.probabilities[explanations.rows], accuracy, evidence)


def plausibility_of(setup: Setup, tests: list[Text], tops: dict[str, np.ndarray]) -> Values:
    assert setup.similarity is not None
    evidence = list(np.concatenate(list(tops.values())))
    measures = setup.similarity.plausibility(tests * len(tops), setup.source.train.texts, evidence)
    return {
        name: {key: np.split(joined, len(tops))[place] for key, joined in measures.items()}
        for place, name in enumerate(tops)
    }


def measure(
    setup: Setup,
    explained: Explained,
    rows: np.ndarray,
    pairs: np.ndarray | None,
    sizes: Sizes,
    seed: int,
    show: bool,
) -> Trial:
    train, settings = setup.source.train, setup.settings
    tests = [setup.source.test.texts[row] for row in rows]
    predicted = explained.probabilities.argmax(1)
    evidence = explained.evidence | {
        control: Evidence.of(
            control_scores(control, train.labels, predicted, seed),
            len(train.texts),
            sizes,
            settings.seed,
        )
        for control in CONTROLS
    }
    values = {
        name: {"purity": 100 * (train.labels[own.sufficiency] == predicted[:, None]).mean(1)}
        for name, own in evidence.items()
    }
    if pairs is not None:
        for name, own in evidence.items():
            values[name] |= stability_by_pair(own.top, own.sample_scores, pairs)
    kinds = [kind for kind in ("sufficiency", "completeness") if settings.wants(kind)]
    if kinds:
        assert setup.base is not None
        jobs = [(name, kind) for name in evidence for kind in kinds]
        groups = [getattr(evidence[name], kind) for name, kind in jobs]
        predictions = evidence_probabilities(setup.base.retrainer(seed), groups, tests, show)
        for (name, kind), found in zip(jobs, predictions, strict=True):
            if kind == "sufficiency":
                values[name] |= sufficiency_by_example(found, explained.probabilities)
            else:
                values[name]["curve"] = agreement(found.argmax(-1), predicted)
    # Last, so that its embeddings and parses are not in memory beside the workers.
    if settings.wants("plausibility"):
        tops = {name: own.top for name, own in evidence.items()}
        for name, measures in plausibility_of(setup, tests, tops).items():
            values[name] |= measures
    return Trial(explained, values)
