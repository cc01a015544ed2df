"""Bias: which types of edit does a metric favour?"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iaeval_captum.errors import InputError
from iaeval_captum.gec.analyses.table import edit_table
from iaeval_captum.gec.attribution.coalitions import Z95, Floats, widened
from iaeval_captum.gec.attribution.result import Attribution

LEVELS = ("category", "type")


def category(kind: str) -> str:
    """An error type without its operation: `VERB:SVA` for `R:VERB:SVA`."""
    return re.sub("^[MRU]:", "", kind)


def bias(results: Sequence[Attribution], by: str = "type") -> dict[str, dict[str, Any]]:
    """Figures for each `type` (`R:VERB:SVA`) or `category` (`VERB:SVA`), the most common first.

    `mean` is the mean normalised value, with its 95% `interval`. `positive_share` is the part of
    the values' total size that is positive. Edits past the cut are left out.
    """
    if by not in LEVELS:
        raise InputError(f"Bias is by {' or '.join(LEVELS)}, not by {by!r}.")
    table = edit_table(results)
    types = [edit.type for result in results for edit in result.edits]
    if by == "category":
        types = list(map(category, types))
    names = np.array(types, object)[table.read]
    shares, sources = table.shares[table.read], table.sources[table.read]
    distinct, codes, counts = np.unique(names, return_inverse=True, return_counts=True)
    return {
        distinct[code]: _figures(shares[codes == code], sources[codes == code])
        for code in np.argsort(-counts, kind="stable")
    }


def _figures(shares: Floats, sources: NDArray[np.int64]) -> dict[str, Any]:
    size = np.abs(shares).sum()
    return {
        "edits": len(shares),
        "mean": float(shares.mean()),
        "interval": _interval(shares, sources),
        "positive_share": float(shares.clip(min=0).sum() / size) if size else None,
    }


def _interval(shares: Floats, sources: NDArray[np.int64]) -> list[float] | None:
    """Student's interval, from a jackknife that leaves out one source at a time."""
    places = np.unique(sources, return_inverse=True)[1]
    totals, counts = np.bincount(places, shares), np.bincount(places)
    if (freedom := len(counts) - 1) < 1:
        return None
    without = (shares.sum() - totals) / (len(shares) - counts)
    margin = Z95 * widened(freedom * without.var(), freedom)
    return np.clip([shares.mean() - margin, shares.mean() + margin], -1, 1).tolist()
