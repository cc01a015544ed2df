"""Token classification, and the loss that all tasks with a label at each token share."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks.base import IGNORED, Example, Record, Task, log_odds


class PerToken(Task):
    """The loss is the mean over the tokens that have a label."""

    def aligned(self, labels: Tensor) -> Tensor:
        """The label that the logits at each position predict."""
        return labels

    def _token_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """`logits` with no last axis are already the labels' log-probabilities."""
        if logits.ndim == 2:
            return -logits
        labels = self.aligned(labels)
        losses = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return losses.view(labels.shape)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self._token_losses(logits, labels).sum(1) / self.weights(labels).clamp(min=1)

    def weights(self, labels: Tensor) -> Tensor:
        return (self.aligned(labels) != IGNORED).sum(1).float()


class TokenClassification(PerToken):
    """Explains the log-odds of a word's or an entity's tag; by default the surest entity's.

    A word's tag lies on its first token.
    """

    name, architecture, data = "token-classification", "ForTokenClassification", "tags"
    target_key = "tags"

    def _words(self, tokenizer: Any, record: Record, limit: int) -> tuple[Example, dict[int, int]]:
        """The inputs, and the place of each word's first token."""
        words = list(record["tokens"])
        # Byte-level tokenizers mark the start of a word by its space.
        if getattr(tokenizer, "add_prefix_space", True) is False:
            words = [f" {word}" for word in words]
        encoded = tokenizer(
            words,
            is_split_into_words=True,
            truncation=True,
            max_length=limit,
            return_attention_mask=False,
        )
        owners = list(enumerate(encoded.word_ids()))
        return dict(encoded), {word: place for place, word in owners[::-1] if word is not None}

    def encode(self, tokenizer: Any, record: Record, max_length: int) -> Example:
        example, firsts = self._words(tokenizer, record, max_length)
        if record.get("tags") is None:
            return example
        return labelled(example, {place: record["tags"][word] for word, place in firsts.items()})

    def outputs(self, logits: Tensor, labels: Tensor) -> Tensor:
        return (log_odds(logits, labels.clamp(min=0)) * (labels != IGNORED)).sum(1)

    def explained(self, model: Any, tokenizer: Any, record: Record, max_length: int) -> Example:
        example, firsts = self._words(tokenizer, record, max_length)
        if not firsts:
            raise InputError("The text has no words that the model can read.")
        logits = self.logits_of(model, example)
        tags = {word: int(logits[firsts[word]].argmax()) for word in sorted(firsts)}
        if record.get("target") is None:
            sureness = log_odds(logits, logits.argmax(-1)).tolist()
            entities = _entities({word: model.config.id2label[tag] for word, tag in tags.items()})
            spans = entities or [[word] for word in tags]
            words = max(spans, key=lambda span: min(sureness[firsts[word]] for word in span))
        else:
            words = _chosen_words(record["target"], list(record["tokens"]))
            if not firsts.keys() >= set(words):
                raise InputError(
                    f"The target {record['target']!r} lies past the limit of {max_length} tokens."
                )
        return labelled(example, {firsts[word]: tags[word] for word in words})

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        tags = [config.id2label[tag] for tag in example["labels"] if tag != IGNORED]
        kinds = dict.fromkeys(re.sub(r"^[BIESLU]-", "", tag) for tag in tags if tag != "O")
        return ", ".join(kinds) or "O"


def labelled(example: Example, labels: Mapping[int, int]) -> Example:
    places = range(len(example["input_ids"]))
    return example | {"labels": [int(labels.get(place, IGNORED)) for place in places]}


def _entities(tags: Mapping[int, str]) -> list[list[int]]:
    """The words of each entity, from tags such as B-PER, I-PER and O."""
    spans: list[list[int]] = []
    before = "O"
    for word, tag in tags.items():
        if tag[:2] in ("I-", "E-", "L-") and before[2:] == tag[2:]:
            spans[-1].append(word)
        elif tag != "O":
            spans.append([word])
        before = tag
    return spans


def _chosen_words(target: Any, words: list[str]) -> list[int]:
    """From a word's index, a `[start, stop]` range, or the words themselves."""
    if isinstance(target, str):
        wanted = target.split()
        for start in range(len(words)):
            if wanted and words[start : start + len(wanted)] == wanted:
                return list(range(start, start + len(wanted)))
        target = int(target) if target.isdecimal() else target
    bounds = [target, target + 1] if isinstance(target, int) else target
    is_range = isinstance(bounds, list | tuple) and len(bounds) == 2
    if not is_range or not 0 <= bounds[0] < bounds[1] <= len(words):
        raise InputError(
            f"The target {target!r} is not in the text. Give words of it, a word's index from 0 "
            f"to {len(words) - 1}, or a [start, stop] range."
        )
    return list(range(*bounds))
