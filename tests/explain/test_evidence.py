import json

import pytest
import torch
from datasets import ClassLabel, Dataset
from influence.oracles import gradient_cosines, sentences
from small_models import random_classifier, word_tokenizer
from typer.testing import CliRunner

from iaeval_captum import GradientSimilarity, InputError, TracIn, explain_predictions
from iaeval_captum.cli import app
from iaeval_captum.influence.last_layer import store

NAMES = ["sad", "glad", "calm"]
TRAIN = sentences(40)
DATA = list(TRAIN["text"]), [NAMES[label] for label in TRAIN["label"]]
TEXTS = ["a good, fine film", "not very dull"]


@pytest.fixture(scope="module")
def model():
    return random_classifier(classes=3, id2label=dict(enumerate(NAMES)))


@pytest.fixture
def explain(model):
    own = {"train": DATA, "model": model, "tokenizer": word_tokenizer(), "show_progress": False}
    return lambda *texts, **options: explain_predictions(*texts, **own | options)["predictions"]


@pytest.fixture
def command(model, tmp_path):
    model.save_pretrained(tmp_path / "model")
    word_tokenizer().save_pretrained(tmp_path / "model")

    def run(content, *arguments):
        (tmp_path / "train.tsv").write_text(content)
        files = "--model", str(tmp_path / "model"), "--train", str(tmp_path / "train.tsv")
        return CliRunner().invoke(app, ["explain", *files, *arguments])

    return run


def test_the_sides_are_the_extremes_of_the_predicted_labels_scores(model, explain):
    for text, found in zip(TEXTS, explain(TEXTS, k=3, method="gs"), strict=True):
        chances = model(**word_tokenizer()(text, return_tensors="pt")).logits.softmax(1)[0]
        assert list(found["probabilities"].values()) == pytest.approx(chances.tolist(), abs=1e-5)
        assert found["predicted"] == NAMES[chances.argmax()]
        test = Dataset.from_dict({**word_tokenizer()([text]), "label": [int(chances.argmax())]})
        expected = gradient_cosines(model, TRAIN, test)[0]
        for side, largest in (("for", True), ("against", False)):
            best = torch.topk(expected, 3, largest=largest).values.tolist()
            assert [example["score"] for example in found[side]] == pytest.approx(best, abs=1e-4)
            for example in found[side]:
                index = example["index"]
                assert example["score"] == pytest.approx(float(expected[index]), abs=1e-4)
                assert (*example["text"], example["label"]) == (DATA[0][index], DATA[1][index])


@pytest.mark.parametrize("method", ["fs", "rps", "tracin", "if:relatif=true"])
def test_each_example_stands_on_the_side_of_its_sign(explain, method):
    (found,) = explain(TEXTS[0], method=method, k=100)
    assert all(example["score"] > 0 for example in found["for"])
    assert all(example["score"] < 0 for example in found["against"])
    assert sorted(e["index"] for e in found["for"] + found["against"]) == list(range(40))


@pytest.mark.parametrize(("method", "name"), [(GradientSimilarity, "gs"), (TracIn, "tracin")])
def test_a_method_can_be_a_class(explain, method, name):
    assert explain(TEXTS, method=method) == explain(TEXTS, method=name)


def test_a_second_call_runs_the_model_on_the_queries_only(explain, tmp_path, monkeypatch):
    first = explain(TEXTS, cache=tmp_path, method="gs")
    sizes, run = [], store.run_packed
    monkeypatch.setattr(store, "run_packed", lambda a, t: sizes.append(len(t)) or run(a, t))
    assert explain(TEXTS, cache=tmp_path, method="gs") == first
    assert sum(sizes) == len(TEXTS)


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.txt", "\ufeffa good, fine film\r\n\r\nnot very dull\r\n", [None, None]),
        ("a.csv", 'Text\n"a good, fine film"\nnot very dull\n', [None, None]),
        ("a.csv", "sentence\na good, fine film\nnot very dull\n", [None, None]),
        ("a.tsv", "id\tsentence\n1\ta good, fine film\n2\tnot very dull\n", [None, None]),
        ("a.jsonl", "\n".join(json.dumps({"text": text}) for text in TEXTS), [None, None]),
        ("a.txt", 'text,label\n"a good, fine film",GLAD\nnot very dull,\n', ["glad", None]),
        ("a.tsv", "a good, fine film\tglad\nnot very dull\tglad\n", ["glad", "glad"]),
    ],
)
def test_files_need_no_labels(explain, tmp_path, name, content, labels):
    (tmp_path / name).write_bytes(content.encode())
    found = explain(test=tmp_path / name, method="fs")
    assert [prediction["text"] for prediction in found] == [[text] for text in TEXTS]
    assert [prediction["label"] for prediction in found] == labels


