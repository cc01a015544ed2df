import csv
import json
from collections import Counter

import pytest

from iaeval_captum import InputError, attribute_edits
from iaeval_captum.gec.corpus import from_texts, read_corpus
from iaeval_captum.gec.run import run_gec

M2 = """S He go to school
A 1 2|||R:VERB:SVA|||goes|||REQUIRED|||-NONE-|||0
A 4 4|||M:PUNCT|||.|||REQUIRED|||-NONE-|||0
A 1 2|||R:VERB:TENSE|||went|||REQUIRED|||-NONE-|||1

S I is here
A 1 2|||R:VERB:SVA|||am|||REQUIRED|||-NONE-|||0
"""


def length(sources, hypotheses):
    return [len(text) ** 1.5 for text in hypotheses]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "source.txt": "He go to school\nI is here\n",
        "out.1": "He goes to the school\nI am here",
        "out.2": "He went to school\nI is here\n",
        "gold.m2": M2,
        "short.txt": "He go to school\n",
        "other.txt": "He go to school\nYou is here\n",
    }.items():
        (tmp_path / name).write_text(text)


def test_a_job_saves_what_attribute_edits_gives(tmp_path):
    results = run_gec(read_corpus("source.txt", ["out.1", "out.2"]), length, out="job")
    assert results.pop("folder") == "job"
    assert json.loads((tmp_path / "job/results.json").read_text()) == results
    assert (results["format"], results["systems"]) == ("iaeval-gec", ["out.1", "out.2"])
    (direct,) = attribute_edits(["He go to school"], ["He goes to the school"], length)
    assert results["sentences"][0]["metrics"]["length"]["attributions"] == direct.attributions
    with (tmp_path / "job/edits.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["correction"] for row in rows] == ["goes", "the", "went", "am"]
    assert [float(row["attribution"]) for row in rows[:2]] == direct.attributions


def test_no_text_is_scored_twice_across_systems_methods_and_analyses():
    seen = Counter()

    def metric(sources, hypotheses):
        seen.update(zip(sources, hypotheses, strict=True))
        return [hash(tuple(text.encode())) % 97 for text in hypotheses]

    analyses = run_gec(read_corpus(), metric, budget=16, save=False)["metrics"]["metric"]
    assert analyses["sampled"] > 0
    assert list(analyses["faithfulness"]) == ["shapley", "add", "sub"]
    assert set(seen.values()) == {1}
    assert analyses["texts_scored"] == len(seen)


def test_a_cheap_method_does_not_pay_for_shapley_values():
    corpus = from_texts("", ["a - b - c - d - e"], {"one": ["aa - bb - cc - dd - ee"]})
    analyses = run_gec(corpus, length, "add", save=False)["metrics"]["length"]
    assert (list(analyses["faithfulness"]), analyses["texts_scored"]) == (["add", "sub"], 12)


def test_an_annotator_missing_from_an_m2_block_made_no_change():
    results = run_gec(read_corpus(m2="gold.m2"), length, save=False)
    last = results["sentences"][-1]
    assert (last["system"], last["edits"], last["metrics"]["length"]["delta"]) == (
        "annotator 1",
        [],
        0,
    )
    assert results["metrics"]["length"]["bias"]["category"]["VERB:SVA"]["edits"] == 2


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        ({"source": "source.txt", "hypotheses": "out.1", "reference_m2": "gold.m2"}, [[1, 0], [1]]),
        ({"source": "source.txt", "hypotheses": "out.1", "references": "out.2"}, [[0, 0], [0]]),
        ({"m2": "gold.m2", "references": ["out.1", "out.2"]}, [[1, 0], [1], [1], []]),
    ],
)
def test_references_label_the_edits_and_reach_the_metric(inputs, labels):
    def metric(sources, hypotheses, references):
        return [text in own for text, own in zip(hypotheses, references, strict=True)]

    results = run_gec(read_corpus(**inputs), metric, save=False)
    assert [sentence["labels"] for sentence in results["sentences"]] == labels
    assert results["metrics"]["metric"]["agreement"]["right"] == sum(map(sum, labels))


def test_seeda_gives_agreement_with_people_and_notes_unreadable_lines(tmp_path):
    (tmp_path / "seeda").mkdir()
    lines = "<s1>He [go→goes|True] [to→|False] school</s1>\n<s2>He [→a] go</s2>\n"
    (tmp_path / "seeda/0.txt").write_text(lines, encoding="utf-8")
    results = run_gec(read_corpus(seeda="seeda"), length, save=False)
    assert results["labels_from"] == "people"
    assert results["metrics"]["length"]["agreement"]["balanced_accuracy"] == 1
    assert "line 2 is left out" in results["notes"][0]


def test_results_of_other_inputs_are_not_overwritten(tmp_path):
    corpus = read_corpus("source.txt", "out.1", references="out.2")
    first = run_gec(corpus, "green", out="job")
    assert run_gec(corpus, "green", out="job") == first
    with pytest.raises(InputError, match="overwrite=True"):
        run_gec(corpus, "green:beta=0.5", out="job")
    run_gec(corpus, lambda sources, texts: list(map(len, texts)), out="job", overwrite=True)
    with pytest.raises(InputError, match="overwrite=True"):
        run_gec(corpus, lambda sources, texts: [0] * len(texts), out="job")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"source": "source.txt"}, "both source= and hypotheses="),
        ({"source": "source.txt", "hypotheses": ["out.1", "out.1"]}, "out.1 is given twice"),
        ({"m2": "gold.m2", "hypotheses": "out.1"}, "reference_m2="),
        ({"m2": "gold.m2", "extractor": "errant"}, "their own edits"),
        ({"m2": "gold.m2", "references": "short.txt"}, "2 lines but short.txt has 1"),
        ({"m2": "gold.m2", "references": "out.1", "reference_m2": "gold.m2"}, "not both"),
        ({"references": "out.1"}, "References need corrections"),
        ({"seeda": ".", "references": "out.1"}, "takes no references"),
        ({"source": "short.txt", "hypotheses": "short.txt", "reference_m2": "gold.m2"}, "has 2"),
        ({"source": "other.txt", "hypotheses": "out.1", "reference_m2": "gold.m2"}, "Source 2 is"),
    ],
)
def test_inputs_that_do_not_fit_together_are_refused(inputs, message):
    with pytest.raises(InputError, match=message):
        read_corpus(**inputs)


@pytest.mark.parametrize(
    ("more", "message"),
    [("nothing", "no GEC metric"), ("green", "needs references"), (None, "given twice")],
)
def test_a_bad_second_metric_stops_the_job_before_the_first_runs(tmp_path, more, message):
    def first(sources, hypotheses):
        pytest.fail("the first metric ran")

    with pytest.raises(InputError, match=message):
        run_gec(read_corpus("source.txt", "out.1"), [first, more or first], out="job")
    assert not (tmp_path / "job").exists()
