"""Influence functions against a dense float64 Hessian, and TracIn against Captum."""

import pytest
import torch
from captum.influence import TracInCP
from hypothesis import given, settings
from hypothesis import strategies as st
from influence.oracles import autograd, exact_cross_entropy, mlp, problem, sentences
from small_models import random_classifier
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset

from iaeval_captum import InputError, KernelInfluence, LastLayerTracIn, plugins
from iaeval_captum.influence import FeatureStore, InfluenceFunction, base
from iaeval_captum.influence.last_layer import hessian


def dense(model, train, test, damping=0.001, relatif=False, loss_fn=F.cross_entropy):
    """The Hessian comes from autograd over every weight of the last layer."""
    layer = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    features, _, gradients = autograd(model, train, loss_fn)
    labels = train.tensors[1] if hasattr(train, "tensors") else torch.tensor(train["label"][:])
    size = layer.weight.numel()

    def mean_loss(flat):
        bias = None if layer.bias is None else flat[size:]
        return loss_fn(F.linear(features, flat[:size].view_as(layer.weight), bias), labels)

    weights = nn.utils.parameters_to_vector(layer.parameters()).detach().double()
    matrix = torch.autograd.functional.hessian(mean_loss, weights)
    solved = torch.linalg.solve(matrix + damping * torch.eye(len(matrix)).double(), gradients.T)
    lengths = {False: 1, "l": (gradients.T * solved).sum(0).sqrt(), "theta": solved.norm(dim=0)}
    return autograd(model, test, loss_fn)[2] @ solved / lengths[relatif]


def assert_matches(actual, expected):
    """Within 1e-5 of each row's largest score."""
    scale = expected.abs().amax(-1, keepdim=True)
    assert ((actual.cpu() - expected).abs() / scale).max() < 1e-5


@settings(max_examples=15)
@given(
    st.integers(2, 4),
    st.booleans(),
    st.sampled_from([False, "l", "theta"]),
    st.sampled_from([1e-5, 1e-3, 1.0]),
    st.integers(0, 99),
)
def test_every_query_matches_a_dense_hessian(classes, bias, relatif, damping, seed):
    model, train, test = problem(classes, seed, bias)
    method = InfluenceFunction(model, train, damping=damping, relatif=relatif)
    expected = dense(model, train, test, damping, relatif)
    assert_matches(method.influence(test), expected)
    assert_matches(method.influence(test, aggregate=True), expected.sum(0, keepdim=True))
    assert_matches(method.self_influence(), dense(model, train, train, damping, relatif).diagonal())
    vectors = method.compute_intermediate_quantities
    assert_matches(vectors(test, test=True) @ vectors(train).T, expected)
    assert_matches(vectors(train, aggregate=True), vectors(train).sum(0, keepdim=True))


