"""The kinds of column that modules take. Each check also accepts its own result."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from datasets import List, Value

from iaeval_captum.errors import InputError, as_list
from iaeval_captum.measures.arrays import class_numbers, distributions, numbers, plain
from iaeval_captum.text.examples import Text, as_texts


class Column(NamedTuple):
    """`check(values, name)` gives one item an example, and `feature` is an item's type."""

    feature: Any
    check: Callable[[Any, str], Any]


def _rows(values: Any, name: str) -> list[Any]:
    if not (rows := as_list(values, name)):
        raise InputError(f"{name} is empty.")
    return rows


def examples(values: Any, name: str) -> list[Text]:
    """Texts or pairs of texts, stripped as they are when read from a file."""
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in _rows(values, name)]
    texts = [tuple(part.strip() for part in text) for text in as_texts(rows, name)]
    for row, text in enumerate(texts):
        if not all(text):
            raise InputError(f"{name}[{row}] has an empty text.")
    return texts


def _sentences(values: Any, name: str) -> list[str]:
    rows = _rows(values, name)
    for row, text in enumerate(rows):
        if not isinstance(text, str):
            raise InputError(f"{name}[{row}] must be a string, not {text!r}.")
    return rows


def _evidence(values: Any, name: str) -> list[list[Text]]:
    return [examples(own, f"{name}[{row}]") for row, own in enumerate(_rows(values, name))]


def _corrections(values: Any, name: str) -> list[list[str]]:
    return [
        [own] if isinstance(own, str) else _sentences(own, f"{name}[{row}]")
        for row, own in enumerate(_rows(values, name))
    ]


def _predicted(values: Any, name: str) -> np.ndarray:
    if np.iterable(values) and any(map(np.iterable, islice(values, 1))):
        return distributions(values, name).argmax(1)
    return class_numbers(values, name, ("examples",))


def _outputs(values: Any, name: str) -> np.ndarray:
    """With an axis for seeds, whether or not there were several."""
    rows, axes = plain(values), ("test examples", "seeds", "subsets")
    try:
        has_seeds = np.ndim(rows) == len(axes)
    except ValueError:  # ragged, which `numbers` reports
        has_seeds = False
    return numbers(rows, name, axes) if has_seeds else numbers(rows, name, axes[::2])[:, None]


_FLOATS, _STRINGS = List(Value("float64")), List(Value("string"))

PROBABILITIES = Column(_FLOATS, distributions)
SCORES = Column(_FLOATS, partial(numbers, shape=("test examples", "training examples")))
OUTPUTS = Column(List(_FLOATS), _outputs)
LABEL = Column(Value("int64"), partial(class_numbers, shape=("examples",)))
LABEL_OR_PROBABILITIES = Column(Value("int64"), _predicted)
SUBSET_LABELS = Column(List(Value("int64")), partial(class_numbers, shape=("examples", "subsets")))
TEXT = Column(_STRINGS, examples)
EVIDENCE = Column(List(_STRINGS), _evidence)
SENTENCE = Column(Value("string"), _sentences)
CORRECTIONS = Column(_STRINGS, _corrections)
