"""Saved edit attributions as a CSV file for spreadsheets."""

from collections.abc import Iterator
from typing import Any

from iaeval_captum.gec.report.values import is_unread
from iaeval_captum.report.spreadsheet import csv_text

EDITS = "edits.csv"

_COLUMNS = (
    *("system", "row", "metric", "edit", "start", "end", "original", "correction", "type"),
    *("attribution", "standard_error", "normalised", "past_cut", "label", "method", "delta"),
    *("source", "hypothesis"),
)


def edits_csv(results: dict[str, Any]) -> str:
    """A row for each edit under each metric."""
    return csv_text(_COLUMNS, ([row[column] for column in _COLUMNS] for row in _rows(results)))


def _rows(results: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for sentence in results["sentences"]:
        for metric, result in sentence["metrics"].items():
            for place, edit in enumerate(sentence["edits"]):
                read = not is_unread(result, place)
                yield {
                    **sentence,
                    **result,
                    **edit,
                    "hypothesis": sentence["correction"],
                    "metric": metric,
                    "edit": place,
                    "attribution": result["attributions"][place] if read else None,
                    "standard_error": result["standard_errors"][place] if read else None,
                    "normalised": result["normalised"][place] if read else None,
                    "past_cut": result["past_cut"][place],
                    "label": sentence["labels"] and sentence["labels"][place],
                }
