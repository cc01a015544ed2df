"""The evidence for and against predictions, as one call."""

from typing import Any

import numpy as np
import torch

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.explain.queries import read_queries
from iaeval_captum.explain.subject import Subject
from iaeval_captum.measures.ranking import top_k
from iaeval_captum.study.scoring import Registered

FORMAT, VERSION = "iaeval-explain", 1


def _side(subject: Subject, scores: np.ndarray, k: int, supports: bool) -> list[dict[str, Any]]:
    """The strongest examples whose score has this side's sign."""
    indices, values = top_k(torch.tensor(scores[None], dtype=torch.float64), k, supports)
    return [
        subject.example(index, subject.classes) | {"score": score}
        for index, score in zip(indices[0].tolist(), values[0].tolist(), strict=True)
        if (score > 0 if supports else score < 0)
    ]


def explain_predictions(
    texts: Any = None,
    *,
    test: Any = None,
    train: Any = None,
    method: str = "gs",
    k: int = 5,
    show_progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Predict each text's class, and find the training examples for and against it.

    Args:
        texts: A text, or a list of texts or of pairs.
        test: Instead of `texts`: a file or a `datasets.Dataset`, labelled or not.
        train: A file, a `datasets.Dataset` or `(texts, labels)`. By default the sample corpus.
        method: A registered influence method, as `NAME` or `NAME:KEY=VALUE`.
        k: The most examples on each side.
        options: `model`, `base` and the other arguments of `Subject`.
    """
    if (texts is None) == (test is None):
        raise InputError("Give either the texts to explain, or a file of them as --test.")
    check_count("k", k)
    scorer = Registered(method, name=method)
    subject = Subject(train, **options)
    queries = read_queries(texts, test, subject)
    full = subject.full_model(show_progress)
    subject.notes += queries.notes
    if cut := int((full.tokens(queries.texts).lengths >= full.max_length).sum()):
        subject.notes.append(
            f"{cut:,} of the texts reach the limit of {full.max_length} tokens, past which the "
            "model reads nothing."
        )
    probabilities = full.probabilities(queries.texts)
    rows = scorer.explain(full, queries.texts, probabilities.argmax(1), show_progress)
    predictions = [
        {
            "text": list(text),
            "label": None if label is None else subject.classes[label],
            "predicted": subject.classes[chances.argmax()],
            "probabilities": dict(zip(subject.classes, chances.tolist(), strict=True)),
            "for": _side(subject, scores, k, supports=True),
            "against": _side(subject, scores, k, supports=False),
        }
        for text, label, chances, scores in zip(
            queries.texts, queries.labels, probabilities, rows, strict=True
        )
    ]
    header = {"format": FORMAT, "version": VERSION, "method": method}
    return header | subject.describe(full) | {"predictions": predictions}
