"""Align two lists of tokens, so that like words replace each other."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import Levenshtein

from iaeval_captum.gec.edits import Change
from iaeval_captum.gec.tokens import is_punctuation

# An unchanged run is settled, except for this many tokens at each end.
_MARGIN = 2
# Beyond this many token pairs between anchors, the plain alignment stands.
_MAX_CELLS = 40_000


def align(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    """The insertions, deletions and replacements, in order, that turn `old` into `new`."""
    if old == new:
        return []
    ids = {token: number for number, token in enumerate({*old, *new})}
    plain = Levenshtein.opcodes([ids[token] for token in old], [ids[token] for token in new])
    anchors = [
        (start + _MARGIN, end - _MARGIN, new_start + _MARGIN, new_end - _MARGIN)
        for operation, start, end, new_start, new_end in plain
        if operation == "equal" and end - start > 2 * _MARGIN
    ]
    steps: list[Change] = []
    i = k = 0
    for start, end, new_start, new_end in (*anchors, (len(old), len(old), len(new), len(new))):
        if (start - i) * (new_start - k) <= _MAX_CELLS:
            steps += reversed(list(_weighted(old, new, Change(i, start, k, new_start))))
        else:
            inside = (op for op in plain if i <= op[1] <= start and k <= op[3] <= new_start)
            steps += (Change(*op[1:]) for op in inside if op[0] != "equal")
        i, k = end, new_end
    return steps


@lru_cache(4096)
def _replacement_cost(old: str, new: str) -> float:
    """From 0 for the same word to 2, which is also the cost of deleting and inserting."""
    if old == new:
        return 0.0
    if is_punctuation(old) != is_punctuation(new):
        return 2.0
    return 0.01 + 1.9 * (1 - Levenshtein.ratio(old.lower(), new.lower()))


def _weighted(old: Sequence[str], new: Sequence[str], block: Change) -> Iterator[Change]:
    """The cheapest steps through a block, last first."""
    left, right = old[block.start : block.end], new[block.new_start : block.new_end]
    costs = [[float(k) for k in range(len(right) + 1)]]
    for token in left:
        above = costs[-1]
        row = [above[0] + 1]
        for k, other in enumerate(right):
            row.append(
                min(above[k] + _replacement_cost(token, other), above[k + 1] + 1, row[k] + 1)
            )
        costs.append(row)
    i, k = len(left), len(right)
    while i or k:
        end, new_end = block.start + i, block.new_start + k
        cost = costs[i][k]
        if i and k and cost == costs[i - 1][k - 1] + _replacement_cost(left[i - 1], right[k - 1]):
            i, k = i - 1, k - 1
            if left[i] == right[k]:
                continue
        elif k and cost == costs[i][k - 1] + 1:
            k -= 1
        else:
            i -= 1
        yield Change(block.start + i, end, block.new_start + k, new_end)
