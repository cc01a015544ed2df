"""`datasets` objects, and folders laid out like datasets on the Hub."""

import datasets
import pytest
from datasets import ClassLabel, Dataset, Features, Value

from iaeval_captum.data import read_corpus, read_hub
from iaeval_captum.errors import InputError

NAMES = ("entailment", "neutral", "contradiction")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def nli(labels, names=NAMES):
    columns = {
        "hypothesis": [f"hypothesis {i}" for i in range(len(labels))],
        "premise": [f"premise {i} " for i in range(len(labels))],
        "label": labels,
    }
    kinds = dict.fromkeys(columns, Value("string")) | {"label": ClassLabel(names=list(names))}
    return Dataset.from_dict(columns, Features(kinds))


def folder(root, **splits):
    lines = ["---", "configs:", "- config_name: nli", "  data_files:"]
    for split, labels in splits.items():
        nli(labels).to_parquet(root / "glue" / f"{split}.parquet")
        lines += [f"  - split: {split}", f"    path: {split}.parquet"]
    (root / "glue" / "README.md").write_text("\n".join([*lines, "---", ""]))
    return str(root / "glue")


def test_class_label_names_give_the_order_and_minus_one_is_no_label():
    corpus = read_corpus(nli([2, -1, 0, 1]), nli([0, 1, 2], NAMES[::-1]).select([2, 0]))
    assert corpus.classes == NAMES
    assert (corpus.train.labels.tolist(), corpus.train.unlabelled) == ([2, 0, 1], 1)
    assert corpus.test.labels.tolist() == [0, 2]
    assert corpus.test.texts == [("premise 2", "hypothesis 2"), ("premise 0", "hypothesis 0")]


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"model_classes": ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]}, [2, 1, 0]),
        ({"model_classes": ["LABEL_0", "LABEL_1", "LABEL_2"]}, [0, 1, 2]),
        ({"labels": ["neutral", "contradiction", "entailment"]}, [2, 0, 1]),
        ({"labels": ["1", "2", "0"]}, [2, 0, 1]),
    ],
)
def test_class_labels_follow_the_model_or_labels(options, numbers):
    assert read_corpus(nli([0, 1, 2]), nli([0]), **options).train.labels.tolist() == numbers


def test_a_model_with_other_names_needs_labels():
    with pytest.raises(InputError, match="--labels"):
        read_corpus(nli([0, 1, 2]), nli([0]), model_classes=["no", "maybe", "yes"])


def test_a_parquet_file_keeps_its_class_names(tmp_path):
    path = tmp_path / "nli.parquet"
    nli([0, 1, 2]).to_parquet(path)
    assert read_corpus(path, path).classes == NAMES


def test_the_test_split_is_the_first_with_labels_unless_it_is_named(tmp_path):
    name = folder(tmp_path, train=[0, 1, 2], validation=[-1], validation_matched=[2], test=[1])
    corpus = read_hub(name, config="nli")
    assert corpus.classes == NAMES
    assert corpus.test.source == f"{name}/nli[validation_matched]"
    assert corpus.test.labels.tolist() == [2]
    assert read_hub(name, config="nli", test_split="test").test.labels.tolist() == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no labelled split"),
        ({"test_split": "test"}, "no labelled rows"),
        ({"train_split": "training"}, "no split 'training'. It has 'train', 'test'"),
        ({"config": "other"}, "Cannot load the dataset.*nli"),
    ],
)
def test_missing_splits_and_labels_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_hub(folder(tmp_path, train=[0, 1, 2], test=[-1]), **options)


def test_a_loading_script_is_not_run(tmp_path):
    (tmp_path / "scripted").mkdir()
    mark = tmp_path / "ran"
    (tmp_path / "scripted" / "scripted.py").write_text(f"open({str(mark)!r}, 'w').close()")
    with pytest.raises(InputError, match="Cannot load the dataset"):
        read_hub(str(tmp_path / "scripted"))
    assert not mark.exists()
