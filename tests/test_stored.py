"""What a release wrote still opens."""

import json
import shutil
from pathlib import Path

from iaeval_captum import compare_studies
from iaeval_captum.report.study import study_html, study_tables
from iaeval_captum.runtime.cache import Shelf, key_of

STORED = Path(__file__).parent / "stored"


def test_results_of_format_1_are_compared_whole(tmp_path):
    saved = json.loads((STORED / "run-1/results.json").read_bytes())
    folders = [shutil.copytree(STORED / "run-1", tmp_path / name) for name in "ab"]
    runs = compare_studies(folders, out=tmp_path / "both")["runs"]
    assert list(runs.values()) == [saved, saved]
    assert "Planted wrong labels" in (tmp_path / "both/tables.md").read_text(encoding="utf-8")


def test_analyses_of_format_1_are_shown_when_a_run_adds_to_them():
    saved = json.loads((STORED / "run-1/results.json").read_bytes())
    assert len(study_tables(saved)) == 15
    assert saved["analyses"]["suspects"]["examples"][0]["text"][0] in study_html(saved)


def test_a_log_of_cache_format_1_is_read():
    values = {key_of("first"): b"one", key_of("second", b"part"): b"", key_of("第三"): b"three"}
    assert Shelf(STORED / "cache-1").get(list(values)) == values
