"""Filtering, combining and exporting edits."""

import json
import re
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from iaeval_captum import (
    InputError,
    attribute_edits,
    combine_edits,
    export_edits,
    filter_edits,
    run_gec,
)
from iaeval_captum.cli import app
from iaeval_captum.gec.corpus import from_texts, read_corpus
from iaeval_captum.gec.files import read_m2

WORTH = {"goes": 6, "went": 2, "the": -2, "has": 4, "cats": 3, "very": 1, "a": 1}
SOURCES = ["He go to school.", "She have two cat."]
GOLD = ["He goes to school.", "She has two cats."]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def worth(sources, hypotheses):
    return [sum(WORTH.get(word, 0) for word in re.findall(r"\w+", text)) for text in hypotheses]


def job(systems, sources=SOURCES, references=(GOLD,), metric=worth, **options):
    corpus = from_texts("test", sources, systems, references)
    return run_gec(corpus, {"m": metric}, save="out" in options, show_progress=False, **options)


def errants_scores(hypothesis, reference, monkeypatch, capsys):
    compare = pytest.importorskip("errant.commands.compare_m2")
    monkeypatch.setattr(sys, "argv", ["", "-hyp", str(hypothesis), "-ref", str(reference)])
    capsys.readouterr()
    compare.main()
    (line,) = re.findall(r"^\d+\t.*", capsys.readouterr().out, re.M)
    return pytest.approx(list(map(float, line.split())), abs=6e-5)


ONE = {"one": ["He goes to the school.", "She has two very cats."]}


def test_edits_under_the_threshold_are_dropped_and_scored():
    summary = filter_edits(job(ONE), out="kept")
    own = summary["systems"]["one"]
    assert Path("kept/one.txt").read_text() == "He goes to school.\nShe has two very cats.\n"
    assert (own["edits"], own["kept"], own["before"]["precision"]) == (5, 4, 3 / 5)
    assert (own["after"]["precision"], own["after"]["recall"]) == (3 / 4, 1)
    assert own["random"]["tp"] + own["random"]["fp"] == pytest.approx(4)
    assert own["random"]["f0.5"] < own["after"]["f0.5"]
    line = json.loads(Path("kept/one.jsonl").read_text().splitlines()[0])
    assert [edit["values"]["m"]["attribution"] for edit in line["edits"] + line["dropped"]] == [
        6,
        -2,
    ]
    assert filter_edits(job(ONE), 4, raw=True, save=False)["systems"]["one"]["kept"] == 2
    assert attribute_edits(SOURCES, ONE["one"], worth)[0].filtered() == GOLD[0]


def test_the_threshold_is_chosen_on_other_sentences_only():
    sources, gold = ["It have two cat.", SOURCES[0]], ["It has two cats.", "He go to the school."]
    dev = job({"x": ["It has two very cats.", gold[1]]}, sources, [gold])
    summary = filter_edits(job(ONE), dev=dev, save=False)
    assert (summary["threshold"], summary["dev_sentences"]) == (3 / 8, 1)
    assert summary["systems"]["one"]["corrections"] == GOLD
    assert summary["signature"].endswith("|threshold:0.375|random_seed:0|raw:no")
    with pytest.raises(InputError, match="no sentences but those"):
        filter_edits(job(ONE), dev=job(ONE))


def test_an_edit_that_the_metric_did_not_read_is_kept():
    class Short:
        def score(self, sources, hypotheses):
            return worth(sources, [text[:6] for text in hypotheses])

        def truncated(self, sources, hypotheses):
            return [len(text) > 8 for text in hypotheses]

    summary = filter_edits(job(ONE, metric=Short()), 2, save=False)
    assert summary["systems"]["one"]["corrections"][0] == "He go to the school."


def test_systems_are_combined_and_the_higher_value_wins_an_overlap():
    systems = {
        "one": ["He went to the school.", "She has two cat."],
        "two": ["He goes to school.", "She have two cats."],
    }
    summary = combine_edits(job(systems), out="both")
    assert summary["corrections"] == GOLD
    assert (summary["combined"]["f0.5"], summary["voting"]["tp"]) == (1, 0)
    assert json.loads(Path("both/combined.jsonl").read_text().split("\n")[0])["edits"][0][
        "systems"
    ] == ["two"]
    assert combine_edits(job(systems), votes=2, save=False)["corrections"] == SOURCES


