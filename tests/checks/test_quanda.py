"""On the same scores, the checks give quanda's figures."""

import pytest
import torch
from peers import load_quanda
from torch.utils.data import TensorDataset

from iaeval_captum import checks
from iaeval_captum.measures.ranking import top_k

MODEL = torch.nn.Linear(1, 3)
LABELS, TARGETS = torch.arange(60) % 3, torch.arange(9) % 3
TRAIN, PLANTED = TensorDataset(torch.zeros(60, 1), LABELS), [3, 12, 15, 42, 57]


def noise(*shape, seed):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def quanda():
    return load_quanda()


@pytest.fixture(params=range(3))
def scores(request):
    return noise(9, 60, seed=request.param) + noise(60, seed=9)


def same(ours, metric):
    return ours == pytest.approx(metric.compute()["score"], abs=1e-5)


def test_cardinality(quanda, scores):
    metric = quanda.TopKCardinalityMetric(MODEL, TRAIN, top_k=4)
    metric.update(scores)
    assert same(checks.cardinality(top_k(scores, 4)[0]) / 100, metric)


def test_same_class_rate(quanda, scores):
    metric = quanda.ClassDetectionMetric(MODEL, TRAIN, s=5)
    metric.update(scores, TARGETS)
    assert same(checks.same_class_rates(top_k(scores, 5)[0], LABELS, TARGETS).mean() / 100, metric)


@pytest.mark.parametrize("first", [3, 4])
def test_mislabel_detection(quanda, scores, first):
    own = scores[0].index_fill(0, torch.tensor(first), 99)
    metric = quanda.MislabelingDetectionMetric(
        MODEL, TRAIN, PLANTED, precomputed_self_influence=own
    )
    assert same(checks.mislabel_detection(own, PLANTED)["detection_area"].mean(), metric)


@pytest.mark.parametrize("digits", [0, 6])
def test_shortcut_detection_with_and_without_ties(quanda, scores, digits):
    scores = scores.round(decimals=digits)
    metric = quanda.ShortcutDetectionMetric(
        MODEL, TRAIN, PLANTED, 0, filter_by_non_shortcut=False, filter_by_shortcut_pred=False
    )
    metric.update(scores)
    assert same(checks.shortcut_precisions(scores, PLANTED).mean(), metric)


def test_linear_datamodeling_score(quanda, scores):
    subsets, logits = noise(12, 60, seed=5).argsort(1)[:, :30].tolist(), 9 * noise(12, 9, 3, seed=6)
    metric = quanda.LinearDatamodelingMetric(
        MODEL, TRAIN, m=12, subset_ids=subsets, subset_ckpt_filenames=[""] * 12
    )
    metric.update(scores, TARGETS, None, subset_logits=dict(enumerate(logits)))
    ours = checks.datamodeling_scores(scores, subsets, logits.softmax(-1), TARGETS)
    assert same(ours.mean(), metric)


def test_model_randomisation(quanda, scores, tmp_path):
    other = (scores + noise(9, 60, seed=7)).round(decimals=1)

    class Explainer:
        def __init__(self, **_):
            self.explain = lambda **_: other

    metric = quanda.ModelRandomizationMetric(MODEL, "0", str(tmp_path), TRAIN, [], Explainer)
    metric.update(scores, torch.zeros(9, 1))
    assert same(checks.randomisation_correlations(scores, other).mean(), metric)
