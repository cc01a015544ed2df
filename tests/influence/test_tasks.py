"""Multi-label, regression, tagging, generating and PEFT models against float64 autograd."""

import copy

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from influence.oracles import ALL_METHODS, assert_close, cosines, fit, sentences, with_bias
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from small_models import random_classifier, word_tokenizer
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from iaeval_captum import (
    FeatureSimilarity,
    FeatureStore,
    GradientSimilarity,
    InfluenceFunction,
    InputError,
    KernelInfluence,
    LastLayerTracIn,
    RepresenterPointSelection,
    TracIn,
)
from iaeval_captum.models.loading import seeded

IDS = {"bos_token_id": 2, "eos_token_id": 3}
MODERN = IDS | {"cls_token_id": 2, "sep_token_id": 3}
pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def small(kind, family="bert", **config):
    if family == "t5":
        sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(vocab_size=17, decoder_start_token_id=0, **sizes)
    else:
        config = random_classifier(family, 3, **config).config
    with seeded(0):
        return getattr(transformers, f"AutoModelFor{kind}").from_config(config).eval()


def rows(count, label, seed=0):
    """Tokenised examples, each with the labels that `label(random, ids)` gives."""
    random = np.random.default_rng(seed)
    table = sentences(count, seed=seed)["input_ids"][:]
    return [{"input_ids": ids, "labels": label(random, ids)} for ids in table]


def several(random, ids):
    return random.integers(2, size=3).astype(float).tolist()


def tags(random, ids):
    return [-100, *random.integers(3, size=len(ids) - 2).tolist(), -100]


def completion(random, ids):
    return [-100, -100, *ids[2:]]


def translation(random, ids):
    return random.integers(5, 17, size=random.integers(1, 5)).tolist()


