"""Checking labels against a model's logits."""

from torch import Tensor

from iaeval_captum.errors import InputError


def checked_labels(labels: Tensor | None, classes: int, role: str) -> Tensor:
    """Class numbers as int64, or one target a logit as float64, in the shape they came in."""
    if labels is None:
        raise InputError(f"The {role} examples have no labels. Add a 'labels' entry.")
    if classes > 1 and labels.numel() == len(labels):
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
        )
    return labels.double()
