"""A Retrainer's data: the task that it is for, its checks, and its encoded form."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import torch

from iaeval_captum.errors import InputError, as_list, trying
from iaeval_captum.models.inference import evaluating
from iaeval_captum.models.readable import check_tokens
from iaeval_captum.models.tasks import IGNORED, Example, Record, Task, find_task, task_of
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.text.examples import as_texts, column_names

Indices = Sequence[int] | np.ndarray | torch.Tensor
#: An `Example` whose lists of whole numbers are int32 arrays, which take a tenth of the memory.
Encoded = dict[str, Any]

#: The kinds of record that have one label for a whole text, and those that have a text to write.
PER_TEXT, GENERATED = ("class", "labels", "number"), ("completion", "translation")
_TOKEN_KEYS = ("input_ids", "token_type_ids")


def whole_numbers(values: Any, name: str, limit: int | None, empty: bool = False) -> np.ndarray:
    """`values` as an array, if they are whole numbers from 0 and below `limit`."""
    array = np.empty(())
    with suppress(ValueError):  # ragged lists are refused below
        array = np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)
    if array.ndim != 1 or not (array.dtype.kind in "iu" if array.size else empty):
        raise InputError(
            f"{name} must be a list of whole numbers{', and not empty' * (not empty)}."
        )
    outside = np.flatnonzero((array < 0) | (array >= (limit or np.inf)))
    if outside.size:
        bounds = "0 or more" if limit is None else f"from 0 to {limit - 1}"
        raise InputError(f"{name}[{outside[0]}] is {array[outside[0]]}; it must be {bounds}.")
    return array.astype(np.int64)


def as_records(values: Any, name: str) -> list[Record]:
    records = as_list(values, name)
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(
                f"{name}[{row}] must be a dict, such as {{'text': ..., 'label': ...}}, not a "
                f"{type(record).__name__}."
            )
    if not records:
        raise InputError(f"{name} is empty.")
    return records


def labelled_texts(texts: Any, labels: Sequence[Any] | None, name: str) -> list[Record]:
    """The records of texts or pairs. With no `labels`, each gets class 0."""
    rows = as_texts(texts, name)
    if labels is not None and len(labels) != len(rows):
        raise InputError(f"There are {len(rows)} texts but {len(labels)} labels.")
    return [
        dict(zip(column_names(text), text, strict=True), label=0 if labels is None else labels[row])
        for row, text in enumerate(rows)
    ]


def task_for(base: Any, records: Sequence[Record]) -> Task:
    """The task of `base`, a model or a configuration, if `records` suit it; else theirs."""
    own, first = find_task(base), records[0]
    if own is not None and not is_built_in(own):
        return own
    if "tokens" in first:
        names = ["token-classification"]
    elif first.get("label") is None:
        config = getattr(base, "config", base)
        names = ["seq2seq" if getattr(config, "is_encoder_decoder", False) else "causal-lm"]
    else:
        with trying("read the labels", "Each record needs a label of the same kind."):
            labels = np.array([record.get("label") for record in records])
        if labels.ndim == 1:
            names = ["classification"] * (labels.dtype.kind != "f") + ["regression"]
        else:
            names = ["multi-label"] * bool(np.isin(labels, (0, 1)).all()) + ["regression"]
    return own if own is not None and own.name in names else task_of(None, names[0])


def is_built_in(task: Task) -> bool:
    """The quick paths rely on what these tasks compute, which a subclass may change."""
    return type(task).__module__.startswith("iaeval_captum.")


def count_outputs(task: Task, records: Sequence[Record], given: int | None) -> int | None:
    """The size of the head that `records` need, after checking their labels against `given`."""
    if task.data not in (*PER_TEXT, "tags"):
        return given
    key = task.target_key
    for row, record in enumerate(records):
        if record.get(key) is None:
            raise InputError(f"texts[{row}] has no {key!r}, which {task.name} learns from.")
        if task.data == "tags" and len(record[key]) != len(record.get("tokens", ())):
            raise InputError(f"texts[{row}] must have one of its tags for each of its tokens.")
    if task.data == "class":
        highest = whole_numbers([record[key] for record in records], "labels", given).max()
    elif task.data == "tags":
        tags = (whole_numbers(r[key], f"texts[{n}]['tags']", given) for n, r in enumerate(records))
        highest = max(own.max() for own in tags)
    else:
        return given or int(np.size(records[0][key]))
    return given or max(2, int(highest) + 1)


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def as_example(encoded: Encoded) -> Example:
    return {key: _listed(value) for key, value in encoded.items()}


def _compact(example: Mapping[str, Any]) -> Encoded:
    encoded = as_example(dict(example))
    for key, value in encoded.items():
        if isinstance(value, list) and set(map(type, value)) <= {int}:
            encoded[key] = np.array(value, np.int32)
    if isinstance(mask := encoded.get("attention_mask"), np.ndarray) and mask.all():
        del encoded["attention_mask"]
    return encoded


def length_of(example: Encoded) -> int:
    ids = example["input_ids"]
    return len(ids) if isinstance(ids, np.ndarray) else sum(map(len, ids))


def content_of(example: Encoded) -> tuple[bytes, int, str]:
    """Equal for equal examples only. A subset is sorted by it."""
    rest = dict(example)
    flat = [rest.pop(key) for key in _TOKEN_KEYS if isinstance(rest.get(key), np.ndarray)]
    label = rest.pop("labels") if isinstance(rest["labels"], int) else 0
    others = json.dumps(rest, sort_keys=True, default=_listed) if rest else ""
    return b"".join(ids.tobytes() for ids in flat), label, others


def tokens_of(examples: Sequence[Encoded]) -> Tokens:
    ids, types = (
        np.concatenate([example[key] for example in examples]) if key in examples[0] else None
        for key in _TOKEN_KEYS
    )
    assert ids is not None
    return Tokens(ids, types, np.cumsum([0, *map(length_of, examples)]))


class Encoder:
    """Encodes records for one model, and refuses those that it could not read."""

    def __init__(self, model: Any, tokenizer: Any, task: Task, max_length: int) -> None:
        self._model, self._task = model, task
        self._tokenizer, self._max_length = tokenizer, max_length

    def training(self, records: Sequence[Record], rows: Indices) -> list[Encoded]:
        """The examples in `rows`, which errors name."""
        return self._checked(self._encode(records, rows, "texts"), lambda n: f"texts[{rows[n]}]")

    def tests(self, tests: Sequence[Record], name: str) -> list[Encoded]:
        """From records with their targets, or from examples that are already encoded."""
        raw = [row for row, test in enumerate(tests) if "input_ids" not in test]
        encoded = dict(zip(raw, self._encode(tests, raw, name), strict=True))
        examples = []
        for row, test in enumerate(tests):
            example = encoded[row] if row in encoded else _compact(test)
            if row in encoded and test.get("target") is not None:
                example = _naming(f"{name}[{row}]", self._narrowed, test, example)
            examples.append(example)
        return self._checked(examples, lambda row: f"{name}[{row}]")

    def _encode(self, records: Sequence[Record], rows: Indices, name: str) -> list[Encoded]:
        def encode(some: Indices) -> list[Encoded]:
            own = [records[row] for row in some]
            return list(
                map(_compact, self._task.encode_all(self._tokenizer, own, self._max_length))
            )

        examples = []
        for start in range(0, len(rows), 4096):
            some = rows[start : start + 4096]
            try:
                examples += encode(some)
            except Exception:  # one at a time, to name the record
                examples += [_naming(f"{name}[{row}]", encode, [row])[0] for row in some]
        return examples

    def _narrowed(self, record: Record, whole: Encoded) -> Encoded:
        """Explain only the record's `target`. What the untrained model predicts plays no part."""
        if "labels" not in whole and self._task.data in ("tags", *GENERATED):
            return whole
        with evaluating(self._model):
            part = self._task.explained(self._model, self._tokenizer, record, self._max_length)
        if self._task.data == "tags":
            part["labels"] = np.where(np.equal(part["labels"], IGNORED), IGNORED, whole["labels"])
        return _compact(part)

    def _checked(self, examples: list[Encoded], name: Callable[[int], str]) -> list[Encoded]:
        task = self._task
        for row, example in enumerate(examples):
            if "labels" not in example:
                raise InputError(f"{name(row)} has no {task.target_key!r}.")
            if is_built_in(task) and "attention_mask" in example:
                raise InputError(f"{name(row)} is padded. Encode it with no padding.")
            if not self._fits_head(example["labels"]):
                raise InputError(
                    f"{name(row)} has the {task.target_key} {_listed(example['labels'])}, which "
                    f"does not suit {task.name} with {self._model.config.num_labels} outputs."
                )
        if all(isinstance(example["input_ids"], np.ndarray) for example in examples):
            with trying("join the examples", "Encode them all with one tokenizer."):
                tokens = tokens_of(examples)
            check_tokens(self._model, tokens, name)
        return examples

    def _fits_head(self, labels: Any) -> bool:
        kind = self._task.data
        if kind not in (*PER_TEXT, "tags"):
            return True
        outputs = self._model.config.num_labels
        if kind == "class":
            return isinstance(labels, Integral) and 0 <= int(labels) < outputs
        if kind == "tags":
            return bool(np.all((labels == IGNORED) | ((labels >= 0) & (labels < outputs))))
        return np.size(labels) == outputs


def _naming(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `work` on the record that the user calls `name`."""
    try:
        return work(*arguments)
    except KeyError as error:
        raise InputError(f"{name} has no {error}, which the task needs.") from error
    except Exception as error:
        raise InputError(f"Cannot encode {name}: {error}") from error
