"""What a model's last layer takes in and gives out for some examples."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.duplicates import first_copies
from iaeval_captum.models.tasks import Task


@dataclass(eq=False)
class Activations:
    """What one set of weights makes of some examples, in float32 or better."""

    features: Tensor
    #: For a model that predicts at each position, this has no columns.
    logits: Tensor
    labels: Tensor | None
    bias: bool
    #: From logits to the model's output, where the two differ.
    tail: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    #: Whether the model returns its one logit as (examples,) rather than (examples, 1).
    flat: bool = False
    #: The task that gives the model's own loss, unless that is cross-entropy.
    task: Task | None = None
    #: For a tagger's gradients: a row of `features` times its scale is an example's gradient.
    scales: Tensor | None = None
    #: How far rounding may have moved a logit, relative to its size.
    noise: float = 1e-4

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def norms(self) -> Tensor:
        """The length of each feature vector, without the bias's 1."""
        return torch.linalg.vector_norm(self.features, dim=1)

    @cached_property
    def firsts(self) -> np.ndarray:
        """For each example, the lowest index that has the same features."""
        return first_copies(self.features)

    def checked_labels(self, role: str) -> Tensor:
        return checked_labels(self.labels, self.logits.shape[1], role, self.task)


def checked_labels(labels: Tensor | None, classes: int, role: str, task: Task | None) -> Tensor:
    """Class numbers as int64, or one target a logit as float64, in the shape they came in."""
    if labels is None:
        raise InputError(f"The {role} examples have no labels. Add a 'labels' entry.")
    takes_classes = task is None or task.data not in ("labels", "number")
    if classes > 1 and labels.numel() == len(labels) and takes_classes:
        flat = labels.reshape(-1)
        wrong = (flat < 0) | (flat >= classes) | (flat != flat.long())
        if wrong.any():
            row = int(wrong.nonzero()[0])
            raise InputError(
                f"The label of {role} example {row} is {flat[row].item()}, but the model's "
                f"classes are 0 to {classes - 1}."
            )
        return labels.long()
    if labels[0].numel() != classes:
        raise InputError(
            f"The {role} labels have shape {tuple(labels.shape)}, but there are {classes} logits."
            + ("" if task is None else f" A {task.name} model takes a label for each.")
        )
    return labels.double()
