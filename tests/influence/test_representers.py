"""RPS against an independent float64 fit."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from influence.oracles import (
    assert_close,
    assert_relatively_close,
    autograd,
    fit,
    problem,
    sentences,
    with_bias,
)
from small_models import random_classifier
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from iaeval_captum import InputError, RepresenterPointSelection


def assert_matches_an_independent_fit(model, train, test, labels, targets, l2=0.003, bias=True):
    """`labels` holds the training labels and the test labels."""
    (features, logits, _), (queries, _, _) = autograd(model, train), autograd(model, test)
    if bias:
        features, queries = with_bias(features), with_bias(queries)
    classes = logits.shape[1]
    wanted = logits.softmax(1) if targets == "model" else F.one_hot(labels[0], classes).double()
    weights = fit(features, lambda z: F.cross_entropy(z, wanted), classes, l2)
    alpha = (wanted - (features @ weights).softmax(1)) / (2 * l2 * len(features))
    expected = alpha[:, labels[1]].T * (queries @ features.T)
    refitted = queries @ weights

    rps = RepresenterPointSelection(model, train, targets=targets, l2=l2)
    scores = rps.influence(test)
    assert_relatively_close(scores.sum(1), refitted.gather(1, labels[1][:, None])[:, 0])
    assert_close(scores / expected.abs().max(), expected / expected.abs().max())
    assert_close(rps.refitted_logits(test), refitted)


@settings(max_examples=12)
@given(
    st.integers(2, 5),
    st.integers(0, 999),
    st.booleans(),
    st.sampled_from(["model", "labels"]),
    st.sampled_from([0.0003, 0.003, 0.3]),
)
def test_scores_sum_to_the_refitted_logit(classes, seed, bias, targets, l2):
    model, train, test = problem(classes, seed, bias)
    labels = train.tensors[1], test[1]
    assert_matches_an_independent_fit(model, train, test, labels, targets, l2, bias)


@pytest.mark.parametrize("targets", ["model", "labels"])
def test_scores_sum_to_the_refitted_logit_of_a_saturated_model(targets):
    model, train, test = problem()
    model[3].weight.data *= 500
    assert_matches_an_independent_fit(model, train, test, (train.tensors[1], test[1]), targets)


@pytest.mark.parametrize("targets", ["model", "labels"])
def test_scores_sum_to_the_refitted_logit_of_bert(targets):
    train, test = sentences(30), sentences(5, seed=1)
    labels = [torch.tensor(data["label"][:]) for data in (train, test)]
    assert_matches_an_independent_fit(random_classifier(classes=3), train, test, labels, targets)


@pytest.mark.parametrize(
    ("count", "width", "scale", "l2"),
    [(3000, 32, 30.0, 0.003), (300, 16, 1.0, 1e-6), (40, 5000, 0.1, 0.003), (1, 8, 1.0, 0.003)],
    ids=["large features", "tiny l2", "wide features", "one example"],
)
def test_hard_fits_converge(count, width, scale, l2):
    generator = torch.Generator().manual_seed(0)
    inputs = (torch.randn(count, width, generator=generator) + 1) * scale
    labels = inputs[:, :3].argmax(1)
    train = TensorDataset(inputs, labels)
    rps = RepresenterPointSelection(
        nn.Linear(width, 3), DataLoader(train, 1000), targets="labels", l2=l2
    )
    test = train[:10]
    refitted = rps.refitted_logits(test).gather(1, test[1][:, None])[:, 0]
    assert_relatively_close(rps.influence(test).sum(1), refitted)


def test_the_default_fits_the_models_probabilities_and_ignores_training_labels():
    model, train, test = problem()
    unknown = TensorDataset(train.tensors[0], torch.full((len(train),), -1))
    expected = RepresenterPointSelection(model, train, l2=0.003, targets="model").influence(test)
    assert torch.equal(RepresenterPointSelection(model, unknown).influence(test), expected)


@pytest.mark.parametrize("change", [{"l2": 0.1}, {"targets": "labels"}])
def test_a_changed_setting_refits(change):
    model, train, test = problem()
    rps = RepresenterPointSelection(model, train)
    before = rps.influence(test)
    vars(rps).update(change)
    expected = RepresenterPointSelection(model, train, **change).influence(test)
    assert torch.equal(rps.influence(test), expected)
    assert not torch.allclose(before, expected)


def test_intermediate_quantities_pick_their_side():
    model, train, test = problem()
    rps = RepresenterPointSelection(model, train)
    queries = rps.compute_intermediate_quantities(test)
    for inputs, side in [(train, None), (rps.train_dataloader, None), (train.tensors, False)]:
        vectors = rps.compute_intermediate_quantities(inputs, test=side)
        assert_close(queries @ vectors.T, rps.influence(test))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l2": 0}, "l2 must be above 0"),
        ({"l2": float("nan")}, "l2 must be above 0"),
        ({"targets": "gold"}, "'model' or 'labels'"),
        ({"targets": "model", "loss_fn": nn.MultiMarginLoss()}, "needs plain cross-entropy"),
    ],
)
def test_bad_settings_are_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        RepresenterPointSelection(*problem()[:2], **options)


def test_a_fit_that_does_not_converge_gives_no_scores():
    model, train, test = problem()
    with pytest.raises(InputError, match="did not converge"):
        RepresenterPointSelection(model, train, loss_fn=nn.MultiMarginLoss()).influence(test)


@pytest.mark.parametrize("seed", range(5))
def test_the_refit_converges_where_the_model_is_undecided(seed):
    """The loss then changes by less than float64 resolves, long before the weights settle."""
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(128, generator=generator) + torch.randn(4, 128, generator=generator) / 4
    model = torch.nn.Linear(128, 2, bias=False)
    model.weight.data = 1e-5 * torch.randn(2, 128, generator=generator)
    data = features.tanh(), torch.tensor([1, 0, 1, 0])
    rps = RepresenterPointSelection(model, torch.utils.data.TensorDataset(*data))
    refitted = rps.refitted_logits(data).gather(1, data[1][:, None])[:, 0]
    assert (rps.influence(data).sum(1) - refitted).abs().max() < 1e-3 * refitted.abs().max()
