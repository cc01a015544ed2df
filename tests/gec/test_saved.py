"""Stored results and scores are used only for what made them."""

import json
import subprocess
import sys
from pathlib import Path

from iaeval_captum.gec.comparison import compare_systems
from iaeval_captum.gec.edits import from_edits
from iaeval_captum.gec.report.page import gec_html
from iaeval_captum.gec.report.spreadsheet import edits_csv
from iaeval_captum.gec.saved import read_gec
from iaeval_captum.gec.selection import filter_edits

STORED = Path(__file__).parents[1] / "stored" / "gec-1"


def test_results_of_format_1_open_whole():
    old, new = json.loads((STORED / "results.json").read_bytes()), read_gec(STORED)
    assert (old["version"], new["metrics"]) == (1, old["metrics"])
    for before, after in zip(old["sentences"], new["sentences"], strict=True):
        assert before["metrics"]["green"].items() <= after["metrics"]["green"].items()
        assert from_edits(after["source"], after["edits"]).correction == before["correction"]
    assert "four sentences" in gec_html(STORED)
    assert edits_csv(new).count("\n") == 1 + 2 * old["metrics"]["green"]["edits"]
    assert len(compare_systems(STORED)["pairs"]) == 3
    kept = filter_edits(STORED, metric="green", save=False)["systems"]
    assert (kept["careful"]["before"]["f0.5"], kept["hasty"]["after"]["tp"]) == (1, 1)


PLUGIN = """
from iaeval_captum.plugins import hookimpl

class Length:
    def score(self, sources, hypotheses):
        return [FACTOR * len(text) for text in hypotheses]

    def identity(self):
        return "length"

@hookimpl
def register_gec_metrics(register):
    register("length", Length)
"""
JOB = """
from iaeval_captum import InputError, run_gec
from iaeval_captum.gec.corpus import from_texts

corpus = from_texts("", ["a"], {"one": ["ab"]})
print(run_gec(corpus, "length", save=False, cache="cache")["metrics"]["length"]["mean_delta"])
try:
    run_gec(corpus, "length", out="job", cache="cache")
except InputError:
    print("refused")
"""


def test_an_edited_plugin_gets_neither_the_old_scores_nor_the_old_folder(tmp_path):
    def run(factor):
        (tmp_path / "mine.py").write_text(PLUGIN.replace("FACTOR", factor))
        return subprocess.check_output(
            [sys.executable, "-Bc", JOB], cwd=tmp_path, text=True
        ).split()

    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[iaeval_captum]\nmine = mine\n")
    assert (run("1"), run("20")) == (["1.0"], ["20.0", "refused"])
