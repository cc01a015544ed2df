"""KernelInfluence against a dense reference, and what its scores must not depend on."""

import copy
import math

import numpy as np
import pytest
import torch
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from task_models import MODELS, as_batch, flat_gradient, random_examples, small_model
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from iaeval_captum import InputError, KernelInfluence, plugins
from iaeval_captum.influence import Trak
from iaeval_captum.influence.whole_model import weighting
from iaeval_captum.influence.whole_model.linearised import linearised
from iaeval_captum.influence.whole_model.vocabulary import fixed, vocabulary_head
from iaeval_captum.models.tasks import task_of

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def close(found, expected, tolerance=1e-4):
    found, expected = found.cpu().double(), expected.cpu().double()
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * expected.abs().max())


def logits_of(model, example):
    batch = as_batch(example)
    with linearised(model), fixed(vocabulary_head(model)):
        return task_of(model).logits(model, batch), batch["labels"]


def preconditioner(method):
    """Centres and scales a whole gradient, by what the method estimated from its sample."""
    ((_, fit),) = method._fits.values()
    sketch = fit.index.sketcher.sketch

    def centring(key, size):
        along, mean = sketch._centres.get(key, torch.zeros(2, size)).cpu().double()
        return torch.eye(size) - along.outer(mean)

    def scaled(name, values):
        own, (height, width) = sketch._hashes[name], sketch._shapes[name]
        matrix = centring(f"{name} rows", height).T @ values.view(height, width)
        return matrix @ centring(f"{name} columns", width) * own.rows.outer(own.columns).cpu()

    sizes = [height * width for height, width in sketch._shapes.values()]
    return lambda gradient: torch.cat(
        [part.flatten() for part in map(scaled, sketch._shapes, gradient.split(sizes))]
    )


def reference(model, train, tests, scaled, ridge):
    """The manual's formula, with whole gradients, one example at a time, and an n x n solve."""
    model, task = copy.deepcopy(model).cpu().double(), task_of(model)
    centre = np.mean([row["labels"] for row in train], 0) if task.data == "number" else 0

    def taught(logits, labels):
        if task.data == "class":
            return task.outputs(logits, labels)
        if task.explains == "log-likelihood":
            return -task.losses(logits, labels)
        return -task.losses((logits + torch.tensor(centre)) / 2, labels)

    gradients, sizes, values = [], [], []
    for row in train:
        logits, labels = logits_of(model, row)
        values.append(taught(logits, labels)[0])
        size = torch.autograd.grad(values[-1], logits, retain_graph=True)[0].norm()
        sizes.append(size * 0 + 1 if task.explains == "log-likelihood" else size)
        gradients.append(scaled(flat_gradient(values[-1], model)) / sizes[-1])
    gradients, runs = torch.stack(gradients), [logits_of(model, row) for row in tests]
    asked = torch.stack([scaled(flat_gradient(task.outputs(*run)[0], model)) for run in runs])
    lengths = gradients.norm(dim=1)
    units = gradients / lengths[:, None]
    solved = asked @ units.T @ (units @ units.T + ridge * torch.eye(len(train))).inverse()
    scores = solved / lengths.mean()
    if task.data == "number":
        return scores * torch.stack(sizes)
    if task.data != "class":
        return scores * (weighting._GAIN_PER_TOKEN if task.explains == "log-likelihood" else 1)
    for row, (logits, label) in zip(scores, runs, strict=True):
        shares = (logits[0].detach() / 2).exp()
        shares /= shares.sum() - shares[label]
        shares[label] = 1
        row *= shares[[example["labels"] for example in train]]
    return scores * max(0.1, torch.stack(values).mean().item() + math.log(2))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_with_no_sketch_scores_equal_a_dense_float64_reference(name, device):
    model = small_model(name).to(device)
    train, tests = random_examples(model, 10), random_examples(model, 3, seed=1)
    method = KernelInfluence(model, train, dimension=None, ridge=2.0)
    found = method.influence(tests)
    close(found, reference(model, train, tests, preconditioner(method), 2.0))
    assert found.device.type == device
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["bert", "gpt2", "lora", "t5"])
def test_the_sketch_comes_near_the_whole_gradients(name, device):
    model = small_model(name).to(device)
    train, tests = random_examples(model, 20), random_examples(model, 4, seed=1)
    whole = KernelInfluence(model, train, dimension=None).influence(tests)
    close(KernelInfluence(model, train).influence(tests), whole, 0.1)


@pytest.mark.parametrize("name", MODELS)
def test_every_view_of_a_score_agrees(name):
    model = small_model(name)
    train, tests = random_examples(model, 8), random_examples(model, 2, seed=1)
    method = KernelInfluence(model, train, dimension=512)
    scores = method.influence(tests)
    vectors = method.compute_intermediate_quantities
    close(vectors(tests) @ vectors(train).T, scores)
    close(vectors(tests, aggregate=True) @ vectors(train).T, scores.sum(0)[None])
    close(method.self_influence(), method.influence(list(train)).diag())
    for index, (taught, asked) in enumerate(method.token_scores(tests[:1], range(8))):
        close(torch.stack([taught.sum(), asked.sum()]), scores[0, index].expand(2), 2e-3)
        extra = model.config.is_encoder_decoder * np.size(train[index]["labels"])
        assert len(taught) == len(train[index]["input_ids"]) + extra


