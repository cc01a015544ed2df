"""Checkpoints of each layout, and the state in which the model comes back."""

import copy
from fractions import Fraction

import pytest
import torch
from influence.oracles import METHODS, WHOLE_MODEL, assert_close, mlp, problem, sentences
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_model
from small_models import random_classifier
from torch import nn
from transformers import BertForSequenceClassification, Trainer, TrainingArguments

from iaeval_captum import FeatureSimilarity, GradientSimilarity, InputError, KernelInfluence, TracIn


def load_seed(model, seed):
    model.load_state_dict(mlp(seed=seed).state_dict())


@pytest.mark.parametrize("method", METHODS)
def test_scores_add_up_weighted_by_learning_rate(tmp_path, method):
    model, train, test = problem()
    rates = {2: 0.5, 10: 0.25}
    for seed, rate in rates.items():
        torch.save(mlp(seed=seed).state_dict() | {"learning_rate": rate}, tmp_path / f"{seed}.pt")
    (tmp_path / ".DS_Store").touch()
    scorer = method(model, train, tmp_path)
    parts = [(rate, method(mlp(seed=seed), train)) for seed, rate in rates.items()]
    assert scorer.checkpoints == [str(tmp_path / "2.pt"), str(tmp_path / "10.pt")]
    assert_close(scorer.influence(test), sum(rate * part.influence(test) for rate, part in parts))
    assert_close(scorer.self_influence(), sum(rate * part.self_influence() for rate, part in parts))


@pytest.mark.parametrize(
    ("returned", "rate"), [(None, 1), (mlp(), 1), (True, 1), (0, 0), (torch.tensor(0.5), 0.5)]
)
def test_a_load_function_that_returns_no_number_counts_as_one(returned, rate):
    model, train, test = problem()
    gs = GradientSimilarity(model, train, iter([1]), lambda *args: load_seed(*args) or returned)
    assert_close(gs.influence(test), rate * GradientSimilarity(mlp(seed=1), train).influence(test))


def save_state(model, path):
    torch.save(model.state_dict(), path)


@pytest.mark.parametrize(
    ("save", "name", "given"),
    [
        (save_state, "a.pt", "a.pt"),
        (save_state, "pytorch_model.bin", "."),
        (lambda model, path: save_state(nn.DataParallel(model), path), "a.pt", "a.pt"),
        (save_model, "a.safetensors", "a.safetensors"),
        (save_model, "model.safetensors", "."),
    ],
    ids=["file", "folder", "DataParallel", "safetensors", "safetensors folder"],
)
def test_layouts_of_a_plain_model(tmp_path, save, name, given):
    model, train, test = problem()
    save(mlp(seed=1), str(tmp_path / name))
    expected = GradientSimilarity(mlp(seed=1), train).influence(test)
    for checkpoints in (tmp_path / given, str(tmp_path / given), [tmp_path / given]):
        assert torch.equal(GradientSimilarity(model, train, checkpoints).influence(test), expected)


@pytest.mark.parametrize(
    ("family", "shard", "given"),
    [("bert", "1GB", "."), ("bert", "1GB", "model.safetensors"), ("gpt2", "40KB", ".")],
    ids=["folder", "its file", "shards"],
)
def test_save_pretrained(tmp_path, family, shard, given):
    saved, train, test = random_classifier(family, 3, seed=1), sentences(8), sentences(3, seed=1)
    saved.save_pretrained(tmp_path, max_shard_size=shard)
    gs = GradientSimilarity(random_classifier(family, 3), train, tmp_path / given)
    state = torch.get_rng_state()
    assert_close(gs.influence(test), GradientSimilarity(saved, train).influence(test))
    assert torch.equal(torch.get_rng_state(), state)


def test_save_pretrained_of_a_subclass_with_its_own_head(tmp_path):
    class Deeper(BertForSequenceClassification):
        def __init__(self, config):
            super().__init__(config)
            self.classifier = nn.Sequential(nn.Linear(32, 8), nn.Tanh(), nn.Linear(8, 3))

    config, train = random_classifier(classes=3).config, sentences(4)
    saved = Deeper(config)
    saved.save_pretrained(tmp_path)
    scores = GradientSimilarity(Deeper(config), train, tmp_path).influence(train)
    assert_close(scores, GradientSimilarity(saved, train).influence(train))