@pytest.mark.parametrize(
    ("source", "first", "second", "combined"),
    [
        ("I saw cat.", "I saw a cat.", "I saw very cat.", "I saw a cat."),
        ("Yes he go", "Yes, he go", "Yes he goes", "Yes, he goes"),
        ("我吃平个果", "我吃苹个果", "我吃平个果。", "我吃苹个果。"),
    ],
)
def test_combined_text_is_natural_and_makes_no_change_twice(source, first, second, combined):
    results = job({"one": [first], "two": [second]}, [source], ())
    assert combine_edits(results, save=False)["corrections"] == [combined]


def test_a_development_set_chooses_the_votes():
    def results(name):
        sources, gold = [f"{name} go to school."], [f"{name} goes to school."]
        return job({"a": gold, "b": gold, "c": [f"{name} goes to very school."]}, sources, [gold])

    summary = combine_edits(results("He"), dev=results("She"), save=False)
    assert (summary["votes"], summary["corrections"]) == (2, GOLD[:1])


def test_errant_scores_the_exported_files_as_we_do(monkeypatch, capsys):
    results = run_gec(read_corpus(), worth, save=False)
    summary = filter_edits(results, 0.1, out="kept")
    export_edits(results, "all")
    for folder, key in ("all", "before"), ("kept", "after"):
        theirs = errants_scores(
            f"{folder}/hasty.m2", f"{folder}/references.m2", monkeypatch, capsys
        )
        assert list(summary["systems"]["hasty"][key].values()) == theirs
    saved = [own["edits"] for own in results["sentences"] if own["system"] == "hasty"]
    read = read_m2("all/hasty.m2").systems["0"]
    assert [[(e.start, e.end, e.type) for e in own.edits] for own in read] == [
        [(e["start"], e["end"], e["type"]) for e in own] for own in saved
    ]


def test_errant_scores_real_output_against_the_original_m2_as_we_do(data_dir, monkeypatch, capsys):
    gold, outputs = data_dir / "m2" / "nucle14-2a.m2", data_dir / "seeda" / "outputs"
    corpus = read_corpus(outputs / "INPUT.txt", outputs / "T5.txt", reference_m2=gold)
    results = run_gec(corpus, worth, "add", save=False)
    scores = filter_edits(results, out="kept")["systems"]["T5"]["after"]
    assert list(scores.values()) == errants_scores("kept/T5.m2", gold, monkeypatch, capsys)
    read = read_m2("kept/T5.m2").systems["0"]
    assert [own.correction for own in read] == Path("kept/T5.txt").read_text("utf-8").splitlines()


def test_m2_of_unsegmented_output_counts_the_golds_words():
    Path("gold.m2").write_text(
        "S 我们 喜换 猫\nA 1 2|||S|||喜欢|||REQUIRED|||-NONE-|||0\n", "utf-8"
    )
    Path("pairs.csv").write_text("source,correction\n我们喜换猫,我们喜欢猫\n", "utf-8")
    export_edits(run_gec(read_corpus("pairs.csv", reference_m2="gold.m2"), worth, save=False), "m2")
    assert "A 1 2|||R:OTHER|||喜欢|||" in Path("m2/correction.m2").read_text("utf-8")


def test_exported_names_stay_in_the_folder_and_essays_keep_their_lines():
    results = job(
        {"../A": ["He goes.\nIt | rains."], "references": [""]}, ["He go.\nIt rains."], ()
    )
    assert export_edits(results, "out")["files"][::3] == ["A.txt", "references-2.txt"]
    assert Path("out/A.txt").read_text() == "### essay_id = 1\nHe goes.\nIt | rains.\n"
    assert read_m2("out/A.m2").systems["0"][0].correction == "He goes . It | rains ."
    with pytest.raises(InputError, match="overwrite"):
        filter_edits(results, out="out")


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("filter job --threshold 0.1", 0, "at random"),
        ("combine job --out both", 0, "Combined by value"),
        ("compare job", 0, "Signature: metric:m|"),
        ("compare job --json", 0, '"p_holm"'),
        ("export job", 0, "one.m2, one.jsonl"),
        ("filter nowhere", 1, "Cannot load nowhere"),
        ("filter job --metric ppl", 1, "have the metrics m. Choose with --metric"),
        ("filter job --dev job --threshold 1", 1, "--dev chooses"),
        ("filter job --threshold nan", 1, "must be a number"),
        ("combine job --votes 3", 1, "only 2 systems"),
    ],
)
def test_the_commands(command, status, words):
    job(ONE | {"two": GOLD}, out="job")
    result = CliRunner().invoke(app, ["edits", *command.split()], env={"COLUMNS": "200"})
    assert (result.exit_code, words in result.output) == (status, True), result.output
