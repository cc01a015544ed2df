"""The checks that every command makes of a model, its base and its data."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from small_models import WORDS, random_classifier, word_tokenizer
from transformers import Trainer, TrainingArguments

from iaeval_captum import InputError
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.retraining.assembly import assemble
from iaeval_captum.retraining.pretrained import TrainingOptions

CLASSES = ["0", "1", "2"]
STATED = {"full_epochs": 6, "full_learning_rate": 5e-3, "full_batch_size": 16}


def examples(count, seed=0):
    """The first word gives the class."""
    rng = np.random.default_rng(seed)
    return [
        {"text": " ".join([WORDS[label], *rng.choice(WORDS[3:], 2)]), "label": label}
        for label in rng.integers(3, size=count).tolist()
    ]


TRAIN = examples(150)


def relabelled(labels):
    return [record | {"label": int(y)} for record, y in zip(TRAIN, labels, strict=True)]


def saved(model, folder):
    model.save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return saved(random_classifier(classes=3).bert, tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def model(base):
    models = assemble(TRAIN, CLASSES, base=base, options=TrainingOptions(**STATED))
    return models.trained(0, show=False).model


@pytest.mark.parametrize("order", [[1, 0, 2], [1, 2, 0], [2, 1, 0]])
def test_another_order_of_the_classes_is_refused_with_the_order_that_fits(model, order):
    train = relabelled([order[record["label"]] for record in TRAIN])
    with pytest.raises(InputError, match=f"labels= '{','.join(map(str, order))}'"):
        assemble(train, CLASSES, model=model)


def test_data_that_a_sure_model_gets_wrong_is_refused(model):
    train = relabelled(np.random.default_rng(1).integers(3, size=len(TRAIN)))
    with pytest.raises(InputError, match="was not trained on this data"):
        assemble(train, CLASSES, model=model)


def test_far_more_data_than_the_model_records_is_refused(model):
    assert "trained on 150 examples" in assemble(examples(160), model=model).notes[0]
    with pytest.raises(InputError, match="trained on 150 examples, and train= has 400"):
        assemble(examples(400), model=model)


@settings(max_examples=15)
@given(st.integers(2, 150), st.floats(0, 0.3), st.integers(0, 99))
def test_a_sample_of_the_true_data_passes_even_with_wrong_labels(model, size, noise, seed):
    rng = np.random.default_rng(seed)
    labels = np.array([record["label"] for record in TRAIN]) + (rng.random(150) < noise)
    train = relabelled(labels % 3)[:size]
    assert assemble(train, CLASSES, model=model).given.train == train


@pytest.mark.parametrize("classes", [2, 3, 40])
def test_a_model_that_learned_nothing_passes(classes):
    train = relabelled(np.random.default_rng(1).integers(classes, size=len(TRAIN)))
    weak = random_classifier(classes=classes, initializer_range=0.05)
    assert assemble(train, model=weak, tokenizer=word_tokenizer()).notes == []


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"family": "distilbert"}, "a bert model, the other a distilbert"),
        ({"num_hidden_layers": 3}, "layers differ"),
        ({"seed": 1}, "weights are unrelated"),
    ],
)
def test_a_base_that_the_model_did_not_start_from_is_refused(model, tmp_path, other, cause):
    with pytest.raises(InputError, match=cause):
        assemble(TRAIN, model=model, base=saved(random_classifier(**other), tmp_path))


def test_the_model_is_not_its_own_base(model, base, tmp_path):
    assert assemble(TRAIN, model=model, base=base).pretrained.name == str(base)
    with pytest.raises(InputError, match="not model= itself"):
        assemble(TRAIN, model=saved(model, tmp_path), base=tmp_path)


def test_cut_examples_are_counted_and_those_that_just_fit_are_not(model):
    long = [{"text": "good" + " a" * words, "label": 0} for words in (5, 6, 20)]
    models = assemble(
        TRAIN + long, model=model, test=long[:2], options=TrainingOptions(max_length=8)
    )
    assert models.cut == {"train": 2, "test": 1}
    assert "2 of 153 training examples are cut to the limit of 8 tokens." in models.notes


def test_an_adapter_folder_brings_its_base_its_classes_and_its_lora(base, tmp_path):
    start = random_classifier(classes=3, initializer_range=0.02)
    start.bert = type(start.bert).from_pretrained(base)
    start.name_or_path = str(base)
    lora = LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)
    adapted = get_peft_model(start, lora).eval()
    adapted.save_pretrained(tmp_path)
    options = TrainingOptions(**STATED)
    models = assemble(TRAIN[:6], model=tmp_path, needs_recipe=True, options=options)
    assert (models.given.name, models.pretrained.name) == (str(tmp_path), str(base))
    assert models.pretrained.full_recipe["lora"].r == 2
    expected = TrainedModel(adapted, word_tokenizer(), 16, TRAIN).probabilities(TRAIN[:6])
    assert models.given.probabilities(TRAIN[:6]) == pytest.approx(expected, abs=1e-6)


def test_a_model_of_ours_brings_its_base_and_its_recipe(model, base, tmp_path):
    models = assemble(TRAIN, model=saved(model, tmp_path), needs_recipe=True)
    again = models.start.fine_tune(0, show=False)
    assert (models.start.name, models.given.max_length) == (str(base), 128)
    assert again.probabilities(TRAIN) == pytest.approx(models.given.probabilities(TRAIN), abs=1e-5)


def test_a_model_with_no_recipe_is_not_retrained_by_another(model, base):
    foreign = copy.deepcopy(model)
    foreign.classifier.bias.data += 0.01  # trained further, so its record no longer holds
    arguments = {"model": foreign, "base": base, "needs_recipe": True}
    for options in {}, {"full_epochs": 6}:
        with pytest.raises(InputError, match="full_epochs=, full_learning_rate= and full_batch"):
            assemble(TRAIN, **arguments, options=TrainingOptions(**options))
    recipe = (
        assemble(TRAIN, **arguments, options=TrainingOptions(**STATED)).start.retrainer(0).recipe
    )
    assert (recipe.epochs, recipe.learning_rate, recipe.batch_size) == (6, 5e-3, 16)


def moved(model, but="nothing"):
    for name, weight in model.named_parameters():
        weight.data += 1e-4 * (but not in name)
    return model


@pytest.mark.parametrize("cause", ["embeddings", "best", "early"])
def test_a_trainers_arguments_are_no_recipe_if_they_tell_only_part(base, tmp_path, cause):
    arguments = TrainingArguments(tmp_path, use_cpu=True)
    arguments.load_best_model_at_end, arguments.metric_for_best_model = cause == "best", "loss"
    model = moved(random_classifier(classes=3), but=cause)
    trainer = Trainer(model, arguments, processing_class=word_tokenizer())
    trainer.save_model()
    trainer.state.global_step, trainer.state.max_steps = 2 if cause == "early" else 3, 3
    trainer.save_state()
    with pytest.raises(InputError, match="holds no recipe"):
        assemble(TRAIN[:6], model=tmp_path, base=base, needs_recipe=True)


def test_a_trainers_recipe_is_read_without_unpickling(base, tmp_path, monkeypatch):
    arguments = TrainingArguments(
        tmp_path,
        num_train_epochs=2,
        learning_rate=3e-4,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=3,
        weight_decay=0.05,
        lr_scheduler_type="constant",
        seed=7,
        warmup_steps=1,
        use_cpu=True,
    )
    start = moved(random_classifier(classes=3))
    Trainer(start, arguments, processing_class=word_tokenizer()).save_model()
    monkeypatch.setattr(torch, "load", None)
    recipe = assemble(TRAIN[:6], model=tmp_path, base=base, needs_recipe=True).given.recipe
    expected = {"epochs": 2, "learning_rate": 3e-4, "batch_size": 12, "weight_decay": 0.05}
    assert (
        recipe.items()
        >= (
            expected | {"schedule": "constant", "seed": 7, "warmup": 0.5, "max_grad_norm": 1}
        ).items()
    )

    further = type(start).from_pretrained(tmp_path)
    further.classifier.bias.data += 0.1
    with pytest.raises(InputError, match="holds no recipe"):
        assemble(TRAIN[:6], model=further, base=base, needs_recipe=True)