@pytest.mark.parametrize("is_lora", [False, True])
def test_a_trainers_output_folder(tmp_path, is_lora):
    model, train = random_classifier(classes=3), sentences(8, padding=True)
    if is_lora:
        model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=2))
    arguments = TrainingArguments(
        tmp_path, max_steps=2, save_steps=1, learning_rate=0.01, use_cpu=True, disable_tqdm=True
    )
    trainer = Trainer(model, arguments, train_dataset=train)
    trainer.train()
    (tmp_path / "runs").mkdir()

    assert len(GradientSimilarity(model, train, tmp_path).checkpoints) == 2
    trainer.save_model()
    each = sorted(tmp_path.glob("checkpoint-*"))
    for method in GradientSimilarity, TracIn, KernelInfluence:
        first, last, listed, current, saved, both = (
            method(model, train, checkpoints).influence(train)
            for checkpoints in (*each, each, None, [tmp_path], tmp_path)
        )
        assert not torch.allclose(first, last)
        assert_close(current, last)
        assert_close(saved, last)
        assert_close(both, listed if method is KernelInfluence else first + last)


def test_bad_checkpoints_are_refused_before_the_model_runs(tmp_path):
    model, train, test = problem()
    model.register_forward_hook(lambda *_: pytest.fail("the model ran"))
    (tmp_path / "empty").mkdir()
    save_state(model, tmp_path / "a.pt")
    save_state(mlp(classes=4), tmp_path / "other.pt")
    torch.save({"state_dict": model.state_dict()}, tmp_path / "nested.pt")
    torch.save(model.state_dict() | {"learning_rate": Fraction(1)}, tmp_path / "object.pt")
    torch.save(model.state_dict() | {"learning_rate": -1.0}, tmp_path / "negative.pt")
    for checkpoints, message in [
        (tmp_path / "absent", "absent does not exist"),
        ([tmp_path / "a.pt", tmp_path / "b.pt"], r"b\.pt does not exist"),
        (tmp_path / "empty", "no checkpoints"),
        ([], "no checkpoints"),
        ([tmp_path / "a.pt", None], "cannot be one of several"),
        ([model.state_dict()], "is a path, not a OrderedDict"),
        (tmp_path / "other.pt", r"other\.pt.*size mismatch"),
        (tmp_path / "nested.pt", "checkpoints_load_func"),
        (tmp_path / "object.pt", "Weights only load failed"),
        (tmp_path / "negative.pt", "learning rate"),
    ]:
        with pytest.raises(InputError, match=message):
            FeatureSimilarity(model, train, checkpoints).influence(test)


@pytest.mark.parametrize("method", METHODS + WHOLE_MODEL)
@pytest.mark.parametrize("checkpoints", [None, [1, 2]])
def test_the_model_comes_back_as_it_was(method, checkpoints):
    inner, train, test = problem()
    model = nn.Sequential(nn.BatchNorm1d(5), inner).train()
    inner[1].eval()
    inner[3].weight.requires_grad_(False)
    before, state = copy.deepcopy(model), torch.get_rng_state()

    def assert_unchanged():
        torch.testing.assert_close(model.state_dict(), before.state_dict(), atol=0, rtol=0)
        assert [m.training for m in model.modules()] == [m.training for m in before.modules()]
        assert not any(module._forward_hooks for module in model.modules())
        assert [p.requires_grad for p in model.parameters()] == [True] * 4 + [False, True]
        assert all(p.grad is None for p in model.parameters())
        assert torch.is_grad_enabled() and torch.equal(torch.get_rng_state(), state)

    scorer = method(
        model, train, checkpoints, lambda model, seed: load_seed(model.train()[1], seed)
    )
    for query in (scorer.influence, scorer.self_influence, scorer.compute_intermediate_quantities):
        query(test)
        assert_unchanged()
        with pytest.raises(InputError):
            query((test[0] * torch.nan, test[1]))
        assert_unchanged()


@pytest.mark.parametrize("method", METHODS + WHOLE_MODEL)
def test_dropout_is_off_while_scoring(method):
    model, train, test = problem()
    expected = method(model, train).influence(test)
    assert torch.equal(method(model.train(), train).influence(test), expected)
