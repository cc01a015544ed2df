"""Each token's part of a score, gathered into the words of the text as the user wrote it."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from torch import Tensor

from iaeval_captum.models.tasks import IGNORED, Example, Task


def token_parts(task: Task, example: Example, by_position: Tensor) -> tuple[list[int], list[float]]:
    """An example's tokens, and their parts. A position that writes a token counts for that one."""
    ids, parts = list(example["input_ids"]), np.array(by_position.tolist())
    if task.data == "translation":
        ids += example["labels"]
    elif task.data == "completion":
        written = np.not_equal(example["labels"][1:], IGNORED)
        parts = np.bincount(np.arange(len(ids)) + np.append(written, 0), parts, len(ids))
    return ids, parts.tolist()


def _word_spans(text: str, encoded: Any) -> list[list[int]]:
    """For each token, where its word starts and stops. Some tokenizers do not split at spaces."""
    spans, span, before = [], [0, 0], -1
    for word, (start, stop) in zip(encoded.word_ids(), encoded["offset_mapping"], strict=True):
        is_apart = any(map(str.isspace, text[span[1] - 1 : start + 1]))
        if word != before or (is_apart and text[slice(*span)].strip()):
            span = [start, stop]
        span[1], before = stop, word
        spans.append(span)
    return spans


def word_scores(
    tokenizer: Any, texts: Sequence[str], ids: Sequence[int], parts: Sequence[float]
) -> list[dict[str, Any]]:
    """The words of `texts` that the model read, given the `parts` of the tokens `ids` it read.

    A task may join the texts, cut them or put them in a template. So they are tokenised alone, and
    their tokens are looked up among `ids`. Tokens that the task added belong to no word.
    """
    own, words = [], []
    for number, text in enumerate(texts):
        encoded = tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        own += encoded["input_ids"]
        words += [(number, *span) for span in _word_spans(text, encoded)]
    scores: dict[tuple[int, ...], float] = defaultdict(float)
    for mine, theirs, size in SequenceMatcher(None, own, ids, autojunk=False).get_matching_blocks():
        for step in range(size):
            scores[words[mine + step]] += parts[theirs + step]
    found = []
    for (number, start, stop), score in scores.items():
        if word := texts[number][start:stop].strip():
            start = texts[number].index(word, start)
            found.append({"word": word, "text": number, "start": start, "score": score})
    return found


def strongest(words: Sequence[dict[str, Any]], sign: float, most: int = 3) -> list[str]:
    """The different words whose scores go furthest in the direction of `sign`."""
    ranked = sorted((w for w in words if w["score"] * sign > 0), key=lambda w: -abs(w["score"]))
    return list(dict.fromkeys(word["word"] for word in ranked))[:most]