@settings(max_examples=8)
@given(st.sampled_from(["bert", "tagger", "llama"]), st.integers(1, 9), st.randoms())
def test_scores_do_not_depend_on_batch_size_padding_or_row_order(name, batch_size, random):
    model = small_model(name)
    train, tests = random_examples(model, 12), random_examples(model, 3, seed=1)
    train.append(train[0])
    expected = KernelInfluence(model, train, dimension=256).influence(tests)
    order = random.sample(range(len(train)), len(train))
    padded = task_of(model).collate([train[row] for row in order], 0)
    table = Dataset.from_dict({key: values.tolist() for key, values in padded.items()})
    method = KernelInfluence(model, table, dimension=256, batch_size=batch_size)
    close(method.influence(tests), expected[:, order])


def test_a_plain_module_works_from_a_dataset_or_a_loader():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 7), nn.ReLU(), nn.Linear(7, 4))
    data = TensorDataset(torch.randn(12, 5), torch.arange(12) % 4)
    scores = KernelInfluence(model, data).influence(data[:3])
    loss = nn.CrossEntropyLoss(reduction="sum")
    close(KernelInfluence(model, DataLoader(data, 5), loss_fn=loss).influence(data[:3]), scores)
    assert scores.argmax(1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_checkpoints_are_an_ensemble_and_the_model_is_left_as_it_was(tmp_path, device):
    model, others = small_model("gpt2").to(device), [small_model("gpt2", n) for n in (1, 2)]
    train, tests = random_examples(model, 8), random_examples(model, 2, seed=1)
    for number, other in enumerate(others):
        other.save_pretrained(tmp_path / f"checkpoint-{number}")
    before = copy.deepcopy(model.state_dict())
    found = KernelInfluence(model, train, tmp_path).influence(tests)
    each = [KernelInfluence(own, train, seed=n).influence(tests) for n, own in enumerate(others)]
    close(found, sum(each) / 2)
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())


def test_in_an_ensemble_a_classifiers_hard_examples_count_more():
    model = small_model("bert")
    train, tests = random_examples(model, 10), random_examples(model, 2, seed=1)
    alone = KernelInfluence(model, train, dimension=None).influence(tests)
    twice = KernelInfluence(model, train, ["a", "b"], lambda *_: 1, dimension=None)
    odds = torch.cat([task_of(model).outputs(*logits_of(model, row)) for row in train]).detach()
    errors = torch.sigmoid(-odds / 2)
    close(twice.influence(tests), alone * errors / errors.mean())


def test_a_negligible_weight_does_not_stop_batching(monkeypatch):
    monkeypatch.setattr("iaeval_captum.influence.whole_model.kernel._NEGLIGIBLE", 0.05)
    model, calls = small_model("t5"), []
    train = random_examples(model, 20)
    model.encoder.register_forward_pre_hook(lambda *_: calls.append(1))
    assert KernelInfluence(model, train).influence(train[:2]).argmax(1).tolist() == [0, 1]
    assert len(calls) < 10


def test_trak_is_its_papers_formula():
    model = small_model("bert")
    train, tests, task = random_examples(model, 9), random_examples(model, 2, 1), task_of(model)

    def gradients(rows):
        odds = [task.outputs(model(**as_batch(r)).logits, as_batch(r)["labels"])[0] for r in rows]
        return torch.stack([flat_gradient(own, model) for own in odds]).double(), torch.stack(odds)

    (known, odds), (asked, _) = gradients(train), gradients(tests)
    # Each gradient is taken at length 1 at the logits, and that length goes into its weight.
    others = torch.cat([model(**as_batch(row)).logits for row in train]).detach()
    others[range(9), [row["labels"] for row in train]] = -torch.inf
    sizes = (1 + others.softmax(1).square().sum(1)).sqrt()
    known, weights = known / sizes[:, None], sizes * torch.sigmoid(-odds.detach())
    ridge = 0.1 * known.square().sum(1).mean() * torch.eye(9)
    expected = asked @ known.T @ (known @ known.T + ridge).inverse() * weights
    close(Trak(model, train, dimension=None).influence(tests), expected)


@pytest.mark.parametrize("name", ["trak", "ekfac", "bm25"])
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_peers_and_baselines_find_a_copy_and_leave_the_model_alone(name, family):
    if name == "ekfac":
        pytest.importorskip("kronfluence")
    model = small_model(family)
    train, kinds = random_examples(model, 12), [type(part) for part in model.modules()]
    method = plugins.influence_method(name, model, train)
    assert method.influence(train[4:6], k=1).indices.flatten().tolist() == [4, 5]
    assert kinds == [type(part) for part in model.modules()]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ridge": 0}, "ridge"), ({"dimension": 0}, "dimension"), ({"layers": ["x"]}, "no layer")],
)
def test_bad_options_are_refused_at_once(options, message):
    model = small_model("bert")
    with pytest.raises(InputError, match=message):
        KernelInfluence(model, random_examples(model, 2), **options)