def test_a_transformer_matches_by_registered_name_and_in_small_pieces(monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SCORES", 60)
    monkeypatch.setattr(hessian, "pieces_of", lambda examples: examples.features.split(7))
    model, train, test = random_classifier(classes=3), sentences(30), sentences(9, seed=1)
    store = FeatureStore(model, train)
    method = plugins.influence_method("if", model, store, damping=0.1, relatif=True)
    assert_matches(method.influence(test), dense(model, train, test, 0.1, "l"))
    products = autograd(model, test)[2] @ autograd(model, train)[2].T
    assert_matches(LastLayerTracIn(model, store).influence(test), products)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("loss_fn", [F.binary_cross_entropy_with_logits, F.mse_loss, F.l1_loss])
def test_losses_without_a_softmax_match(outputs, loss_fn):
    inputs = problem()[1].tensors[0]
    train = TensorDataset(inputs, (inputs[:, :outputs] > 0).double())
    model = mlp(outputs)
    scores = InfluenceFunction(model, train, loss_fn=loss_fn).influence(train[:4])
    assert_matches(scores, dense(model, train, train[:4], loss_fn=loss_fn))


def test_checkpoints_add_up_and_changed_options_take_effect():
    model, train, test = problem()

    def load(model, seed):
        model.load_state_dict(mlp(seed=seed).state_dict())
        return seed / 10

    method = InfluenceFunction(model, train, [1, 2], load)
    for damping in (0.001, 0.5):
        method.damping = damping
        expected = sum(seed / 10 * dense(mlp(seed=seed), train, test, damping) for seed in (1, 2))
        assert_matches(method.influence(test), expected)


@pytest.mark.parametrize("relatif", [False, True])
def test_copies_tie_unless_their_labels_differ(relatif):
    model, train, test = problem(count=37)
    inputs, labels = train.tensors
    copies = TensorDataset(inputs.repeat(3, 1), torch.cat([labels, labels, (labels + 1) % 3]))
    scores = InfluenceFunction(model, copies, relatif=relatif).influence(test).split(37, dim=1)
    assert torch.equal(scores[0], scores[1])
    assert (scores[0] != scores[2]).all()


def test_a_confident_prediction_keeps_its_gradient():
    model, train, (inputs, labels) = problem()
    model[3].bias.data[0] += 45
    test = inputs, torch.zeros_like(labels)
    test_side, train_side = (autograd(model, d, exact_cross_entropy)[2] for d in (test, train))
    assert_matches(LastLayerTracIn(model, train).influence(test), test_side @ train_side.T)


@pytest.mark.parametrize("bias", [True, False])
def test_tracin_matches_tracincp(tmp_path, bias):
    model, train, test = problem(bias=bias)
    for seed in (1, 2):
        torch.save(mlp(seed=seed, bias=bias).state_dict(), tmp_path / f"{seed}.pt")

    def load(model, path):
        model.load_state_dict(torch.load(path))
        return 0.3 if path.endswith("1.pt") else 0.1

    arguments = model, train, str(tmp_path), load, ["3"], nn.CrossEntropyLoss(reduction="none"), 8
    ours, captum = LastLayerTracIn(*arguments), TracInCP(*arguments)
    assert_matches(ours.influence(test), captum.influence(test))
    assert_matches(ours.self_influence(), captum.self_influence())
    assert torch.equal(ours.influence(test, k=5).indices, captum.influence(test, k=5).indices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damping": 0}, "damping must be above 0"),
        ({"damping": "low"}, "damping must be above 0"),
        ({"relatif": "loss"}, "relatif must be"),
        ({"loss_fn": lambda *pair: -F.cross_entropy(*pair)}, "not positive definite"),
    ],
)
def test_bad_options_are_refused(options, message):
    model, train, test = problem()
    with pytest.raises(InputError, match=message):
        InfluenceFunction(model, train, **options).influence(test)


def test_a_huge_layer_is_refused():
    _, train, test = problem()
    with pytest.raises(InputError, match="this one has 18,000"):
        InfluenceFunction(mlp(2000), train).influence(test)


@pytest.mark.gpu
def test_a_gpu_matches_the_dense_hessian():
    model, train, test = problem()
    expected = dense(model, train, test, relatif="l")
    assert_matches(InfluenceFunction(model.cuda(), train, relatif=True).influence(test), expected)


@pytest.mark.parametrize("method", [LastLayerTracIn, InfluenceFunction])
@pytest.mark.parametrize("gap", [60, 150])
def test_confident_predictions_rank_in_the_float64_order(method, gap):
    model, train, (inputs, labels) = problem()
    model[3].bias.data[0] += gap
    train.tensors[1].zero_()
    test = inputs, torch.zeros_like(labels)
    test_side, train_side = (autograd(model, d, exact_cross_entropy)[2] for d in (test, train))
    scale = 1 if method is LastLayerTracIn else 1000  # the Hessian is all damping
    expected, scorer = scale * test_side @ train_side.T, method(model, train)
    order = expected.argsort(dim=1, descending=True)
    assert torch.equal(scorer.influence(test).argsort(dim=1, descending=True), order)
    assert torch.equal(scorer.influence(test, k=3).indices, order[:, :3])
    vectors = scorer.compute_intermediate_quantities
    for actual, wanted in [
        (scorer.influence(test), expected),
        (scorer.influence(test, aggregate=True), expected.sum(0, keepdim=True)),
        (scorer.self_influence(), scale * train_side.square().sum(1)),
        (vectors(test) @ vectors(train).T, expected),
    ]:
        torch.testing.assert_close(actual, wanted, rtol=1e-3, atol=0)


@pytest.mark.parametrize("loss_fn", [None, torch.nn.CrossEntropyLoss()])
def test_the_kernel_ranks_confident_predictions_as_in_float64(loss_fn):
    model, train, (inputs, labels) = problem()
    model[3].bias.data[0] += 60
    train.tensors[1].zero_()
    found, expected = (
        KernelInfluence(model.to(dtype), train, loss_fn=loss_fn).influence((inputs, 0 * labels), 3)
        for dtype in (torch.float32, torch.float64)
    )
    assert torch.equal(found.indices, expected.indices) and found.influence_scores.min() > 1e-6
