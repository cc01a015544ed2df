"""Tasks that generate text: causal language models, and encoder-decoders."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.errors import InputError, trying
from iaeval_captum.models.tasks.base import IGNORED, Example, Record
from iaeval_captum.models.tasks.tagging import PerToken, labelled

#: The longest completion that a model writes for us to explain.
MOST_NEW_TOKENS = 64


class _Generation(PerToken):
    """Explains the log-likelihood of a completion, or of the `target` within it."""

    explains, target_key = "log-likelihood", "completion"

    def logits(self, model: Any, batch: Mapping[str, Any]) -> Tensor:
        inputs: dict[str, Any] = {**batch, "use_cache": False}
        return super().logits(model, inputs)

    def outputs(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -self._token_losses(logits, labels).sum(1)

    def _prompt(self, tokenizer: Any, record: Record, max_length: int) -> list[int] | None:
        """What the model is to complete, or `None` if the record is complete."""
        raise NotImplementedError

    def _completed(self, prompt: list[int], written: list[int]) -> Example:
        raise NotImplementedError

    def explained(self, model: Any, tokenizer: Any, record: Record, max_length: int) -> Example:
        prompt = self._prompt(tokenizer, record, max_length)
        if prompt is None:
            example = self.encode(tokenizer, record, max_length)
        else:
            room = max_length - (0 if model.config.is_encoder_decoder else len(prompt))
            if room < 1:
                raise InputError(_cut_off(max_length))
            ids = torch.tensor([prompt], device=next(model.parameters()).device)
            written = model.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=min(room, MOST_NEW_TOKENS),
                do_sample=False,
                num_beams=1,
                repetition_penalty=1.0,
                no_repeat_ngram_size=0,
                pad_token_id=tokenizer.pad_token_id or tokenizer.eos_token_id,
            )
            example = self._completed(prompt, written[0].tolist())
        return self._narrowed(example, tokenizer, record.get("target"))

    def _narrowed(self, example: Example, tokenizer: Any, target: Any) -> Example:
        """Keep the labels of the tokens that spell the last `target` in the completion."""
        if target is None:
            return example
        labels, target = example["labels"], str(target)
        places = [place for place, label in enumerate(labels) if label != IGNORED]
        ids = [labels[place] for place in places]
        whole = _spelled(tokenizer, ids)
        start = whole.rfind(target)
        if start < 0 or not target.strip():
            raise InputError(f"The target {target!r} is not in the completion, {whole!r}.")
        # A character can take several tokens, and is spelled only once the last has come.
        prefixes = (_spelled(tokenizer, ids[:count]) for count in range(len(ids) + 1))
        spelled = [len(prefix.rstrip("\ufffd")) for prefix in prefixes]
        kept = {
            place
            for place, before, after in zip(places, spelled, spelled[1:], strict=False)
            if before < start + len(target) and max(after, before + 1) > start
        }
        return example | {"labels": [y if n in kept else IGNORED for n, y in enumerate(labels)]}

    def describe(self, example: Example, tokenizer: Any, config: Any) -> str:
        ids = [label for label in example["labels"] if label != IGNORED]
        return _spelled(tokenizer, ids, skip_special_tokens=True) or _spelled(tokenizer, ids)


def _spelled(tokenizer: Any, ids: list[int], **options: Any) -> str:
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False, **options)


def _cut_off(max_length: int) -> str:
    return (
        f"The limit of {max_length} tokens leaves nothing of the completion. Raise --max-length, "
        "or shorten the prompt."
    )


def _shared_length(first: list[int], second: list[int]) -> int:
    places = range(min(len(first), len(second)))
    return next((place for place in places if first[place] != second[place]), len(places))


class CausalLanguageModel(_Generation):
    """The loss is on the completion, on the assistant's turns, or on all of a plain text."""

    name, architecture, data = "causal-lm", "ForCausalLM", "completion"

    def suits(self, architecture: str, config: Any) -> bool:
        return architecture.endswith((self.architecture, "LMHeadModel")) and not (
            config.is_encoder_decoder or architecture.startswith(("XLNet", "XLMWith", "Flaubert"))
        )

    def aligned(self, labels: Tensor) -> Tensor:
        return F.pad(labels[:, 1:], (0, 1), value=IGNORED)

    def encode(self, tokenizer: Any, record: Record, max_length: int) -> Example:
        if record.get("messages") is not None:
            ids, spans = self._chat(tokenizer, list(record["messages"]))
        elif record.get("completion") is not None:
            prompt = record.get("prompt") or ""
            ids = _ids(tokenizer, prompt + record["completion"])
            # A token that joins the prompt's end to the completion counts as completion.
            spans = [(_shared_length(_ids(tokenizer, prompt), ids), len(ids))]
        elif record.get("text") is not None:
            ids = _ids(tokenizer, record["text"])
            spans = [(0, len(ids))]
        else:
            return {"input_ids": _ids(tokenizer, record["prompt"])[:max_length]}
        if len(ids) == 1 and (first := tokenizer.bos_token_id) is not None:
            ids, spans = [first, *ids], [(start + 1, stop + 1) for start, stop in spans]
        # Nothing comes before the first token, so it is never predicted.
        places = [n for start, stop in spans for n in range(max(1, start), min(stop, max_length))]
        if not places:
            cut = len(ids) > max_length
            raise InputError(_cut_off(max_length) if cut else "There is no completion to learn.")
        return labelled({"input_ids": ids[:max_length]}, {place: ids[place] for place in places})

    def _chat(self, tokenizer: Any, messages: list[Any]) -> tuple[list[int], list[tuple[int, int]]]:
        """The conversation's tokens, and where the assistant's turns lie among them."""
        ids, spans = _templated(tokenizer, messages, False), []
        for turn, message in enumerate(messages):
            if message["role"] == "assistant" and turn:
                start = _shared_length(_templated(tokenizer, messages[:turn], True), ids)
                stop = _shared_length(_templated(tokenizer, messages[: turn + 1], False), ids)
                spans.append((start, stop))
        return ids, spans

    def _prompt(self, tokenizer: Any, record: Record, max_length: int) -> list[int] | None:
        if (messages := record.get("messages")) is not None:
            is_open = messages[-1]["role"] != "assistant"
            return _templated(tokenizer, list(messages), True) if is_open else None
        if record.get("completion") is None and record.get("text") is None:
            return _ids(tokenizer, record["prompt"])
        return None

    def _completed(self, prompt: list[int], written: list[int]) -> Example:
        return {"input_ids": written, "labels": [IGNORED] * len(prompt) + written[len(prompt) :]}


