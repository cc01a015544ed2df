"""Saved edit attributions as a web page."""

from typing import Any

from iaeval_captum.gec.report import comparisons
from iaeval_captum.gec.report import tables as gec_tables
from iaeval_captum.gec.report import values as gec_values
from iaeval_captum.gec.report.type_key import type_key
from iaeval_captum.gec.saved import Results, read_gec
from iaeval_captum.report.page import render


def gec_html(saved: Results) -> str:
    results = read_gec(saved)
    types = sorted({edit["type"] for own in results["sentences"] for edit in own["edits"]})
    return render(
        "gec.html",
        "iaeval_captum.gec.report",
        results=results,
        tables=gec_tables,
        compared=comparisons,
        legend=type_key(types),
        shade=gec_values.shade,
        types=types,
        sentences=[_sentence(sentence) for sentence in results["sentences"]],
    )


def _sentence(sentence: dict[str, Any]) -> dict[str, Any]:
    """What the page's script needs to show, sort and filter a sentence."""
    kept = ("system", "row", "id", "source", "correction", "segments", "labels")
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