def own_gradients(model, examples, layer):
    """The gradient of the loss that the stock model returns, and the layer's input."""
    model = copy.deepcopy(model).double().requires_grad_()
    layer, seen, gradients = model.get_submodule(layer), [], []
    layer.register_forward_pre_hook(lambda _, args: seen.append(args[0][0].detach()))
    for example in examples:
        batch = {key: torch.from_numpy(np.array([value])) for key, value in example.items()}
        parts = torch.autograd.grad(model(**batch).loss, list(layer.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    return torch.stack(gradients), seen


def assert_own_gradients(model, train, test, layer="classifier", reference=None):
    left, right = (own_gradients(reference or model, part, layer)[0] for part in (test, train))
    assert_close(GradientSimilarity(model, train).influence(test), cosines(left, right))
    tracin, expected = LastLayerTracIn(model, Dataset.from_list(train)), left @ right.T
    tolerance = 1e-5 * expected.abs().max().item()
    assert_close(tracin.influence(test), expected, tolerance)
    assert_close(tracin.self_influence(), right.square().sum(1), 10 * tolerance)
    vectors = tracin.compute_intermediate_quantities
    assert_close(vectors(test) @ vectors(train).T, expected, tolerance)


SEQUENCES = {
    "multi-label": (3, "multi_label_classification", several),
    "multi-label by its labels": (3, None, several),
    "regression": (1, "regression", lambda random, ids: random.normal()),
    "one output": (1, None, lambda random, ids: random.normal()),
    "several outputs": (3, "regression", lambda random, ids: random.normal(size=3).tolist()),
}


@pytest.mark.parametrize(("outputs", "problem", "label"), SEQUENCES.values(), ids=SEQUENCES)
def test_with_no_loss_fn_the_loss_is_the_models_own(outputs, problem, label):
    model = random_classifier(classes=outputs, problem_type=problem)
    train, test = rows(12, label), rows(3, label, 1)
    assert_own_gradients(model, train, test)

    loss = F.binary_cross_entropy_with_logits if label is several else F.mse_loss
    expected = InfluenceFunction(model, train, loss_fn=loss).influence(test)
    assert_close(InfluenceFunction(model, train).influence(test), expected)

    known, new = (
        with_bias(torch.stack(own_gradients(model, part, "classifier")[1]))
        for part in (train, test)
    )
    labels = torch.tensor([row["labels"] for row in train + test]).double().reshape(15, -1)
    logits = new @ fit(known, lambda z: loss(z, labels[:12]), outputs)
    signs = 2 * labels[12:] - 1 if label is several else 1
    scores = RepresenterPointSelection(model, train).influence(test)
    assert_close(scores.sum(1), (logits * signs).sum(1), 2e-3)


@pytest.mark.parametrize(("outputs", "problem", "label"), SEQUENCES.values(), ids=SEQUENCES)
def test_over_all_layers_too_the_loss_is_the_models_own(outputs, problem, label):
    model = random_classifier(classes=outputs, problem_type=problem)
    train, test = rows(12, label), rows(3, label, 1)
    loss = F.binary_cross_entropy_with_logits if label is several else F.mse_loss
    expected = TracIn(model, train, loss_fn=lambda z, y: loss(z, y.view_as(z))).influence(test)
    torch.testing.assert_close(TracIn(model, train).influence(test), expected, rtol=1e-3, atol=1e-4)
    task = "multi-label" if label is several else "regression"
    expected = KernelInfluence(model, train, task=task).influence(test)
    assert_close(KernelInfluence(model, train).influence(test), expected)


def test_a_wrapper_keeps_the_loss_of_the_model_inside():
    class Logits(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = random_classifier(classes=3, problem_type="multi_label_classification")

        def forward(self, input_ids):
            return self.inner(input_ids).logits

    model = Logits()
    assert_own_gradients(model, rows(5, several), rows(2, several, 1), reference=model.inner)
    train = rows(5, several)
    expected = TracIn(model.inner, train).influence(train)
    torch.testing.assert_close(
        TracIn(model, train).influence(train), expected, rtol=1e-3, atol=1e-4
    )
    assert (KernelInfluence(model, train).self_influence() > 0).all()


def test_one_label_of_several_is_explained_alone():
    model = random_classifier(classes=3, problem_type="multi_label_classification")
    train, test = rows(9, several), [{"input_ids": [2, 5, 3], "labels": [-100.0, 1.0, -100.0]}]
    rps = RepresenterPointSelection(model, train)
    assert_close(rps.influence(test).sum(1), rps.refitted_logits(test)[:, 1])
    signs = LastLayerTracIn(model, train).influence(test)[0].sign()
    assert signs.tolist() == [2 * row["labels"][1] - 1 for row in train]
    with pytest.raises(InputError, match="multi-label model takes a label for each"):
        rps.influence([{"input_ids": [2, 5, 3], "labels": 1}])


def test_a_regressors_own_prediction_explains_its_output():
    model, train = random_classifier(classes=1), rows(6, SEQUENCES["regression"][2])
    test = {"input_ids": torch.tensor([[2, 5, 3], [2, 6, 3]])}
    test["labels"] = model(**test).logits.detach()
    expected = LastLayerTracIn(model, train, test_loss_fn=lambda z, y: -z.sum()).influence(test)
    assert_close(LastLayerTracIn(model, train).influence(test), expected)
    assert expected.abs().min() > 0.01


@pytest.mark.parametrize(("family", "config"), [("bert", {}), ("modernbert", MODERN)])
def test_taggers_and_classifiers_match_autograd(family, config):
    assert_own_gradients(
        small("TokenClassification", family, **config), rows(7, tags), rows(3, tags, 1)
    )
    train, test = (rows(5, lambda random, _: int(random.integers(3)), seed) for seed in (0, 1))
    assert_own_gradients(random_classifier(family, 3, **config), train, test)


def test_a_tagger_gives_the_same_scores_padded_cached_and_confident(tmp_path):
    model, train = small("TokenClassification"), rows(7, tags)
    expected = GradientSimilarity(model, train).influence(train)
    collate = transformers.DataCollatorForTokenClassification(word_tokenizer())
    for _ in range(2):
        store = FeatureStore(model, DataLoader(train, 3, collate_fn=collate), cache=tmp_path)
        assert_close(GradientSimilarity(model, store).influence(collate(train)), expected)
        assert_close(FeatureSimilarity(model, store).self_influence(), torch.ones(7))
    assert len(list(tmp_path.rglob("*.features.npy"))) == 2

    def scores(gap):
        confident = copy.deepcopy(model)
        confident.classifier.bias.data[0] += gap
        outside = rows(7, lambda _, ids: [0] * len(ids))
        return LastLayerTracIn(confident, outside).influence(outside).double()

    torch.testing.assert_close(scores(120), scores(20) * np.exp(-200), rtol=1e-3, atol=0)


POSITIONS = {
    "tagger": ("TokenClassification", "bert", "classifier", tags, slice(1, -1)),
    "causal": ("CausalLM", "gpt2", "lm_head", completion, slice(1, -1)),
    "seq2seq": ("Seq2SeqLM", "t5", "lm_head", translation, slice(None)),
}


@pytest.mark.parametrize(
    ("kind", "family", "layer", "label", "span"), POSITIONS.values(), ids=POSITIONS
)
def test_fs_compares_the_mean_features_of_labelled_positions(kind, family, layer, label, span):
    model, train = small(kind, family), rows(8, label)
    means = torch.stack([seen[span].mean(0) for seen in own_gradients(model, train, layer)[1]])
    scorer = FeatureSimilarity(model, Dataset.from_list(train + train))
    assert_close(scorer.influence(train), cosines(means, means).repeat(1, 2))
    assert scorer.influence(train[5:6], k=2).indices.tolist() == [[5, 13]]


@pytest.mark.parametrize("method", ALL_METHODS[1:])
def test_methods_with_no_meaning_for_a_model_name_one_that_works(method):
    models = [small("CausalLM", "gpt2"), small("Seq2SeqLM", "t5")]
    if method in (RepresenterPointSelection, InfluenceFunction):
        models.append(small("TokenClassification"))
    for model in models:
        with pytest.raises(InputError, match="Use kernel or tracin"):
            method(model, [])


def test_multiple_choice_is_refused():
    choices = {"input_ids": torch.randint(5, 17, (2, 3, 4))}
    with pytest.raises(InputError, match="Use kernel or tracin"):
        FeatureSimilarity(small("MultipleChoice"), choices).influence(choices)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "example 0 has no labels"), ([0, 1], "for each token"), ([0, 5, 0], "the tag 5")],
)
def test_bad_tags_are_named(labels, message):
    test = {"input_ids": [2, 5, 3]} | ({"labels": labels} if labels else {})
    with pytest.raises(InputError, match=message):
        GradientSimilarity(small("TokenClassification"), rows(2, tags)).influence(test)


