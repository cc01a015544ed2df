"""Training data, test data and a model share one numbering of the classes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum.data import read_corpus
from iaeval_captum.errors import InputError

GENERIC = ["LABEL_0", "LABEL_1"]


def data(labels):
    return [f"text {i}" for i in range(len(labels))], labels


def read(train, test=None, **options):
    return read_corpus(data(train), data(train if test is None else test), **options)


@pytest.mark.parametrize(
    ("values", "classes", "numbers"),
    [
        ([1, 0, 1.0, "1.0", " 0 "], ("0", "1"), [1, 0, 1, 1, 0]),
        ([10, 2, 1], ("1", "2", "10"), [2, 1, 0]),
        ([1, -1, "+1", "−1"], ("-1", "1"), [1, 0, 1, 0]),
        ([-2, -1, 0, 1], ("-2", "-1", "0", "1"), [0, 1, 2, 3]),
        (["Pos", "neg", "pos", "NEG"], ("neg", "Pos"), [1, 0, 1, 0]),
        (["café", "tea", "cafe\u0301"], ("café", "tea"), [0, 1, 0]),
        ([True, False], ("False", "True"), [1, 0]),
        (np.array([1.0, 0.0], dtype=np.float32), ("0", "1"), [1, 0]),
    ],
)
def test_labels_are_numbered_in_sorted_order(values, classes, numbers):
    corpus = read(values)
    assert (corpus.classes, corpus.train.labels.tolist()) == (classes, numbers)
    assert corpus.train.labels.dtype == np.int64
    assert corpus.notes == ()


@pytest.mark.parametrize(
    ("classes", "mark"),
    [
        *((["no", "yes"], mark) for mark in ["-", "", None, -1, float("nan")]),
        *(([0, 1], mark) for mark in ["-", "", "n/a", "NULL", "None"]),
        ([0, 1, 2], -1),
        ([-1, 1], "-"),
    ],
)
def test_unlabelled_rows_are_left_out_and_reported(classes, mark):
    corpus = read([mark, *classes], classes)
    assert corpus.train.labels.tolist() == list(range(len(classes)))
    assert corpus.train.texts[0] == ("text 1",)
    assert (corpus.train.unlabelled, corpus.test.unlabelled) == (1, 0)
    assert corpus.notes[0].startswith(f"train: left out 1 of {len(classes) + 1} rows")


def test_the_training_data_decides_what_minus_one_means_in_the_test_data():
    assert read([0, 1], [-1, 1]).test.unlabelled == 1
    assert read([-1, 1], [-1, -1]).test.labels.tolist() == [0, 0]


def test_labels_settles_whether_minus_one_is_a_class():
    with pytest.raises(InputError, match=r"index 1: -1 could be.*--labels=-1,0,1.*--labels=0,1"):
        read([0, -1, 1])
    assert read([0, -1, 1], labels=["-1", "0", "1"]).train.labels.tolist() == [1, 0, 2]
    assert read([0, -1, 1], labels=["0", "1"]).train.unlabelled == 1


@pytest.mark.parametrize(
    ("values", "options", "classes", "numbers"),
    [
        (["a", "b"], {"labels": ["b", "a"]}, ("b", "a"), [1, 0]),
        (["NA", "b"], {"labels": ["NA", "b"]}, ("NA", "b"), [0, 1]),
        ([0.5, 1.0], {"labels": ["0.5", "1"]}, ("0.5", "1"), [0, 1]),
        (["neg", "pos"], {"model_classes": ["POS", "NEG"]}, ("pos", "neg"), [1, 0]),
        (["a", "c"], {"model_classes": ["A", "B", "C"]}, ("a", "B", "c"), [0, 2]),
        ([0, 1], {"model_classes": GENERIC}, ("0", "1"), [0, 1]),
        ([0, 1], {"model_classes": ["bad", "good"]}, ("bad", "good"), [0, 1]),
        ([0, 1], {"model_classes": ["1", "0"]}, ("1", "0"), [1, 0]),
        ([0, 1], {"model_classes": ["up", "down"], "labels": ["1", "0"]}, ("up", "down"), [1, 0]),
        (["a", "b"], {"model_classes": GENERIC, "labels": ["b", "a"]}, ("b", "a"), [1, 0]),
    ],
)
def test_the_order_follows_labels_and_the_model(values, options, classes, numbers):
    corpus = read(values, **options)
    assert corpus.classes == classes
    assert corpus.train.labels.tolist() == corpus.test.labels.tolist() == numbers
    assert any("model's classes" in note for note in corpus.notes) == ("model_classes" in options)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 1, "-"], {}, "only one class, '1'"),
        (["-", ""], {}, "no labelled rows"),
        ([-1, -1], {}, "no labelled rows"),
        ([1.0, 3.8, 2.25], {}, "index 1: the label 3.8 is not a whole number"),
        (list(range(50)), {}, "does not look like classes.*--label-column"),
        ([0, 1, "l", 1], {}, "index 2: the label 'l' is a word among numbers.*--labels"),
        (["a", 1, "b"], {}, "index 1: the label '1' is a number among words"),
        (["a", "b", "None"], {}, "index 2: the label 'None' could be a class.*--labels"),
        (["a", "b", "a."], {}, "index 2: the label 'a.' differs"),
        (["a", "b", "c"], {"labels": ["a", "b"]}, "index 2: the label 'c' is not among"),
        (["a", "b"], {"labels": ["a", "b", "A"]}, "--labels names a class twice"),
        (["a", "b"], {"labels": ["a", "b", ""]}, "none empty"),
        (["a", "b"], {"labels": "a,b"}, "not one string"),
        (["a", "b"], {"model_classes": GENERIC}, "Give --labels"),
        (["neg", "pos"], {"model_classes": ["bad", "good"]}, "Give --labels"),
        ([1, 2], {"model_classes": GENERIC}, "Give --labels"),
        ([-1, 1], {"model_classes": GENERIC}, "Give --labels"),
        ([0, 1], {"model_classes": ["neg", "neutral", "pos"]}, "Give --labels"),
        ([0, 1, 2], {"model_classes": GENERIC, "labels": [0, 1, 2]}, "one label for each class"),
        (["a", "b"], {"model_classes": ["A", "B"], "labels": ["b", "a"]}, "another place"),
    ],
)
def test_labels_that_would_need_a_guess_are_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        read(values, **options)


@pytest.mark.parametrize("options", [{}, {"labels": ["a", "b", "c"]}])
def test_a_test_label_unseen_in_training_is_refused(options):
    with pytest.raises(InputError, match="test, index 1: no training example has the label 'c'"):
        read(["a", "b"], ["a", "c"], **options)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (([("a", "b")], [0]), "train has single texts, but test has pairs"),
        ((["", " "], [0, 1]), "test, index 0: the text is empty"),
        ((["a"], [0, 1]), "1 texts but 2 labels"),
        ((["a"], ["-"]), "test has no labelled rows"),
        ((["a"],), r"\(texts, labels\)"),
        ({"text": ["a"]}, "not dict"),
    ],
)
def test_unusable_test_data_is_refused(test, message):
    with pytest.raises(InputError, match=message):
        read_corpus(data([0, 1]), test)


@given(st.permutations("abcd"), st.permutations("ABCD"), st.lists(st.sampled_from("abcd")))
def test_each_number_names_the_rows_label_and_the_models_class(train, model, test):
    test = ["d", *test]
    corpus = read(train, test, model_classes=model)
    assert [corpus.classes[number] for number in corpus.train.labels] == train
    assert [model[number].lower() for number in corpus.test.labels] == test


@pytest.mark.parametrize("labels", [{"a", "b"}, {"a": 0, "b": 1}, "ab"])
def test_labels_that_are_no_list_are_refused(labels):
    with pytest.raises(InputError, match="labels of train must be a list"):
        read_corpus((["one", "two"], labels), data(["a", "b"]))
