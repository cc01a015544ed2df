"""Top-k, ties, aggregates, self influence and intermediate quantities."""

import pytest
import torch
from influence.oracles import METHODS, assert_close, mlp, points, problem, sentences
from small_models import random_classifier
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.data import TensorDataset

from iaeval_captum import InputError
from iaeval_captum.influence import base

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("k", [1, 5, 20, 99])
@pytest.mark.parametrize("proponents", [True, False])
def test_top_k_is_the_start_of_the_sorted_scores(method, k, proponents):
    model, train, test = problem()
    scorer = method(model, train)
    for aggregate in (False, True):
        scores = scorer.influence(test, aggregate=aggregate)
        values, indices = scores.sort(dim=1, descending=proponents, stable=True)
        top = scorer.influence(test, k, proponents, aggregate=aggregate)
        assert torch.equal(top.indices, indices[:, :k])
        assert torch.equal(top.influence_scores, values[:, :k])


def test_blocks_change_no_result(method, monkeypatch):
    model, train, test = problem()
    scorer = method(model, train)
    scores, top = scorer.influence(test), scorer.influence(test, k=4)
    monkeypatch.setattr(base, "BLOCK_SCORES", 4 * len(train))
    assert_close(scorer.influence(test), scores, 1e-5)
    assert_close(scorer.influence(test, aggregate=True), scores.sum(0, keepdim=True))
    assert torch.equal(scorer.influence(test, k=4).indices, top.indices)


def test_top_k_and_aggregate_never_build_the_whole_matrix(method, monkeypatch):
    sizes = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    scorer, test = method(*problem(count=100)[:2]), points(200, seed=1)
    scorer.influence(test)
    monkeypatch.setattr(base, "BLOCK_SCORES", 4000)
    with Watch():
        scorer.influence(test, k=3)
        scorer.influence(test, aggregate=True)
    assert max(sizes) == 4000


def assert_copies_rank_by_index(scorer, test, distinct, copies):
    for proponents in (True, False):
        top = scorer.influence(test, k=copies + 2, proponents=proponents).indices
        assert (top[:, 0] < distinct).all()
        assert (top[:, :copies].diff() == distinct).all()
        assert (top[:, copies] < distinct).all()


@pytest.mark.parametrize("batch_size", [1, 2, 5, 64])
def test_copies_of_an_example_rank_by_index(method, batch_size):
    inputs, labels = points(7)
    train = TensorDataset(inputs.repeat(5, 1), labels.repeat(5))
    scorer = method(mlp(), train, batch_size=batch_size)
    assert_copies_rank_by_index(scorer, points(6, seed=1), 7, 5)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_copies_of_a_text_rank_by_index(method, family):
    train = sentences(7).select(list(range(7)) * 5)
    scorer = method(random_classifier(family, 3), train)
    assert_copies_rank_by_index(scorer, sentences(6, seed=1), 7, 5)


def test_equal_time_steps_are_not_taken_for_copies(method):
    class TimeFirst(nn.Sequential):
        def forward(self, steps):
            return super().forward(steps.mean(0))

    inputs, labels = points(4)
    steps = inputs.expand(4, 4, 5), labels
    expected = method(mlp(), (inputs, labels)).influence((inputs, labels))
    assert_close(method(TimeFirst(*mlp()), steps).influence(steps), expected)


def test_self_influence_is_the_diagonal(method):
    model, train, _ = problem()
    scorer = method(model, train)
    diagonal = scorer.influence(train).diagonal()
    assert_close(scorer.self_influence(), diagonal)
    assert_close(scorer.self_influence(train[3:8]), diagonal[3:8])


@pytest.mark.parametrize("bias", [True, False])
def test_dot_products_of_intermediate_quantities_are_the_scores(method, bias):
    model, train, test = problem(bias=bias)

    def load(model, seed):
        model.load_state_dict(mlp(seed=seed, bias=bias).state_dict())
        return seed / 10

    scorer = method(model, train, [1, 2], load)
    vectors = scorer.compute_intermediate_quantities(train)
    queries = scorer.compute_intermediate_quantities(test, test=True)
    total = scorer.compute_intermediate_quantities(test, aggregate=True, test=True)
    assert_close(queries @ vectors.T, scorer.influence(test))
    assert_close(total, queries.sum(0, keepdim=True))


def test_progress_goes_to_standard_error_when_asked(method, capsys, monkeypatch):
    monkeypatch.setattr("iaeval_captum.runtime.progress._PATIENCE_SECONDS", 0)
    model, train, test = problem()
    method(model, train).influence(test)
    assert capsys.readouterr() == ("", "")
    method(model, train).influence(test, show_progress=True)
    printed = capsys.readouterr()
    assert not printed.out and "training examples" in printed.err


def test_bad_queries_are_refused(method):
    model, train, test = problem()
    for k in (0, -1, 2.5, True):
        with pytest.raises(InputError, match="k must be a whole number"):
            method(model, train).influence(test, k=k)
    with pytest.raises(InputError, match="call self_influence"):
        method(model, train).influence(None)
