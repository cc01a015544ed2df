"""Each token's part of a score, gathered into the words of the text as the user wrote it."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any


def word_scores(
    tokenizer: Any, texts: Sequence[str], ids: Sequence[int], parts: Sequence[float]
) -> list[dict[str, Any]]:
    """The words of `texts` that the model read, given the `parts` of the tokens `ids` it read.

    A task may join the texts, cut them or put them in a template. So they are tokenised alone, and
    their tokens are looked up among `ids`. Tokens that the task added belong to no word.
    """
    own, words = [], []
    spans: dict[tuple[int, int], list[int]] = {}
    for number, text in enumerate(texts):
        encoded = tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        own += encoded["input_ids"]
        for word, (start, stop) in zip(encoded.word_ids(), encoded["offset_mapping"], strict=True):
            words.append((number, word))
            spans.setdefault((number, word), [start, stop])[1] = stop
    scores: dict[tuple[int, int], float] = defaultdict(float)
    for mine, theirs, size in SequenceMatcher(None, own, ids, autojunk=False).get_matching_blocks():
        for step in range(size):
            scores[words[mine + step]] += parts[theirs + step]
    found = []
    for (number, word), score in scores.items():
        start, stop = spans[number, word]
        spelling = texts[number][start:stop].lstrip()
        if spelling:
            found.append(
                {"word": spelling, "text": number, "start": stop - len(spelling), "score": score}
            )
    return found


def strongest(words: Sequence[dict[str, Any]], sign: float, most: int = 3) -> list[str]:
    """The different words whose scores go furthest in the direction of `sign`."""
    ranked = sorted((w for w in words if w["score"] * sign > 0), key=lambda w: -abs(w["score"]))
    return list(dict.fromkeys(word["word"] for word in ranked))[:most]