def test_a_datasets_own_numbering_of_classes_is_respected(explain):
    test = Dataset.from_dict({"text": TEXTS, "label": [0, -1]})
    test = test.cast_column("label", ClassLabel(names=sorted(NAMES)))
    assert [prediction["label"] for prediction in explain(test=test)] == ["calm", None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either"),
        ({"texts": [("a", "film")]}, "has single texts, but texts has pairs"),
        ({"texts": ["film", " "]}, "index 1: the text is empty"),
        ({"texts": TEXTS, "k": 0}, "k must be"),
        ({"texts": TEXTS, "method": "best"}, "no influence method 'best'"),
        ({"texts": TEXTS, "train": None}, "model= needs train="),
        ({"texts": TEXTS, "epochs": 1}, "no keyword 'epochs'.*full_epochs"),
        ({"texts": TEXTS, "method": len}, "method must be a registered name"),
        ({"texts": TEXTS, "html": "train.tsv"}, "html= must name a .html file"),
        ({"texts": TEXTS, "full_epochs": 1}, "used as it is"),
        ({"test": Dataset.from_dict({"text": TEXTS, "label": ["sad", "mad"]})}, "index 1.*'mad'"),
    ],
)
def test_bad_input_is_refused(explain, options, message):
    with pytest.raises(InputError, match=message):
        explain(**options)


def test_the_command_takes_pairs_and_gives_lines_of_the_file(command):
    content = "premise\thypothesis\tlabel\na\tbook\t\ngood\tfilm\tglad\n\nbad\tfilm\tsad\n"
    result = command(content, "good", "--pair", "film", "--json", "--method", "fs")
    best = json.loads(result.stdout)["predictions"][0]["for"][0]
    assert (best["index"], best["row"], best["text"]) == (0, 3, ["good", "film"])
    assert best["score"] == pytest.approx(1)
    assert "one --pair for each" in command(content, "a", "the", "--pair", "film").stderr


def test_the_terminal_shows_text_as_text(command):
    result = command("text\tlabel\n[red]good\x1b[2J\tglad\nbad\tsad\n", "[/b] film")
    assert "[/b] film" in result.stdout
    assert r"[red]good\x1b[2J" in result.stdout


@pytest.mark.parametrize("words", [["explain", "café"], ["audit"]])
def test_both_commands_read_an_encoding_and_count_cut_texts(model, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    model.save_pretrained("model")
    word_tokenizer().save_pretrained("model")
    content = f"text\tlabel\ncafé{' film' * 9}\tglad\nbad\tsad\n"
    (tmp_path / "train.tsv").write_text(content, encoding="cp1252")
    start = [*words, "--model", "model", "--train", "train.tsv", "--max-length", "8"]
    assert "--encoding" in CliRunner().invoke(app, start).stderr
    shown = CliRunner().invoke(app, [*start, "--encoding", "cp1252"]).stdout
    assert "café film" in shown and "1 of 2 training examples are cut" in shown


@pytest.mark.parametrize("words", [["explain", "a good film"], ["audit"]])
def test_both_commands_refuse_classes_the_other_way_round(case, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    own = case("class")
    rows = (f"{record['text']},{1 - record['label']}\n" for record in own.records)
    (tmp_path / "train.csv").write_text("text,label\n" + "".join(rows))
    start = [*words, "--model", str(own.options["model"]), "--train", "train.csv"]
    assert "--labels '1,0'" in CliRunner().invoke(app, start).stderr
    assert CliRunner().invoke(app, [*start, "--labels", "1,0"]).exit_code == 0