ADAPTED = {
    "saved head": ("SequenceClassification", "bert", {"task_type": "SEQ_CLS"}, "classifier"),
    "saved deep head": ("SequenceClassification", "roberta", {"task_type": "SEQ_CLS"}, None),
    "decoder": ("SequenceClassification", "gpt2", {"task_type": "SEQ_CLS"}, "score"),
    "adapted head": (
        "SequenceClassification",
        "bert",
        {"target_modules": ["value", "classifier"]},
        "classifier",
    ),
    "tagger": ("TokenClassification", "bert", {"task_type": "TOKEN_CLS"}, "classifier"),
    "generator": ("CausalLM", "gpt2", {"task_type": "CAUSAL_LM"}, None),
}


@pytest.mark.parametrize(("kind", "family", "options", "layer"), ADAPTED.values(), ids=ADAPTED)
def test_a_lora_model_scores_as_its_merged_weights_do(kind, family, options, layer):
    with seeded(1):
        model = get_peft_model(small(kind, family), LoraConfig(r=2, **options))
        for weight in model.parameters():
            weight.data += weight.requires_grad * torch.randn_like(weight) / 5
    merged = copy.deepcopy(model).merge_and_unload()
    train, count = {
        "SequenceClassification": (sentences(6), 5),
        "TokenClassification": (rows(6, tags), 2),
        "CausalLM": (rows(6, completion), 1),
    }[kind]
    for method in ALL_METHODS[:count]:
        expected = method(merged, train).influence(train)
        scores = method(model, train, final_fc_layer=layer).influence(train)
        assert_close(scores, expected, 1e-3 * expected.abs().max().item())


def test_a_tuned_prompt_is_no_part_of_an_examples_positions():
    config = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    model, train = get_peft_model(small("CausalLM", "gpt2"), config).eval(), rows(4, completion)
    features = own_gradients(model, train, "base_model.lm_head")[1]
    means = torch.stack([seen[4:-1].mean(0) for seen in features])
    assert_close(FeatureSimilarity(model, train).influence(train), cosines(means, means))
