"""Saved edit attributions as a web page."""

from typing import Any

from iaeval_captum.gec.report import tables as gec_tables
from iaeval_captum.gec.report import values as gec_values
from iaeval_captum.report.page import render

FORMAT = "iaeval-gec"
VERSION = 1


def gec_html(results: dict[str, Any]) -> str:
    return render(
        "gec.html",
        "iaeval_captum.gec.report",
        results=results,
        tables=gec_tables,
        shade=gec_values.shade,
        types=sorted({edit["type"] for own in results["sentences"] for edit in own["edits"]}),
        sentences=[_sentence(sentence) for sentence in results["sentences"]],
    )


def _sentence(sentence: dict[str, Any]) -> dict[str, Any]:
    """What the page's script needs to show, sort and filter a sentence."""
    kept = ("system", "row", "source", "correction", "segments", "labels")
    return {
        **{key: sentence[key] for key in kept},
        "edits": [
            [edit["original"], edit["correction"], edit["type"]] for edit in sentence["edits"]
        ],
        "metrics": [
            {
                "delta": result["delta"],
                "values": result["attributions"],
                "cut": result["past_cut"],
                "method": result["method"],
                "shownDelta": gec_values.delta(result),
                "shown": gec_values.values(result),
                "scores": gec_values.scores(result),
                "pairs": gec_values.strongest_pairs(sentence, result),
            }
            for result in sentence["metrics"].values()
        ],
    }
