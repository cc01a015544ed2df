"""What the package needs to know about a kind of model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.plugins import code_identity

#: An example as people write it, such as `{"text": "A fine film.", "label": 1}`.
Record = Mapping[str, Any]
#: An example as a model reads it: a tokenizer's columns, unpadded, and `labels`.
Example = dict[str, Any]
#: A label that has no loss and is not explained, as in transformers.
IGNORED = -100


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """`log(p / (1 - p))` of each label. It comes from the logits, so it never saturates."""
    chosen = labels[..., None]
    others = logits.scatter(-1, chosen, -torch.inf)
    return logits.gather(-1, chosen)[..., 0] - others.logsumexp(-1)


def _padded(rows: Sequence[Any], fill: int) -> np.ndarray:
    """Numbers, or lists of them to any depth, as one array that is filled up on the right."""
    parts = [
        _padded(row, fill) if isinstance(row, list) and row and np.ndim(row[0]) else np.asarray(row)
        for row in rows
    ]
    is_real = any(part.dtype.kind == "f" and part.size for part in parts)
    shape = [max(sizes) for sizes in zip(*(part.shape for part in parts), strict=True)]
    table = np.full((len(parts), *shape), fill, np.float32 if is_real else np.int64)
    for place, part in enumerate(parts):
        table[place, ...][tuple(map(slice, part.shape))] = part
    return table


class Task:
    """How to encode an example, its loss, and the number that is explained.

    The defaults suit any model that gives one logit for each possible answer. A new kind of model
    then needs only `architecture` and `encode`.

    A test example's `labels` say what is explained: a class, or the tokens that are not `IGNORED`.
    """

    #: How the names of its models' classes end, as in transformers' `AutoModel...` classes.
    architecture = ""
    #: The kind of record that the readers make. `"record"` is a row as it is in the file.
    data = "record"
    #: What `outputs` is, in words.
    explains = "log-odds"
    #: The entry of a record that the model learns to predict.
    target_key = "label"
    #: What messages call it. By default the name of the class.
    name = "Task"

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def identity(self) -> str:
        """A hash of the task's code and settings, for cache keys."""
        return code_identity(self)

    def suits(self, architecture: str, config: Any) -> bool:
        """Whether this is the task of a model of this class name and configuration."""
        return bool(self.architecture) and architecture.endswith(self.architecture)

    def auto_class(self) -> Any:
        """The transformers class that puts this task's head on a pretrained model."""
        import transformers

        return getattr(transformers, f"AutoModel{self.architecture}")

    def encode(self, tokenizer: Any, record: Record, max_length: int) -> Example:
        """The model's inputs, cut to `max_length` tokens, with `labels` if the record has any."""
        raise NotImplementedError(f"{self.name} must define encode.")

    def encode_all(
        self, tokenizer: Any, records: Sequence[Record], max_length: int
    ) -> list[Example]:
        """`encode` for many records. A task may do them together, which is quicker."""
        return [dict(self.encode(tokenizer, record, max_length)) for record in records]

    def collate(self, examples: Sequence[Example], pad_id: int | None) -> dict[str, Tensor]:
        """One batch, padded on the right, with an attention mask."""
        fills = {"input_ids": pad_id or 0, "labels": IGNORED}
        batch = {k: _padded([row[k] for row in examples], fills.get(k, 0)) for k in examples[0]}
        if "attention_mask" not in batch:
            is_token = _padded([row["input_ids"] for row in examples], -1) != -1
            batch["attention_mask"] = is_token.astype(np.int64)
        return {key: torch.from_numpy(values) for key, values in batch.items()}

    def logits(self, model: Any, batch: Mapping[str, Tensor]) -> Tensor:
        """What the model makes of a batch that is on its device."""
        inputs = {key: value for key, value in batch.items() if key != "labels"}
        return model(**inputs, return_dict=True).logits

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each example's loss: what the stock model returns for that example alone."""
        return F.cross_entropy(logits, labels, reduction="none")

    def weights(self, labels: Tensor) -> Tensor:
        """Each example's weight in the stock model's loss of a batch, which is a weighted mean."""
        return torch.ones(len(labels), device=labels.device)

    def outputs(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Each example's explained number."""
        return log_odds(logits, labels)

    def explained(self, model: Any, tokenizer: Any, record: Record, max_length: int) -> Example:
        """A test record, encoded with the `labels` to explain: its `target`, or the prediction.

        The caller switches off dropout and gradients.
        """
        example = dict(self.encode(tokenizer, record, max_length))
        example.pop("labels", None)
        logits = self.logits_of(model, example)
        return example | {"labels": self.choose(logits, record.get("target"), model.config)}

    def logits_of(self, model: Any, example: Example) -> Tensor:
        """The logits of one example, without the axis of the batch."""
        device = next(model.parameters()).device
        batch = self.collate([example], None)
        return self.logits(model, {key: value.to(device) for key, value in batch.items()})[0]

    def choose(self, logits: Tensor, target: Any, config: Any) -> Any:
        """The `labels` to explain, from one example's logits."""
        if target is None:
            return int(logits.argmax())
        return label_number(target, config, len(logits))

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        """What an example's `labels` stand for, for people to read."""
        return str(example["labels"])

    def stratum(self, example: Example) -> int | None:
        """An example's class, where examples have one. Random subsets keep the class counts."""
        labels = example["labels"]
        return int(labels) if isinstance(labels, int | np.integer) else None


def label_number(target: Any, config: Any, count: int) -> int:
    """The number of a label that the user gave by name or by number."""
    names = {str(name): int(number) for number, name in config.id2label.items()}
    known = {str(number): number for number in range(count)} | names
    if str(target) not in known:
        raise InputError(f"The target {target!r} is not one of the labels: {', '.join(names)}.")
    return known[str(target)]
