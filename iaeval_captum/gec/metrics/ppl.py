"""Negative perplexity under a causal language model."""

from collections.abc import Iterator, Sequence
from os import PathLike

import numpy as np

from iaeval_captum.errors import check_count
from iaeval_captum.gec.metrics.causal.model import CausalModel
from iaeval_captum.gec.metrics.neural import Neural
from iaeval_captum.models.loading import dtype_of, load_tokenizer, pick_device
from iaeval_captum.text.pieces import tokenizer_identity


class Perplexity(Neural):
    """`-exp(mean loss of tokens 2…L)`.

    A text of under two tokens has no perplexity, and gets that of a blind guess: the size of the
    vocabulary. A text beyond the model's positions is read in half-overlapping windows.
    `batch_tokens` is the number of tokens in a forward pass. The `bf16` precision rounds the inputs
    of matrix products, and is approximate.
    """

    uses_source = False

    def __init__(
        self,
        model: str | PathLike[str] = "openai-community/gpt2",
        device: str | None = None,
        batch_tokens: int | None = None,
        precision: str = "float32",
    ) -> None:
        if batch_tokens is not None:
            check_count("batch_tokens", batch_tokens)
        self.model = CausalModel(str(model), pick_device(device), batch_tokens, dtype_of(precision))
        super().__init__(device, self.model)
        self.tokenizer = load_tokenizer(str(model))
        # GPT-2 has no start token. Models whose tokenizers add one are lost without it.
        start = self.tokenizer.bos_token_id
        self.start = [start] if self.tokenizer("a")["input_ids"][0] == start else []
        self.signature = {"model": str(model), "precision": precision}

    def identity(self) -> str | None:
        settings = self.start, self.model.positions, self.signature["precision"]
        return self._identity(tokenizer_identity(self.tokenizer), *settings)

    def score(self, sources: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        windows = [
            (row, ids[start:stop], known)
            for row, ids in enumerate(self._tokenize(hypotheses))
            for start, stop, known in _windows(len(ids), self.model.positions)
        ]
        losses = self.model.token_losses([ids for _, ids, _ in windows])
        sums, counts = np.zeros((2, len(hypotheses)))
        for (row, _, known), values in zip(windows, losses, strict=True):
            sums[row] += values[known:].sum()
            counts[row] += len(values) - known
        return -np.where(counts > 0, np.exp(sums / np.maximum(counts, 1)), self.model.words)

    def _tokenize(self, texts: Sequence[str]) -> Iterator[list[int]]:
        for first in range(0, len(texts), 4096):
            encoded = self.tokenizer(
                list(texts[first : first + 4096]),
                add_special_tokens=False,
                split_special_tokens=True,  # "<|endoftext|>" in a text is text
                return_attention_mask=False,
                verbose=False,
            )
            yield from (self.start + ids for ids in encoded["input_ids"])


def _windows(length: int, size: int) -> Iterator[tuple[int, int, int]]:
    """The start and stop of each window, and how many of its losses earlier windows gave."""
    done = 1
    while done < length:
        stop = min(length, size if done == 1 else done + size // 2)
        start = max(0, stop - size)
        yield start, stop, done - start - 1
        done = stop
