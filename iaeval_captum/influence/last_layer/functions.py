"""Exact influence functions on the last layer, and RelatIF."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.duplicates import Rows, first_copies
from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.last_layer.base import Term, narrowed
from iaeval_captum.influence.last_layer.hessian import Hessian, check_size, in_pieces
from iaeval_captum.influence.last_layer.losses import Loss
from iaeval_captum.influence.last_layer.methods import LastLayerTracIn, divide


@dataclass(frozen=True)
class _SolvedTerm(Term):
    """Its test features are `H⁻¹ g`, (tests, directions, width), which is no outer product."""

    train: Activations
    dtype: torch.dtype

    def scores(self, rows: slice) -> Tensor:
        solved = self.test_features[rows]
        parts = [
            (solved @ features.T * errors.T).sum(1).to(self.dtype)
            for features, errors in in_pieces(self.train, self.coefficients.matrix)
        ]
        return self.coefficients.tied(torch.cat(parts, dim=1))


class InfluenceFunction(LastLayerTracIn):
    """IF: `g_tᵀ H⁻¹ g_i`, with the last layer's exact Hessian over the training set.

    It takes the arguments of the other methods, and two more by keyword.

    Args:
        damping: What is added to the diagonal of the mean loss's Hessian.
        relatif: Divide each training example's scores by its effect on the loss (`"l"` or
            `True`), or on the weights (`"theta"`).
    """

    _per_token = ()

    def __init__(
        self, *args: Any, damping: float = 0.001, relatif: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.damping, self.relatif = damping, relatif
        self._hessians: WeakKeyDictionary[Activations, tuple[Any, Hessian]] = WeakKeyDictionary()
        self._settings()

    def _settings(self) -> Any:
        if not isinstance(self.damping, Real) or not 0 < self.damping < math.inf:
            raise InputError(f"damping must be above 0, not {self.damping!r}.")
        if self.relatif not in (None, False, True, "l", "theta"):
            raise InputError(f"relatif must be true, false, 'l' or 'theta', not {self.relatif!r}.")
        return super()._settings(), self.damping, self.relatif

    def _hessian(self, checkpoint: Any, show_progress: bool = False) -> Hessian:
        train = self._activations(None, checkpoint, show_progress)
        if train not in self._hessians or self._hessians[train][0] != self._settings():
            check_size(train)
            loss = Loss(self.loss_fn, train, "training")
            self._hessians[train] = self._settings(), Hessian(train, loss, self.damping)
        return self._hessians[train][1]

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        if not self.relatif:
            return super()._train_coefficients(examples, checkpoint)
        # The gradient's size cancels, so that even one too small for float64 has a score.
        errors = Loss(self.loss_fn, examples, "training").directions()
        errors = divide(errors, errors.abs().amax(1, keepdim=True))
        hessian = self._hessian(checkpoint)
        lengths = [
            (hessian.solved(part) if self.relatif == "theta" else part).norm(dim=1, keepdim=True)
            for part in hessian.whitened(examples, errors)
        ]
        return divide(errors, torch.cat(lengths))

    def _term(self, inputs: Any, checkpoint: Any, rate: float, show_progress: bool) -> Term:
        test = self._activations(inputs, checkpoint, show_progress)
        errors = self._test_coefficients(test) * rate
        check_size(test)
        hessian = self._hessian(checkpoint, show_progress)
        train = self._activations(None, checkpoint)
        if train not in self._prepared or self._prepared[train][0] != self._settings():
            matrix = self._train_coefficients(train, checkpoint) @ hessian.basis
            plain = super()._train_coefficients(train, checkpoint).contiguous()
            self._prepared[train] = (
                self._settings(),
                Rows(matrix, first_copies(plain, train.firsts)),
            )
        solved = torch.cat([hessian.solved(part) for part in hessian.whitened(test, errors)])
        solved = solved.unflatten(1, (hessian.basis.shape[1], -1))
        rows = self._prepared[train][1]
        sizes = torch.cat([errors.abs().amax(1), rows.matrix.abs().amax(1)])
        return _SolvedTerm(solved, rows, train, narrowed(sizes, train.features).dtype)

    def _own_scores(self, examples: Activations, checkpoint: Any, rate: float) -> Tensor:
        errors = super()._train_coefficients(examples, checkpoint)
        pieces = self._hessian(checkpoint).whitened(examples, errors)
        squares = torch.cat([piece.square().sum(1) for piece in pieces])
        scaled = self._train_coefficients(examples, checkpoint)
        factors = divide(scaled.abs().amax(1), errors.abs().amax(1))
        return narrowed(rate * factors * squares, examples.features, 1e-30)

    def _vectors(
        self, examples: Activations, checkpoint: Any, coefficients: Tensor, aggregate: bool
    ) -> Tensor:
        pieces = self._hessian(checkpoint).whitened(examples, coefficients)
        if aggregate:
            pieces = iter([torch.stack([p.sum(0) for p in pieces]).sum(0, keepdim=True)])
        dtype = narrowed(coefficients, examples.features).dtype
        return torch.cat([piece.to(dtype) for piece in pieces])
