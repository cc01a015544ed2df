"""Tasks with one prediction for a text or a pair: a class, several labels, or a number."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.models.tasks.base import IGNORED, Example, Record, Task, label_number
from iaeval_captum.models.tokens import tokenize
from iaeval_captum.text.examples import Text


def text_of(record: Record) -> Text:
    pair = record.get("text_pair")
    return (record["text"],) if pair is None else (record["text"], pair)


def _binary_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """In this form, a confident prediction's gradient does not round to zero."""
    return -labels * F.logsigmoid(logits) - (1 - labels) * F.logsigmoid(-logits)


class _Sequence(Task):
    architecture = "ForSequenceClassification"
    #: The configuration's name for it.
    problem_type = ""

    def suits(self, architecture: str, config: Any) -> bool:
        if not super().suits(architecture, config):
            return False
        stated = getattr(config, "problem_type", None) or Classification.problem_type
        if stated == Classification.problem_type and config.num_labels == 1:
            stated = Regression.problem_type  # one logit cannot choose among classes
        return stated == self.problem_type

    def encode(self, tokenizer: Any, record: Record, max_length: int) -> Example:
        return self.encode_all(tokenizer, [record], max_length)[0]

    def encode_all(
        self, tokenizer: Any, records: Sequence[Record], max_length: int
    ) -> list[Example]:
        tokens = tokenize(tokenizer, list(map(text_of, records)), max_length)
        columns = {"input_ids": tokens.ids, "token_type_ids": tokens.types}
        examples = []
        for record, start, stop in zip(records, tokens.offsets, tokens.offsets[1:], strict=False):
            example = {k: ids[start:stop].tolist() for k, ids in columns.items() if ids is not None}
            if record.get("label") is not None:
                example["labels"] = self._labels(record["label"])
            examples.append(example)
        return examples

    def _labels(self, label: Any) -> Any:
        return torch.as_tensor(label, dtype=torch.float64).reshape(-1).tolist()


class Classification(_Sequence):
    """Explains the log-odds of the predicted class."""

    name, data, problem_type = "classification", "class", "single_label_classification"

    def _labels(self, label: Any) -> Any:
        return int(label)

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        return str(config.id2label[example["labels"]])


class MultiLabel(_Sequence):
    """Explains the log-odds of one label, by default the surest."""

    name, data, problem_type = "multi-label", "labels", "multi_label_classification"

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        labels = labels.reshape(logits.shape).to(logits.dtype)
        return (_binary_losses(logits, labels) * (labels != IGNORED)).mean(1)

    def outputs(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The summed log-odds that each label is as `labels` has it."""
        labels = labels.reshape(logits.shape).to(logits.dtype)
        return (logits * (2 * labels - 1) * (labels != IGNORED)).sum(1)

    def choose(self, logits: Tensor, target: Any, config: Any) -> Any:
        chosen = super().choose(logits, target, config)
        return [1.0 if label == chosen else float(IGNORED) for label in range(len(logits))]

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        return ", ".join(config.id2label[n] for n, on in enumerate(example["labels"]) if on > 0)


class Regression(_Sequence):
    """Explains the output. Of several, by default the first."""

    name, data, problem_type, explains = "regression", "number", "regression", "output"

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        labels = labels.reshape(logits.shape).to(logits.dtype)
        return torch.where(labels.isnan(), 0, logits - labels.nan_to_num()).square().mean(1)

    def outputs(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Any number can be a label, so NaN marks the outputs that are not explained."""
        return (logits * ~labels.reshape(logits.shape).isnan()).sum(1)

    def choose(self, logits: Tensor, target: Any, config: Any) -> Any:
        chosen = 0 if target is None else label_number(target, config, len(logits))
        return [value if n == chosen else torch.nan for n, value in enumerate(logits.tolist())]

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        return ", ".join(f"{value:.4g}" for value in example["labels"] if value == value)


class Reranking(Regression):
    """One logit that binary cross-entropy fitted to labels from 0 to 1, as a cross-encoder's is.

    A model's configuration does not tell it from a regression, but its outputs do.
    """

    name, explains = "reranking", "log-odds"

    def suits(self, architecture: str, config: Any) -> bool:
        return False

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        labels = labels.reshape(logits.shape).to(logits.dtype)
        return _binary_losses(logits, labels).mean(1)
