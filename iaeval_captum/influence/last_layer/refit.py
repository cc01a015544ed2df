"""The last layer refitted to the minimum of mean loss + λ‖W‖², for representer points."""

from collections.abc import Callable

import torch
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.last_layer.losses import value_and_gradient

# The distance between W and the sum of its representers, relative to W.
_AIM, _ACCEPT = 1e-6, 1e-4
# Wider features, such as bags of words, are only rescaled: a full basis costs their width cubed.
_WIDEST = 4097


def with_bias(features: Tensor, bias: bool) -> Tensor:
    return torch.nn.functional.pad(features, (0, 1), value=1.0) if bias else features


def pieces_of(examples: Activations) -> tuple[Tensor, ...]:
    return examples.features.split(max(1, 2**19 // examples.features.shape[1]))


def logits_of(examples: Activations, weights: Tensor) -> Tensor:
    """`f̃ W` in float64, without a float64 copy of all the features."""
    width = examples.features.shape[1]
    logits = torch.cat([piece.double() @ weights[:width] for piece in pieces_of(examples)])
    return logits + weights[width] if examples.bias else logits


def _pull_back(examples: Activations, errors: Tensor) -> Tensor:
    """`f̃ᵀ errors` in float64."""
    pieces = pieces_of(examples)
    parts = zip(pieces, errors.split([len(piece) for piece in pieces]), strict=True)
    total = torch.stack([part.T @ piece.double() for piece, part in parts]).sum(0).T
    return torch.cat([total, errors.sum(0, keepdim=True)]) if examples.bias else total


def _whitening(examples: Activations, l2: float) -> Tensor:
    """A basis in which the objective is nearly round, estimated from a few thousand rows."""
    sample = with_bias(examples.features[:: max(1, len(examples) // 4096)], examples.bias)
    if sample.shape[1] > _WIDEST:
        scales = (sample.square().mean(0).double() * 0.1 + 2 * l2).rsqrt()
        places = torch.arange(len(scales), device=scales.device).expand(2, -1)
        return torch.sparse_coo_tensor(places, scales, check_invariants=True).coalesce()
    sample = sample.double()
    curvature = sample.T @ sample * (0.1 / len(sample))
    curvature.diagonal().add_(2 * l2)
    root = torch.linalg.cholesky(curvature)
    identity = torch.eye(len(root), dtype=root.dtype, device=root.device)
    return torch.linalg.solve_triangular(root, identity, upper=False).T


def _correction(
    examples: Activations,
    loss: Callable[[Tensor], Tensor],
    l2: float,
    basis: Tensor,
    logits: Tensor,
    errors: Tensor,
    slope: Tensor,
) -> Tensor:
    """The change of weights that L-BFGS finds from a point with these logits and gradients.

    The objective's linear part comes from the float64 `slope`. Only the remainder goes through
    the features' own precision, so rounding errors shrink with the correction.
    """
    features, count = examples.features, len(examples)
    width = features.shape[1]
    unit = (basis.T @ slope).norm()  # L-BFGS has absolute thresholds, so the slope is scaled to 1
    start = loss(logits)
    # Near the minimum, rounding hides the loss's change. There it is quadratic, so slopes give it.
    is_near = unit**2 < 1e-9 * abs(start) / count
    step = slope.new_zeros(slope.shape)

    def objective() -> Tensor:
        with torch.no_grad():
            change = basis @ step * unit
            shift = (change[:width].T.to(features) @ features.T).T.double()
            shift = shift + change[width] if examples.bias else shift
            value, moved = value_and_gradient(loss, logits + shift)
            moved = (moved - errors) / count
            pulled = (moved.T.to(features) @ features).T.double()
            pulled = torch.cat([pulled, moved.sum(0, keepdim=True)]) if examples.bias else pulled
            step.grad = basis.T @ (slope + pulled + 2 * l2 * change) / unit
            if is_near:
                remainder = (moved * shift).sum() / 2
            else:
                remainder = (value - start - (errors * shift).sum()) / count
            return (remainder + (slope * change).sum() + l2 * change.square().sum()) / unit**2

    torch.optim.LBFGS(
        [step],
        max_iter=200,
        history_size=20,
        tolerance_grad=3e-4 / slope.numel() ** 0.5,
        tolerance_change=1e-12,
        line_search_fn="strong_wolfe",
    ).step(objective)
    return basis @ step * unit


def refit(examples: Activations, loss: Callable[[Tensor], Tensor], l2: float) -> Tensor:
    """The weights, (features and bias, classes), given the summed `loss` of the logits."""
    basis = _whitening(examples, l2)
    logits = torch.zeros_like(examples.logits, dtype=torch.float64)
    weights = logits.new_zeros(len(basis), logits.shape[1])
    for rounds_left in range(6, -1, -1):
        errors = value_and_gradient(loss, logits)[1]
        slope = _pull_back(examples, errors) / len(examples) + 2 * l2 * weights
        gap = float(slope.norm() / (2 * l2 * weights.norm().clamp(min=1e-9)))
        if gap <= _AIM or not rounds_left:
            break
        weights = weights + _correction(examples, loss, l2, basis, logits, errors, slope)
        logits = logits_of(examples, weights)
    if not gap <= _ACCEPT:
        raise InputError(
            f"The last layer's refit did not converge (relative error {gap:.2g}). It needs a "
            "smooth loss; a larger l2 also helps."
        )
    return weights
