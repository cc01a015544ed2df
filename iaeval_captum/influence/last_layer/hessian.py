"""The last layer's damped Hessian, built whole and factorised in float64."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import torch
from scipy.linalg import helmert
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.last_layer.losses import Loss
from iaeval_captum.influence.last_layer.refit import pieces_of, with_bias

#: The matrix and its factor then take 4.3 GB.
MOST_PARAMETERS = 2**14


def check_size(examples: Activations) -> None:
    classes, width = examples.logits.shape[1], examples.features.shape[1] + examples.bias
    if classes * width > MOST_PARAMETERS:
        raise InputError(
            f"Exact influence functions take a last layer of up to {MOST_PARAMETERS:,} "
            f"parameters, and this one has {classes * width:,}. Use kernel, tracin, gs or rps."
        )


def in_pieces(examples: Activations, values: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """A few rows of `f̃` in float64 at a time, each with the same rows of `values`."""
    pieces = pieces_of(examples)
    for piece, part in zip(pieces, values.split(len(pieces[0])), strict=True):
        yield with_bias(piece, examples.bias).double(), part


class Hessian:
    """`H = L Lᵀ`: the Hessian of the mean training loss, plus `damping` on its diagonal.

    Under a softmax, no gradient has a part that raises all logits alike. `basis` leaves that
    direction out, which changes no score and makes two classes as cheap as one.
    """

    def __init__(self, train: Activations, loss: Loss, damping: float) -> None:
        classes = train.logits.shape[1]
        basis = torch.tensor(helmert(classes)).T if loss.ignores_shifts() else torch.eye(classes)
        self.basis = basis.to(train.logits.device, torch.float64)
        rank, width = basis.shape[1], train.features.shape[1] + train.bias
        curvatures = self.basis.T @ loss.curvatures() @ self.basis / len(train)
        blocks = curvatures.new_zeros(rank, width, rank, width)
        for features, part in in_pieces(train, curvatures):
            for column, row in combinations_with_replacement(range(rank), 2):
                blocks[row, :, column] += features.T @ (features * part[:, row, column, None])
        lower = blocks.view(rank * width, -1)  # the factorisation reads this triangle only
        lower.diagonal().add_(damping)
        self._root, failed = torch.linalg.cholesky_ex(lower)
        if failed or not self._root.diagonal().isfinite().all():
            raise InputError(
                f"The Hessian is not positive definite with damping={damping}. Raise damping, "
                "or use a loss that is convex in the logits."
            )

    def whitened(self, examples: Activations, errors: Tensor) -> Iterator[Tensor]:
        """`L⁻¹ g` for gradients `g = errors ⊗ f̃`, a few examples at a time."""
        for features, part in in_pieces(examples, errors @ self.basis):
            gradients = (part[:, :, None] * features[:, None]).flatten(1)
            yield torch.linalg.solve_triangular(self._root.T, gradients, upper=True, left=False)

    def solved(self, whitened: Tensor) -> Tensor:
        """`H⁻¹ g` from `L⁻¹ g`."""
        return torch.linalg.solve_triangular(self._root, whitened, upper=False, left=False)
