"""A fine-tuned model, with its task, its tokenizer and the examples that it was trained on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.errors import InputError, trying
from iaeval_captum.models.identity import identity
from iaeval_captum.models.inference import batch_budget, device_of, evaluating, logits, widen
from iaeval_captum.models.loading import longest_input, name_of
from iaeval_captum.models.tasks import IGNORED, Example, Record, Task, task_of
from iaeval_captum.models.tasks.sequences import (
    Classification,
    MultiLabel,
    Regression,
    Reranking,
    text_of,
)
from iaeval_captum.models.tokens import Tokens, tokenize
from iaeval_captum.runtime.cache import Cache, CacheLike
from iaeval_captum.runtime.progress import Advance, ignore
from iaeval_captum.text.examples import Text, column_names

if TYPE_CHECKING:
    from datasets import Dataset

#: What messages call the record at an index, such as "train.tsv, line 3".
Where = Callable[[int], str]

_CHUNK = 4096
_MOST_LOGITS = 2**25
_TOKEN_KEYS = ("input_ids", "token_type_ids")


def text_records(texts: Sequence[Text], labels: Any = None) -> list[Record]:
    """Records of single texts or of pairs, with their labels if there are any."""
    records: list[Any] = [dict(zip(column_names(text), text, strict=True)) for text in texts]
    if labels is not None:
        for record, label in zip(records, np.asarray(labels).tolist(), strict=True):
            record["label"] = label
    return records


def class_names(model: Any) -> list[str]:
    return [str(name) for _, name in sorted(model.config.id2label.items())]


def reads_texts(task: Task) -> bool:
    """Whether an example is just a tokenised text or pair, which the packed pass can take."""
    return type(task) in (Classification, MultiLabel, Regression, Reranking)


def by_index(index: int) -> str:
    return f"Example {index}"


@contextmanager
def _naming(place: str, task: Task) -> Iterator[None]:
    """Say which record an error in the block is about."""
    try:
        with trying(f"read it for the task {task.name}"):
            try:
                yield
            except KeyError as error:
                raise InputError(f"The task {task.name} needs the column {error}.") from error
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def encoded(
    task: Task, tokenizer: Any, records: Sequence[Record], limit: int, where: Where = by_index
) -> Iterator[list[Example]]:
    """The records as a model reads them, some thousands at a time. Encoded ones pass through."""
    for start in range(0, len(records), _CHUNK):
        part = records[start : start + _CHUNK]
        if "input_ids" in part[0] and "labels" in part[0]:
            yield [dict(example) for example in part]
            continue
        try:
            examples = task.encode_all(tokenizer, part, limit)
        except Exception:
            for index, record in enumerate(part, start):
                with _naming(where(index), task):
                    task.encode(tokenizer, record, limit)
            raise
        yield examples


class TrainedModel:
    """A model and all that is needed to explain it. `retraining.assembly` makes and checks one.

    Args:
        train: The records that it was trained on.
        task: By default the one that suits the model's class.
        classes: The data's name for each class or tag, for a model that does not name them.
        recipe: The keywords with which `Retrainer` trains it again, if they are known.
        cache: Where influence methods keep what they compute from the training set.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        max_length: int,
        train: Sequence[Record],
        *,
        task: Any = None,
        classes: Sequence[str] = (),
        recipe: dict[str, Any] | None = None,
        cache: CacheLike = None,
    ) -> None:
        self.model, self.tokenizer, self.train, self.recipe = model, tokenizer, train, recipe
        self.task = task_of(model, task)
        self.name = name_of(model)
        self.max_length = min(max_length, longest_input(model))
        self.cache = Cache.of(cache)
        self._classes = classes

    @property
    def identity(self) -> str | None:
        """A hash of the model as it is now, adapters included. `None` if it runs its own code."""
        return identity(self.model)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([record["label"] for record in self.train])

    @cached_property
    def train_dataset(self) -> "Dataset":
        return self.dataset(self.train)

    def strata(self) -> np.ndarray:
        """Each training example's class. Where examples have none, they all have 0."""
        return np.array([self.task.stratum(example) or 0 for example in self.encode(self.train)])

    def encode(self, records: Sequence[Record]) -> list[Example]:
        parts = encoded(self.task, self.tokenizer, records, self.max_length)
        return [example for part in parts for example in part]

    def dataset(self, records: Sequence[Record]) -> "Dataset":
        """What influence methods take. For test records, pass what `predicted` makes of them."""
        import pyarrow as pa
        from datasets import Dataset

        tables = [
            pa.Table.from_pylist(list(map(_with_mask, part)))
            for part in encoded(self.task, self.tokenizer, records, self.max_length)
        ]
        return Dataset(pa.concat_tables(tables, promote_options="permissive"))

    def tokens(self, records: Sequence[Record]) -> Tokens:
        """Of records that are a text or a pair, encoded or not."""
        if "input_ids" in records[0]:
            ids, types = ([r[key] for r in records if key in r] for key in _TOKEN_KEYS)
            return Tokens.from_rows(ids, types or None)
        return tokenize(self.tokenizer, list(map(text_of, records)), self.max_length)

    def logits(self, records: Sequence[Record]) -> Tensor:
        """(records, outputs), for a task with one prediction for each record."""
        if reads_texts(self.task):
            return logits(self.model, self.tokens(records)).cpu()
        return torch.stack(self.map(self.encode(records), lambda found, _: found))

    def word_indices(self, record: Record) -> list[int]:
        """For each token of a tagger's record, the word whose tag it bears, or `IGNORED`."""
        numbered = {**record, "tags": range(len(record["tokens"]))}
        return self.task.encode(self.tokenizer, numbered, self.max_length)["labels"]

    def word_logits(self, examples: Sequence[Example], advance: Advance = ignore) -> np.ndarray:
        """A tagger's logits for each word that has a label, example after example."""
        found = self.map(examples, lambda found, _: found, advance)
        places = (np.flatnonzero(np.not_equal(each["labels"], IGNORED)) for each in examples)
        return np.concatenate([own.numpy()[at] for own, at in zip(found, places, strict=True)])

    def probabilities(self, records: Sequence[Record]) -> np.ndarray:
        """Of each class or each label. A regression model's outputs stay as they are."""
        found = self.logits(records)
        if self.task.data != "number":
            found = found.sigmoid() if self.task.data == "labels" else found.softmax(-1)
        return found.numpy()

    def predicted(self, records: Sequence[Record], where: Where = by_index) -> list[Example]:
        """Test records, encoded with the `labels` to explain: their `target`, or the prediction."""
        task, model, examples = self.task, self.model, []
        together = reads_texts(task) and (self.encode(records), self.logits(records))
        with evaluating(model), self._named():
            for index, record in enumerate(records):
                with _naming(where(index), task):
                    if together:
                        labels = task.choose(together[1][index], record.get("target"), model.config)
                        example = together[0][index] | {"labels": labels}
                    else:
                        example = task.explained(model, self.tokenizer, record, self.max_length)
                examples.append(example)
        return examples

    def describe(self, example: Example) -> str:
        """What the labels of an encoded example stand for, for people to read."""
        with self._named():
            return self.task.describe(example, self.tokenizer, self.model.config)

    @contextmanager
    def _named(self) -> Iterator[None]:
        """Lend the data's names to a model that has none. Entities are found by tags' names."""
        config = self.model.config
        own = config.id2label
        if self._classes and class_names(self.model) == [f"LABEL_{n}" for n in range(len(own))]:
            config.id2label = dict(enumerate(self._classes))
        try:
            yield
        finally:
            config.id2label = own

    def outputs(self, records: Sequence[Record]) -> np.ndarray:
        """Each record's explained number. For test records, pass what `predicted` makes of them."""
        examples = self.encode(records)
        if not reads_texts(self.task):
            return torch.stack(self.map(examples, self.task.outputs)).numpy()
        labels = torch.tensor([example["labels"] for example in examples])
        return self.task.outputs(self.logits(examples), labels).numpy()

    def map(
        self,
        examples: Sequence[Example],
        read: Callable[[Tensor, Any], Tensor],
        advance: Advance = ignore,
    ) -> list[Tensor]:
        """For each example, its row of what `read` makes of a batch's logits and labels."""
        device, config = device_of(self.model), self.model.config
        budget = batch_budget(device)
        if self.task.target_key == "completion":
            budget = min(budget, _MOST_LOGITS // config.get_text_config().vocab_size)
        elif getattr(config, "pad_token_id", None) is None:
            budget = 1  # decoders with no pad token refuse batches
        sizes = np.array(list(map(example_size, examples)))
        order = np.argsort(-sizes, kind="stable").tolist()
        results: dict[int, Any] = {}
        with evaluating(self.model):
            while len(results) < len(order):
                start = len(results)
                rows = order[start : start + max(1, budget // sizes[order[start]])]
                pad = getattr(config, "pad_token_id", None)
                batch = self.task.collate([examples[row] for row in rows], pad)
                batch = {key: value.to(device) for key, value in batch.items()}
                found = read(widen(self.task.logits(self.model, batch)), batch.get("labels"))
                results.update(zip(rows, found.cpu(), strict=True))
                advance(len(rows))
        return [results[row] for row in range(len(order))]


def example_size(example: Mapping[str, Any]) -> int:
    """The tokens of an example's input, or of its target where that is longer."""
    return max(_count(example["input_ids"]), _count(example.get("labels")))


def _count(values: Any) -> int:
    if not isinstance(values, list) or not values:
        return int(np.size(values))
    return sum(map(_count, values)) if isinstance(values[0], list) else len(values)


def _with_mask(example: Example) -> Example:
    ids = example["input_ids"]
    is_flat = isinstance(ids[0] if len(ids) else 0, int)
    return {"attention_mask": [1] * len(ids)} | example if is_flat else example
