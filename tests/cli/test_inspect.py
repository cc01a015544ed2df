import json

import pytest
from typer.testing import CliRunner

from iaeval_captum.cli import app


@pytest.fixture
def inspect(tmp_path):
    def inspect(content, *options, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_text(content, encoding=encoding)
        return CliRunner().invoke(app, ["inspect", str(path), *options])

    return inspect


REVIEWS = "Label;Review\ngood;A joy\nbad;A chore\n-;Not seen\ngood;Lovely\n"


def test_json_says_how_the_file_is_read(inspect):
    shown = json.loads(inspect(REVIEWS, "--json").stdout)
    assert "left out 1 of 4 rows" in shown.pop("notes")[0]
    assert shown.pop("first_rows")[0] == [["A joy"], "good"]
    assert shown == {
        "kind": "class",
        "rows": 3,
        "text_columns": ["Review"],
        "label_column": "Label",
        "labels": ["bad", "good"],
        "counts": [1, 2],
        "unlabelled": 1,
    }


def test_the_plain_form_shows_classes_rows_and_notes(inspect):
    shown = inspect(REVIEWS).stdout
    for part in ("Text columns:  Review", "1: good (2)", "[bad] A chore", "left out 1 of 4"):
        assert part in shown


def test_a_label_that_holds_a_comma_is_listed_in_quotes(inspect):
    content = 'text,label\na b,"Arts, Crafts"\nc d,Arts\n'
    shown = inspect(content, '--labels="Arts, Crafts", Arts', "--json").stdout
    assert json.loads(shown)["labels"] == ["Arts, Crafts", "Arts"]


def test_the_options_settle_an_ambiguous_file(inspect):
    content = "a b,c d,-1\ne f,g h,0\ni j,k l,1\n"
    refused = inspect(content)
    assert refused.exit_code == 1
    assert "--labels=-1,0,1" in refused.stderr
    columns = ["--text-column", "2", "--text-column", "1", "--label-column", "3"]
    shown = json.loads(inspect(content, *columns, "--labels=-1,0,1", "--json").stdout)
    assert shown["first_rows"][0] == [["c d", "a b"], "-1"]


@pytest.mark.parametrize(
    ("content", "kind", "counts", "first_row"),
    [
        ('text,label\nso so,"joy,fear"\nyes,joy\n', "labels", [1, 2], "[fear, joy] so so"),
        ("query,passage,score\nwho,me,0.5\nhow,so,1.5\n", "number", [], "[0.5] who | me"),
        ("Ann B-PER\nleft O\n\nSo O\n", "tags", [2, 1], "[B-PER O] Ann left"),
        ("prompt,completion\nWhy?,So.\n", "completion", [], "  Why? | So."),
        ("source,target\nHe go.,He goes.\n", "translation", [], "  He go. | He goes."),
    ],
)
def test_every_kind_is_described(inspect, content, kind, counts, first_row):
    shown = json.loads(inspect(content, "--json").stdout)
    assert (shown["kind"], shown["counts"]) == (kind, counts)
    assert first_row in inspect(content).stdout


def test_the_kind_and_the_encoding_can_be_named(inspect):
    options = "--kind", "number", "--encoding", "cp1252"
    assert "[1.0] café" in inspect("text,label\ncafé,1\n", *options, encoding="cp1252").stdout


def test_a_file_of_one_class_can_be_inspected(inspect):
    assert json.loads(inspect("text,label\nfine,1\n", "--json").stdout)["labels"] == ["1"]


@pytest.mark.parametrize("options", [[], ["--json"], ["--labels", "x,y"]])
def test_terminal_escapes_stay_text(inspect, options):
    shown = inspect("text,label\n\x1b]0;title\x07,\x1b[2Ja\n[bold]fine,b\n", *options).output
    assert "\x1b" not in shown
    assert "1b[2Ja" in shown
