"""With dropout off, a Retrainer gives the probabilities of a textbook AdamW loop."""

import copy
import math

import numpy as np
import pytest
import torch
from small_models import BERT_TINY
from transformers import AutoModelForSequenceClassification, AutoTokenizer, XLNetConfig

from iaeval_captum.data import read_corpus
from iaeval_captum.models.loading import seeded

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def encode(tokenizer, texts, device):
    columns = [texts] if isinstance(texts[0], str) else map(list, zip(*texts, strict=True))
    return tokenizer(*columns, padding=True, return_tensors="pt").to(device)


@torch.no_grad()
def predict(model, tokenizer, texts):
    return model.eval()(**encode(tokenizer, texts, model.device)).logits.softmax(-1).cpu().numpy()


def textbook(data, recipe, device):
    """Padded batches, the model's own loss, and torch's unfused AdamW over every weight."""

    def content(example):  # the order in which a Retrainer takes a subset before it shuffles
        row = encode(data.tokenizer, [example[0]], "cpu")
        parts = [row[name] for name in ("input_ids", "token_type_ids") if name in row]
        return torch.cat(parts).int().numpy().tobytes(), example[1]

    examples = sorted(zip(data.texts, data.labels, strict=True), key=content)
    rng = np.random.default_rng(recipe.seed)
    cuts = range(recipe.batch_size, len(examples), recipe.batch_size)
    batches = [
        batch
        for _ in range(recipe.epochs)
        for batch in np.split(rng.permutation(len(examples)), cuts)
    ]
    shares = np.ones(len(batches))
    if recipe.schedule == "linear":
        knots = [0, math.ceil(0.06 * len(batches)), len(batches) + 1]
        shares = np.interp(np.arange(1, len(batches) + 1), knots, [0, 1, 0])
    model = copy.deepcopy(data.model).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=recipe.weight_decay)
    for batch, share in zip(batches, shares, strict=True):
        texts, labels = zip(*(examples[row] for row in batch), strict=True)
        inputs = encode(data.tokenizer, list(texts), device)
        model(**inputs, labels=torch.tensor(labels, device=device)).loss.backward()
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * float(share)
        optimiser.step()
        optimiser.zero_grad()
    return model


@pytest.fixture
def check(record_property):
    """Compares `predict` and `fit` with the textbook loop, and returns both models."""

    def compare(data, takes_tuned, device="cpu", **options):
        retrainer = data.retrainer(device=device, **options)
        assert retrainer.tuned == takes_tuned
        model = textbook(data, retrainer.recipe, device)
        expected = predict(model, data.tokenizer, data.tests)
        assert np.abs(expected - predict(data.model, data.tokenizer, data.tests)).max() > 0.05
        actual = retrainer.predict([range(len(data.texts))], data.tests)[0]
        record_property("error", float(np.abs(actual - expected).max()))
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)
        fitted = retrainer.fit()
        actual = predict(fitted, data.tokenizer, data.tests)
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)
        return fitted, model

    return compare


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("pairs", "classes", "schedule"), [(0, 2, "constant"), (1, 3, "linear")])
@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "electra", "distilbert"])
def test_the_tuned_path_matches(task, check, family, pairs, classes, schedule, device):
    data = task(family, classes, pairs, dropout=0.0)
    check(data, True, device, epochs=6, schedule=schedule, seed=classes)


def use_bert_tiny(data):
    with seeded(0):
        data.model = AutoModelForSequenceClassification.from_pretrained(
            BERT_TINY, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
    data.tokenizer = AutoTokenizer.from_pretrained(BERT_TINY)


def test_pretrained_bert_tiny_matches(task, check):
    data = task()
    use_bert_tiny(data)
    data.labels = [int("good" in text) for text in data.texts]
    check(data, True, epochs=5, learning_rate=5e-4)


@pytest.mark.parametrize("batch_size", [1, 21, 64])
def test_batches_of_one_and_of_everything_match(task, check, batch_size):
    check(task(dropout=0.0), True, batch_size=batch_size)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_unused_and_padding_rows_only_decay(task, check, family):
    data = task(family, dropout=0.0)
    data.model.get_input_embeddings().weight.data[0] = torch.linspace(-1, 1, 32)
    fitted, model = check(data, True, weight_decay=20.0)
    torch.testing.assert_close(
        fitted.base_model.embeddings.state_dict(),
        model.base_model.embeddings.state_dict(),
        atol=1e-4,
        rtol=0,
    )


@pytest.mark.parametrize("tuned", [True, False])
def test_transposed_weights_match(task, check, tuned):
    """Checkpoints converted from TensorFlow store their matrices this way."""
    data = task(dropout=0.0)
    for weight in data.model.parameters():
        weight.data = weight.data.t().contiguous().t()
    check(data, tuned, tuned=tuned)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["gpt2", "albert"])
def test_other_architectures_take_the_plain_path(task, check, family, device):
    check(task(family, 3, True, dropout=0.0), False, device, schedule="linear")


def test_xlnet_trains_on_its_last_token_and_not_on_padding(task, check):
    data = task(dropout=0.0)
    config = XLNetConfig(vocab_size=17, d_model=16, n_layer=1, n_head=2, d_inner=16, pad_token_id=0)
    config.update({"dropout": 0.0, "summary_last_dropout": 0.0, "initializer_range": 0.2})
    with seeded(0):
        data.model = AutoModelForSequenceClassification.from_config(config)
    data.tokenizer.padding_side = "left"
    check(data, False, epochs=4)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_the_plain_path_can_be_forced(task, check, family):
    check(task(family, dropout=0.0), False, tuned=False)


def test_a_forward_hook_takes_part_in_training(task, check):
    data = task(dropout=0.0)
    data.model.bert.pooler.register_forward_hook(lambda module, inputs, output: output.flip(1))
    check(data, False)


def test_a_backward_hook_takes_part_in_training(task, check):
    data = task(dropout=0.0)
    data.model.bert.pooler.register_full_backward_hook(lambda module, inputs, _: (-inputs[0],))
    check(data, False)


def test_frozen_weights_stay_as_they_are(task, check):
    data = task(dropout=0.0)
    data.model.bert.embeddings.requires_grad_(False)
    fitted, _ = check(data, False)
    torch.testing.assert_close(
        fitted.bert.embeddings.state_dict(), data.model.bert.embeddings.state_dict(), atol=0, rtol=0
    )


def test_real_evidence_stays_near_a_float64_loop(task, data_dir, record_property):
    data, corpus = task(), read_corpus(data_dir / "sst2/train.tsv", data_dir / "sst2/dev.tsv")
    train, test = corpus.train, corpus.test
    data.texts, data.tests = ([text for (text,) in own.texts[:100]] for own in (train, test))
    data.labels = train.labels[:100].tolist()
    use_bert_tiny(data)
    retrainer = data.retrainer(device="cpu", epochs=5, batch_size=16, learning_rate=3e-4)
    tuned = retrainer.predict([range(100)], data.tests)[0]
    plain = predict(textbook(data, retrainer.recipe, "cpu"), data.tokenizer, data.tests)
    data.model.double()
    exact = predict(textbook(data, retrainer.recipe, "cpu"), data.tokenizer, data.tests)
    record_property("error", float(np.abs(tuned - exact).max()))
    record_property("float32 loop's error", float(np.abs(plain - exact).max()))
    np.testing.assert_allclose(tuned, exact, atol=1e-4, rtol=0)
