"""Agreement: do the edits that people accept get positive values?"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iaeval_captum.errors import InputError
from iaeval_captum.gec.analyses.table import defined, edit_table
from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.attribution.result import Attribution

FIGURES = ("accuracy", "balanced_accuracy", "auc", "majority_baseline")
_SIZES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
_RESAMPLES = 1000


def agreement(results: Sequence[Attribution], labels: Sequence[Sequence[bool]]) -> dict[str, Any]:
    """Compare the sign of each value with a label that says whether the edit is right.

    A value of zero does not call an edit right. Edits past the cut are left out. `intervals`
    holds 95% intervals from resampling sources, and `by_size` the figures by normalised size.
    """
    _check(results, labels)
    table = edit_table(results)
    right = np.array([label for row in labels for label in row], bool)[table.read]
    shares, sources = table.shares[table.read], table.sources[table.read]
    bins = np.digitize(np.abs(shares), _SIZES[1:-1])
    return {
        **_summary(shares, right),
        "zeros": int(np.sum(shares == 0)),
        "intervals": _intervals(shares, right, sources),
        "by_size": [
            {"from": low, "to": high, **_summary(shares[bins == place], right[bins == place])}
            for place, (low, high) in enumerate(pairwise(_SIZES))
        ],
    }


def _check(results: Sequence[Attribution], labels: Sequence[Sequence[bool]]) -> None:
    if len(results) != len(labels):
        raise InputError(f"There are {len(results)} results but {len(labels)} lists of labels.")
    for row, (result, own) in enumerate(zip(results, labels, strict=True), 1):
        if np.shape(own) != (len(result.edits),) or not set(own) <= {True, False}:
            raise InputError(
                f"Row {row} needs True or False for each of {len(result.edits)} edits, not {own!r}."
            )


def _summary(shares: Floats, right: NDArray[np.bool_]) -> dict[str, Any]:
    figures = _figures(shares, _levels(shares), right, np.ones(len(shares)))
    return {
        "edits": len(right),
        "right": int(right.sum()),
        **dict(zip(FIGURES, map(defined, figures), strict=True)),
    }


def _levels(shares: Floats) -> NDArray[np.intp]:
    return np.unique(shares, return_inverse=True)[1]


def _figures(
    shares: Floats, levels: NDArray[np.intp], right: NDArray[np.bool_], counts: Floats
) -> list[float]:
    """`FIGURES`, with each edit taken `counts` times. NaN where a class is missing."""
    good, bad = counts * right, counts * ~right
    found, rejected = good @ (shares > 0), bad @ (shares <= 0)
    bad_at = np.bincount(levels, bad)
    ordered = good @ (np.cumsum(bad_at) - bad_at / 2)[levels]
    with np.errstate(invalid="ignore"):
        return [
            (found + rejected) / counts.sum(),
            (found / good.sum() + rejected / bad.sum()) / 2,
            ordered / (good.sum() * bad.sum()),
            max(good.sum(), bad.sum()) / counts.sum(),
        ]


def _intervals(
    shares: Floats, right: NDArray[np.bool_], sources: NDArray[np.int64]
) -> dict[str, list[float] | None]:
    distinct, places = np.unique(sources, return_inverse=True)
    if (size := len(distinct)) < 2:
        return dict.fromkeys(FIGURES)
    rng, levels = np.random.default_rng(0), _levels(shares)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES))
    figures = [_figures(shares, levels, right, draw[places].astype(float)) for draw in draws]
    return {
        name: None if np.isnan(column).all() else np.nanquantile(column, [0.025, 0.975]).tolist()
        for name, column in zip(FIGURES, np.transpose(figures), strict=True)
    }