def _ids(tokenizer: Any, text: str) -> list[int]:
    return tokenizer(text, return_attention_mask=False, verbose=False)["input_ids"]


def _templated(tokenizer: Any, messages: list[Any], is_open: bool) -> list[int]:
    advice = "For a model with no chat template, give prompt and completion."
    with trying("apply the model's chat template", advice):
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=is_open, tokenize=True, return_dict=False
        )


class SequenceToSequence(_Generation):
    """The prompt goes to the encoder, and the loss is on the completion."""

    name, architecture, data = "seq2seq", "ForSeq2SeqLM", "translation"

    def suits(self, architecture: str, config: Any) -> bool:
        endings = "ForConditionalGeneration", "MTModel", "EncoderDecoderModel"
        return architecture.endswith(endings) and bool(config.is_encoder_decoder)

    def logits(self, model: Any, batch: Mapping[str, Tensor]) -> Tensor:
        if "decoder_input_ids" not in batch:
            batch = {**batch, "decoder_input_ids": _decoder_inputs(model, batch["labels"])}
        return super().logits(model, batch)

    def encode(self, tokenizer: Any, record: Record, max_length: int) -> Example:
        options = {"truncation": True, "max_length": max_length, "return_attention_mask": False}
        example = {"input_ids": tokenizer(record["prompt"], **options)["input_ids"]}
        if record.get("completion") is not None:
            example["labels"] = tokenizer(text_target=record["completion"], **options)["input_ids"]
        return example

    def _prompt(self, tokenizer: Any, record: Record, max_length: int) -> list[int] | None:
        if record.get("completion") is None:
            return self.encode(tokenizer, record, max_length)["input_ids"]
        return None

    def _completed(self, prompt: list[int], written: list[int]) -> Example:
        return {"input_ids": prompt, "labels": written[1:]}  # the first only starts the decoder

    def explained(self, model: Any, tokenizer: Any, record: Record, max_length: int) -> Example:
        """With `decoder_input_ids`, as the labels of a `target` hold too little to make them."""
        whole = super().explained(model, tokenizer, {**record, "target": None}, max_length)
        labels = torch.tensor([whole["labels"]])
        whole["decoder_input_ids"] = _decoder_inputs(model, labels)[0].tolist()
        return self._narrowed(whole, tokenizer, record.get("target"))


def _decoder_inputs(model: Any, labels: Tensor) -> Tensor:
    """The labels, one place later."""
    if hasattr(model, "prepare_decoder_input_ids_from_labels"):
        return model.prepare_decoder_input_ids_from_labels(labels)
    shifted = F.pad(labels[:, :-1], (1, 0), value=model.config.decoder_start_token_id)
    return shifted.masked_fill(shifted == IGNORED, model.config.pad_token_id)
