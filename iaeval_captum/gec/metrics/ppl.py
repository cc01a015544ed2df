"""Negative perplexity under a causal language model."""

from collections.abc import Iterator, Sequence
from os import PathLike

import numpy as np

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.gec.metrics.causal.model import CausalModel
from iaeval_captum.gec.metrics.neural import Neural
from iaeval_captum.models.loading import dtype_of, load_tokenizer, pick_device
from iaeval_captum.text.pieces import tokenizer_identity


class Perplexity(Neural):
    """`-exp(mean loss of tokens 2…L)`.

    A text of one token is read after the start token, and an empty one as the end token after it.
    A text beyond the model's positions is read in half-overlapping windows.

    Args:
        batch_tokens: The number of tokens in a forward pass.
        precision: `bf16` rounds the inputs of matrix products, and is approximate.
        start_token: Whether every text is read after the start token, so that its first token
            counts too. By default, if the model's tokenizer adds one. GPT-2's does not.
        log: Give `-mean loss` instead, whose differences are comparable between sentences.
    """

    uses_source = False

    def __init__(
        self,
        model: str | PathLike[str] = "openai-community/gpt2",
        device: str | None = None,
        batch_tokens: int | None = None,
        precision: str = "float32",
        start_token: bool | None = None,
        log: bool = False,
    ) -> None:
        if not isinstance(start_token, bool | None) or not isinstance(log, bool):
            raise InputError("The options start_token and log of ppl must be true or false.")
        if batch_tokens is not None:
            check_count("batch_tokens", batch_tokens)
        self.model = CausalModel(str(model), pick_device(device), batch_tokens, dtype_of(precision))
        super().__init__(device, self.model)
        self.tokenizer = load_tokenizer(str(model))
        self.log = log
        self.signature: dict[str, object] = {"model": str(model), "precision": precision}
        if start_token is None:
            # Models whose tokenizers add a start token are lost without it.
            start_token = self.tokenizer("a")["input_ids"][0] == self.tokenizer.bos_token_id
        else:
            self.signature["start_token"] = start_token
        if log:
            self.signature["log"] = True
        self.start = [self._marks()[0]] if start_token else []

    def _marks(self) -> list[int]:
        """The ids that start and end a text. Where one is missing, the other serves."""
        names, config = self.tokenizer, self.model.model.config
        starts = [names.bos_token_id, names.cls_token_id, getattr(config, "bos_token_id", None)]
        ends = [names.eos_token_id, names.sep_token_id, getattr(config, "eos_token_id", None)]
        usable = range(self.model.words)
        first, last = (
            [i for i in ids if isinstance(i, int) and i in usable] for ids in (starts, ends)
        )
        if not first + last:
            raise InputError(
                f"{self.signature['model']} has no start or end token. ppl needs one for the "
                "option start_token, and for a text of under two tokens."
            )
        return [(first + last)[0], (last + first)[0]]

    def identity(self) -> str | None:
        settings = self.start, self.model.positions, self.signature["precision"], self.log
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
        return -sums / counts if self.log else -np.exp(sums / counts)

    def _tokenize(self, texts: Sequence[str]) -> Iterator[list[int]]:
        for first in range(0, len(texts), 4096):
            encoded = self.tokenizer(
                list(texts[first : first + 4096]),
                add_special_tokens=False,
                split_special_tokens=True,  # "<|endoftext|>" in a text is text
                return_attention_mask=False,
                verbose=False,
            )
            for ids in encoded["input_ids"]:
                if len(self.start) + len(ids) > 1:
                    yield self.start + ids
                else:
                    start, end = self._marks()
                    yield [start, *(ids or [end])]


def _windows(length: int, size: int) -> Iterator[tuple[int, int, int]]:
    """The start and stop of each window, and how many of its losses earlier windows gave."""
    done = 1
    while done < length:
        stop = min(length, size if done == 1 else done + size // 2)
        start = max(0, stop - size)
        yield start, stop, done - start - 1
        done = stop
