"""Scores are reused only while the metric's code and version are the same."""

import pytest

from iaeval_captum import attribute_edits
from iaeval_captum.gec.metrics import base
from iaeval_captum.plugins.discovery import Entry, Registry

METRIC = """
WEIGHT = 1

def size(text):
    return len(text)

class Length:
    def identity(self):
        return "never changed"

    def score(self, sources, hypotheses):
        return [WEIGHT * size(text) for text in hypotheses]
"""


def in_a_notebook(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["Length"]()


@pytest.mark.parametrize(
    "change", [("= 1", "= 2"), ("len(text)", "2 * len(text)"), ("[WEIGHT", "[2 * WEIGHT")]
)
def test_an_edited_metric_scores_again(tmp_path, change):
    for source, delta in (METRIC, 2), (METRIC.replace(*change), 4):
        (result,) = attribute_edits(["he go"], ["he goes"], in_a_notebook(source), cache=tmp_path)
        assert result.delta == delta


def test_a_plugin_s_new_version_scores_again(monkeypatch):
    metric, found = in_a_notebook(METRIC), set()
    for version in "1", "1", "2":
        entry = Entry("gec_metric", "length", type(metric), f"length {version}")
        monkeypatch.setattr(base, "registry", lambda entry=entry: Registry([entry]))
        found.add(base.Scorer(metric).identity())
    assert len(found) == 2
