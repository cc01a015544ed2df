"""Malformed input is refused, and never reshaped, rounded or left behind."""

import evaluate
import numpy as np
import pytest
import torch
from small_models import random_classifier

from iaeval_captum import InputError, load

TAGS = random_classifier(problem_type="multi_label_classification")
HALF = [[0.5, 0.5]]
RANKED = {
    "scores": [[4, 3, 2, 1]],
    "texts": ["a film"],
    "references": [[0.0, 1.0]],
    "train_texts": ["good", "bad", "fine", "dull"],
    "train_labels": [1, 0, 1, 0],
    "base": "never loaded",
}


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("sufficiency", {}, "but got none"),
        ("sufficiency", {"predictions": HALF}, "but got predictions"),
        ("sufficiency", {"predictions": [0.5, 0.5], "references": HALF}, r"not \(2,\)"),
        ("sufficiency", {"predictions": [[2.0, -1.0]], "references": HALF}, "softmax"),
        ("sufficiency", {"predictions": HALF * 2, "references": HALF}, "predictions has 2"),
        ("sufficiency", {"predictions": [[1, 0, 0]], "references": HALF}, "shape"),
        ("completeness", {"predictions": [[1, 1], [1, 1.7]], "references": [1, 1]}, r"\[1, 1\]"),
        ("completeness", {"predictions": [[1, 1], [1]], "references": [1, 1]}, "differ in length"),
        ("completeness", {"predictions": [[1, 1]], "references": ["1"]}, "must be numbers"),
        ("stability", {"scores": np.eye(3), "texts": "abc"}, "not one string"),
        ("stability", {"scores": np.eye(2), "texts": ["a", 3]}, r"texts\[1\]"),
        ("stability", {"scores": np.eye(2), "texts": ["a", " "]}, "empty text"),
        ("stability", {"scores": [[1, 2], [1, np.nan]], "texts": ["a", "b"]}, "finite"),
        ("stability", {"scores": [[1, 2]], "texts": ["a"]}, "two test"),
        ("stability", {"scores": np.eye(2), "texts": ["a", "b"], "top_k": 3}, "at most 2"),
        ("stability", {"scores": np.eye(2), "texts": ["a", "b"], "topk": 1}, "Is it top_k"),
        ("stability", {"scores": np.eye(2), "texts": ["ein Haus", "zwei"]}, "language="),
        ("plausibility", {"texts": ["a"], "evidence": ["abc"]}, r"evidence\[0\] must be a list"),
        ("plausibility", {"texts": ["a"], "evidence": [[]]}, r"evidence\[0\] is empty"),
        ("plausibility", {"texts": ["a"], "evidence": [[("b", "c")]]}, "both be pairs"),
        ("plausibility", {"texts": ["a"], "evidence": [["b", "c"]], "top_k": 1}, "all of which"),
        ("plausibility", {"texts": ["a"], "scores": [[1, 2]]}, "needs train_texts"),
        ("edit_shapley", {"sources": "abc", "predictions": "abd"}, "not one string"),
        ("edit_shapley", {"sources": ["a", "b"], "predictions": ["a", 3]}, r"predictions\[1\]"),
        ("edit_shapley", {"sources": ["a"], "predictions": ["b"], "metric": "x"}, "known ones"),
        ("sufficiency", RANKED | {"base": None}, "needs base"),
        ("sufficiency", RANKED | {"references": None}, "either model"),
        ("sufficiency", RANKED | {"model": "x"}, "either model"),
        ("sufficiency", RANKED | {"model": TAGS, "references": None}, "only single-label"),
        ("sufficiency", RANKED | {"scores": [[2, 1]]}, "without k"),
        ("sufficiency", RANKED | {"train_labels": [1, 0]}, "2 train_labels"),
        ("sufficiency", RANKED | {"train_labels": [1, 1, 1, 1]}, "one class"),
        ("sufficiency", RANKED | {"train_labels": [1, 2, 1, 2]}, "has only 2"),
        ("completeness", RANKED | {"references": [2]}, "train_labels lacks"),
    ],
)
def test_refuses_malformed_input(name, given, message):
    with pytest.raises(InputError, match=message):
        load(name).compute(**given)


def test_refuses_labels_that_the_model_does_not_have():
    given = RANKED | {"references": None, "train_labels": [0, 1, 2, 0]}
    with pytest.raises(InputError, match="has only 2"):
        load("completeness").compute(**given, model=random_classifier())


def test_a_refused_batch_leaves_the_kept_ones_whole():
    module = load("completeness")
    module.add(prediction=[1, 0], reference=1)
    with pytest.raises(InputError, match="class number"):
        module.add(prediction=[0, 1], reference=0.5)
    with pytest.raises(InputError, match="Earlier examples"):
        module.add(scores=[1, 2], texts="a")
    with pytest.raises(InputError, match="Options go to compute"):
        module.add(prediction=[1, 0], reference=1, pieces=1)
    assert module.compute()["curve"] == [100, 0]


def test_a_failed_compute_leaves_nothing_for_the_next():
    module = load("completeness")
    module.add(prediction=[0, 1], reference=1)
    with pytest.raises(InputError, match="differ in length"):
        module.compute(predictions=[[1, 1, 1]], references=[1])
    assert module.compute(predictions=[[1, 0]], references=[1])["curve"] == [100, 0]


def test_a_buffer_may_be_refilled_between_batches():
    module, buffer = load("sufficiency"), torch.tensor([[1.0, 0.0]], requires_grad=True)
    module.add_batch(predictions=buffer, references=[[1, 0]])
    buffer.data[:] = torch.tensor([0.0, 1.0])
    assert module.compute(predictions=buffer.bfloat16(), references=[[1, 0]])["sufficiency"] == 50


def test_scores_that_combine_would_drop_are_not_lost_silently():
    with pytest.raises(InputError, match="config_name='scores'"):
        evaluate.combine([load("sufficiency")]).add_batch(scores=[[1, 2]], texts=["a"])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["accuracy"], {}, "There are: sufficiency"),
        (["edit_shapley", "scores"], {}, "no configuration"),
        (["edit_shapley"], {"metrik": "ppl"}, "Is it metric"),
    ],
)
def test_load_refuses_what_does_not_exist(arguments, options, message):
    with pytest.raises(InputError, match=message):
        load(*arguments, **options)
