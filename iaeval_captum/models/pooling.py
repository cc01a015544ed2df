"""Sentence vectors from a bare encoder."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from iaeval_captum.models import packed
from iaeval_captum.models.anatomy import Body, body_of
from iaeval_captum.models.inference import device_of, evaluating, map_examples, widen
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.runtime.progress import Advance, ignore


def _packed_means(body: Body, tokens: Tokens) -> tuple[Tensor]:
    embedded = packed.embed(body, tokens)
    layout = packed.Layout(tokens.offsets, embedded)
    states = widen(packed.encode(body, embedded, layout))
    lengths = torch.from_numpy(tokens.lengths).to(states.device)
    return (torch.segment_reduce(states, "mean", lengths=lengths),)


def _plain_means(model: Any, tokens: Tokens) -> tuple[Tensor]:
    states = model(**tokens.padded(None, device_of(model)), return_dict=True).last_hidden_state
    return (widen(states).mean(1),)


def mean_states(model: Any, tokens: Tokens, advance: Advance = ignore) -> Tensor:
    """The mean of each example's last hidden states, (examples, width), in float32 or better."""
    body = body_of(model)
    run = partial(_plain_means, model) if body is None else partial(_packed_means, body)
    with evaluating(model):
        return map_examples(model, tokens, run, body is not None, advance)[0]
