"""Test data and queries are read the way the training data was."""

import json

import pytest
from datasets import ClassLabel, Dataset

from iaeval_captum.data import read_corpus, read_records
from iaeval_captum.errors import InputError

TEXTS = ["a good, fine film", "not very dull"]
MOODS = [{"text": "bad film", "label": 0}, {"text": "good film", "label": 1}]
TAGGED = [{"tokens": ["Ann", "left"], "tags": ["B-PER", "O"]}]
TURNS = [{"question": "Why?", "answer": " So."}]
USER = {"role": "user", "content": "Hi"}
CHATS = [{"messages": [USER, {"role": "assistant", "content": "Hello"}]}]


def like(train, queries, kind=None, names=None):
    return read_records(queries, kind, like=read_records(train, kind, names=names), name="test")


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.txt", "\ufeffa good, fine film\r\n\r\nnot very dull\r\n", [None, None]),
        ("a.csv", 'Text\n"a good, fine film"\nnot very dull\n', [None, None]),
        ("a.csv", "sentence\na good, fine film\nnot very dull\n", [None, None]),
        ("a.csv", "Export, May\n\ntext\na good, fine film\nnot very dull\n", [None, None]),
        ("a.tsv", "id\tsentence\n1\ta good, fine film\n2\tnot very dull\n", [None, None]),
        ("a.jsonl", "\n".join(json.dumps({"text": text}) for text in TEXTS), [None, None]),
        ("a.json", json.dumps(TEXTS), [None, None]),
        ("a.txt", 'text,label\n"a good, fine film",GLAD\nnot very dull,\n', [1, None]),
        ("a.txt", '"a good, fine film",1\nnot very dull,0\n', [1, 0]),
        ("a.tsv", "a good, fine film\tglad\nnot very dull\tglad\n", [1, 1]),
    ],
)
def test_queries_need_no_labels(saved_as, name, content, labels):
    data = like(MOODS, saved_as(name, content), names=["sad", "glad"])
    assert data.texts == [(text,) for text in TEXTS]
    assert [record.get("label") for record in data.records] == labels
    assert (data.names, data.values, data.unlabelled) == (("sad", "glad"), ("0", "1"), 0)


def test_a_datasets_own_numbering_of_classes_is_respected():
    test = Dataset.from_dict({"text": TEXTS, "label": [0, -1]})
    test = test.cast_column("label", ClassLabel(names=["glad", "sad"]))
    data = like(MOODS, test, names=["sad", "glad"])
    assert [record.get("label") for record in data.records] == [1, None]


@pytest.mark.parametrize(
    ("train", "kind", "record"),
    [
        (MOODS, "class", {"text": "Hi"}),
        (MOODS, "number", {"text": "Hi"}),
        (MOODS, "labels", {"text": "Hi"}),
        (TAGGED, "tags", {"tokens": ["Hi"]}),
        ([{"tokens": list("北京"), "tags": ["B", "I"]}], "tags", {"tokens": ["H", "i"]}),
        (TURNS, "completion", {"prompt": "Hi"}),
        (TURNS, "translation", {"prompt": "Hi"}),
        (CHATS, "completion", {"messages": [USER]}),
    ],
)
def test_a_bare_text_takes_the_training_datas_form(saved_as, train, kind, record):
    assert like(train, ["Hi"], kind).records == [record]
    assert like(train, saved_as("a.txt", "Hi\n"), kind).records == [record]


def test_after_plain_text_a_file_is_text_and_a_string_is_a_prompt(saved_as):
    path = saved_as("a.txt", "Hi there \n")
    assert like(path, path, "completion").records == [{"text": "Hi there "}]
    assert like(path, ["Hi"], "completion").records == [{"prompt": "Hi"}]
    assert like(path, [("Hi", " you")], "completion").texts == [("Hi", " you")]


@pytest.mark.parametrize(
    ("train", "kind", "query", "target"),
    [
        (MOODS, "class", {"text": "a", "target": "Glad"}, 1),
        (MOODS, "labels", {"text": "a", "target": 0}, 0),
        (TAGGED, "tags", {"text": "Ann left", "target": "1"}, 1),
        (TAGGED, "tags", {"tokens": ["a", "b"], "target": [0, 2]}, [0, 2]),
        (TURNS, "completion", {"question": "a", "answer": " b c", "target": " c"}, " c"),
        (TURNS, "completion", {"prompt": "a", "completion": " b c", "target": " c"}, " c"),
        (CHATS, "completion", {**CHATS[0], "target": "Hell"}, "Hell"),
        ([{"source": "a", "target": "b"}], "translation", {"source": "a", "target": "c"}, None),
    ],
)
def test_a_target_column_chooses_what_is_explained(train, kind, query, target):
    names = ["sad", "glad"] if train is MOODS else None
    (record,) = like(train, [query], kind, names).records
    assert (record.get("target"), record.get("label")) == (target, None)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([("a", "film")], "train has single texts, but test has pairs"),
        ([{"text": "a", "text_pair": "b"}], "train has single texts, but test has pairs"),
        (["film", " "], "index 1: the text is empty"),
        ([{"text": "a", "label": "mad"}], "index 0.*'mad' is not among"),
        ([{"text": "a", "target": 2}], "index 0: column 'target' holds '2'"),
        ([], "test is empty"),
        ([3], "index 0: expected a string"),
    ],
)
def test_unusable_queries_are_refused(queries, message):
    with pytest.raises(InputError, match=message):
        like(MOODS, queries)


BOTH = [{"text": "dull", "label": 0, "sentiment": 1}, {"text": "fine", "label": 1, "sentiment": 0}]


def test_test_data_is_not_read_from_another_of_the_training_datas_columns():
    test = [{"text": "so so", "sentiment": 1}]
    with pytest.raises(InputError, match=r"test has no column 'label'.*'sentiment'.*--label-col"):
        read_corpus(BOTH, test)
    assert read_corpus(BOTH, test, label_column="sentiment").train.labels.tolist() == [1, 0]
    assert like(BOTH, test).records == [{"text": "so so"}]


def test_test_data_keeps_the_training_datas_column_beside_a_better_name():
    train = [{"text": row["text"], "sentiment": row["sentiment"]} for row in BOTH]
    assert read_corpus(train, BOTH).test.labels.tolist() == [1, 0]
