"""Plausibility: does the evidence resemble the test example, in meaning and in syntax?"""

from collections.abc import Hashable, Sequence
from itertools import repeat

import numpy as np
from Levenshtein import distance


def plausibility_by_example(
    embeddings: np.ndarray,
    trees: Sequence[Sequence[Hashable]],
    tests: Sequence[int] | np.ndarray,
    evidence: Sequence[Sequence[int] | np.ndarray] | np.ndarray,
) -> dict[str, np.ndarray]:
    """Each measure for each test example, averaged over its evidence.

    Args:
        embeddings: One unit vector a text.
        trees: One sequence of symbols a text.
        tests: The index of each test example among those texts.
        evidence: The indices of each test example's evidence.
    """
    # With one character a symbol, distances take the fast route for strings.
    letters: dict[Hashable, str] = {}
    spelled = np.array(
        ["".join([letters.setdefault(word, chr(len(letters))) for word in tree]) for tree in trees],
        dtype=object,
    )
    cosines, distances = [], []
    for test, rows in zip(tests, map(np.asarray, evidence), strict=True):
        cosines.append((embeddings[rows] @ embeddings[test]).mean(dtype=np.float64))
        distances.append(sum(map(distance, repeat(spelled[test]), spelled[rows])) / len(rows))
    return {"cosine": np.array(cosines), "levenshtein": np.array(distances)}
