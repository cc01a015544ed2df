"""Each field that version 0.1.0 wrote still means the same."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from iaeval_captum.cli import app
from iaeval_captum.outputs import read_results

STORED = Path(__file__).parents[1] / "stored" / "explain-1"


@pytest.fixture
def command(monkeypatch):
    monkeypatch.chdir(STORED)
    shared = ["--train", "train.tsv", "--full-epochs", "10", "--json"]
    return lambda *words: json.loads(CliRunner().invoke(app, [*words, *shared]).stdout)


def assert_holds(new, old):
    """`new` has all of `old`, and may have further keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old)


def by_index(results):
    examples = sorted(results["examples"], key=lambda example: example["index"])
    return results | {"examples": examples}, [example.pop("suspicion") for example in examples]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_explanation_has_the_stored_fields_and_values(command):
    new = command("explain", "--test", "test.tsv", "-k", "2", "--method", "gs")
    assert_holds(new, read_results(STORED / "explain.json", "iaeval-explain", 1))


def test_an_audit_has_the_stored_fields_and_columns(command, tmp_path):
    new, odds = by_index(command("audit", "--out", str(tmp_path / "audit.csv")))
    old, old_odds = by_index(read_results(STORED / "audit.json", "iaeval-audit", 1))
    assert_holds(new, old)
    # Log-odds as before, though the second judge draws other folds.
    assert np.abs(np.subtract(odds, old_odds)).mean() < 0.3

    rows, old_rows = read_csv(tmp_path / "audit.csv"), read_csv(STORED / "audit.csv")
    assert list(rows[0]) == list(old_rows[0])
    assert [row["rank"] for row in rows] == [row["rank"] for row in old_rows]
    assert [float(row["suspicion"]) for row in rows] == sorted(odds, reverse=True)
    same = "line", "text", "label", "alternative"
    assert {tuple(map(row.get, same)) for row in rows} == {
        tuple(map(row.get, same)) for row in old_rows
    }
