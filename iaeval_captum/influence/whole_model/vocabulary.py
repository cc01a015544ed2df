"""A language model's output layer, which the kernel holds fixed.

Its gradient outweighs all the others, and says little more than which tokens a text has. As it is
fixed, its logits need never be held: they are made and used up a few rows at a time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.models.products import log_probabilities
from iaeval_captum.models.tasks import IGNORED
from iaeval_captum.models.tasks.generation import CausalLanguageModel, SequenceToSequence


def vocabulary_head(model: Any) -> nn.Linear | None:
    """The layer that gives a logit for each token, unless nothing else is trained."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    if type(head) is not nn.Linear:
        return None
    trained = {id(weight) for weight in model.parameters() if weight.requires_grad}
    return None if trained and trained <= set(map(id, head.parameters())) else head


class _Fixed(TorchFunctionMode):
    def __init__(self, head: nn.Linear, is_skipped: bool) -> None:
        super().__init__()
        self._head, self._is_skipped = head, is_skipped

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear and args[1] is self._head.weight:
            if self._is_skipped:
                return args[0]
            args = args[0], *(None if own is None else own.detach() for own in args[1:])
        return func(*args, **kwargs or {})


@contextmanager
def fixed(head: nn.Linear | None, is_skipped: bool = False) -> Iterator[None]:
    """For the forward pass. With `is_skipped`, the head passes on its inputs in place of logits."""
    if head is None:
        yield
        return
    with _Fixed(head, is_skipped):
        yield


@torch.no_grad()
def can_skip(model: nn.Module, head: nn.Linear, example: Examples) -> bool:
    """Whether the model returns its head's output as it is. BART, for one, adds a bias to it."""
    is_stock = type(example.task) in (CausalLanguageModel, SequenceToSequence)
    if not is_stock or head._forward_hooks or head.weight.dtype != torch.float32:
        return False
    outputs: list[Tensor] = []
    with head.register_forward_hook(lambda *call: outputs.extend([call[2], call[2].clone()])):
        logits = example.run(model)[0]
    return len(outputs) == 2 and logits is outputs[0] and logits.equal(outputs[1])


def of_labels(states: Tensor, head: nn.Linear, task: Any, labels: Tensor) -> Tensor:
    """The log-probability of the label that each position predicts: (examples, positions)."""
    targets, rows = task.aligned(labels).flatten(), states.flatten(0, 1)
    # Finding the labelled positions would make a GPU wait.
    places = targets.ne(IGNORED).nonzero()[:, 0] if rows.is_cpu else slice(None)
    found = rows.new_zeros(len(rows))
    found[places] = log_probabilities(rows[places], head, targets[places].clamp(min=0))
    return found.where(targets != IGNORED, 0).view(labels.shape)
