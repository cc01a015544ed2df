"""Starting from a saved model, and saving a fine-tuned one."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from transformers import AutoModel, pipeline

from iaeval_captum import InputError
from iaeval_captum.models.loading import load_trained
from iaeval_captum.retraining.base_model import head_layers, load_base

FAMILIES = ["bert", "roberta", "distilbert", "gpt2"]


def save(model, data, folder):
    model.save_pretrained(folder)
    data.tokenizer.save_pretrained(folder)
    return folder


def same(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fitted_model_reloads_with_its_probabilities(task, tmp_path, family):
    data = task(family, 3)
    data.model.config.problem_type = "multi_label_classification"
    retrainer = data.retrainer()
    fitted = retrainer.fit([0, 1, 2, 3])
    expected = retrainer.predict([[0, 1, 2, 3], [4, 5]], data.tests)[0]
    assert not fitted.training
    model = load_trained(save(fitted, data, tmp_path))
    classify = pipeline("text-classification", model, tokenizer=data.tokenizer, device="cpu")
    rows = [sorted(row, key=lambda one: one["label"]) for row in classify(data.tests, top_k=None)]
    assert_allclose([[one["score"] for one in row] for row in rows], expected, atol=1e-5)


def test_a_folder_gives_the_objects_result_even_once_overwritten(task, tmp_path):
    data = task()
    retrainer = data.retrainer(base_model=save(data.model, data, tmp_path), tokenizer=None)
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.write(bytes(100_000))
    expected = data.retrainer().predict([[0, 1, 2]], data.tests)
    assert_array_equal(retrainer.predict([[0, 1, 2]], data.tests), expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_missing_head_is_drawn_from_the_seed(task, tmp_path, family):
    data = task(family)
    save(data.model.base_model.half(), data, tmp_path)
    state = torch.get_rng_state()
    first, again, other = (load_base(tmp_path, 3, seed, False) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), state)
    assert first.dtype == torch.float32
    assert same(first, again)
    assert not same(first, other)
    assert same(first.base_model, data.model.base_model.float())


@pytest.mark.parametrize("saved", [1, 2, 5])
@pytest.mark.parametrize("bare", [False, True])
def test_a_head_or_label_names_of_another_size_are_replaced(task, tmp_path, saved, bare):
    data = task(classes=saved)
    data.model.config.id2label = {label: f"old{label}" for label in range(saved)}
    data.model.config.label2id = {f"old{label}": label for label in range(saved)}
    data.model.config.problem_type = "regression" if saved == 1 else None
    save(data.model.bert if bare else data.model, data, tmp_path)
    retrainer = data.retrainer(base_model=tmp_path, labels=np.arange(22) % 3)
    assert retrainer.predict([[0, 1]], data.tests).shape == (1, 9, 3)
    config = load_trained(save(retrainer.fit([0]), data, tmp_path / "fitted")).config
    assert (
        list(config.label2id)
        == list(config.id2label.values())
        == [f"LABEL_{label}" for label in range(3)]
    )


def test_classes_can_outnumber_the_labels_seen(task, tmp_path):
    data = task()
    save(data.model, data, tmp_path)
    assert data.retrainer(base_model=tmp_path, labels=[0] * 22).num_classes == 2
    assert data.retrainer(base_model=tmp_path, num_classes=4).fit([0]).num_labels == 4


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_head_forgets_the_old_one(task, family):
    model, changed = task(family).model, task(family).model
    changed.config.id2label = {0: "no", 1: "yes"}
    for layer in head_layers(changed):
        for weight in layer.parameters():
            weight.data += 1
    assert same(load_base(changed, 2, 0, False), changed)
    assert load_base(changed, 2, 0, False).config.id2label[1] == "yes"
    drawn = load_base(changed, 2, 0, True)
    assert same(drawn, load_base(model, 2, 0, True))
    assert not same(drawn, load_base(model, 2, 1, True))
    assert same(drawn.base_model, model.base_model)
    assert drawn.config.id2label[1] == "LABEL_1"


@pytest.mark.parametrize("change", [{"num_hidden_layers": 3}, {"intermediate_size": 8}])
def test_a_base_that_lacks_encoder_weights_is_refused(task, tmp_path, change):
    data = task()
    save(data.model.bert, data, tmp_path)
    data.model.config.update(change)
    data.model.config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"no pretrained weights for bert\.encoder"):
        data.retrainer(base_model=tmp_path)


def test_a_base_with_no_pooler_gets_one_from_the_seed(task, tmp_path):
    data = task()
    save(AutoModel.from_config(data.model.config, add_pooling_layer=False), data, tmp_path)
    assert same(load_base(tmp_path, 2, 0, False), load_base(tmp_path, 2, 0, False))
