"""Fused AdamW that updates each large matrix as soon as its gradient exists."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor

from iaeval_captum.retraining.recipe import Recipe

#: From this many elements, a gradient is worth using while it is in cache, and freeing at once.
_LARGE = 2**17
#: On a GPU, only memory is at stake, and each update costs the host time.
_LARGE_ON_GPU = 2**23
#: While an embedding row goes unread, its mean gradient decays into subnormal numbers, on which a
#: CPU is ten times slower. Means that are too small to move a weight are zeroed before that.
_NEGLIGIBLE, _STEPS_BETWEEN_ZEROING = 1e-20, 100


class AdamW:
    """Trains `weights`, with `means` and `squares` as its zeroed state.

    `early` updates need each step to be one backward pass. For clipping, `owners` has for each
    weight the model that each of its rows belongs to; by default all belong to one.
    """

    def __init__(
        self,
        weights: list[Tensor],
        means: list[Tensor],
        squares: list[Tensor],
        recipe: Recipe,
        early: bool,
        owners: list[Tensor] | None = None,
    ) -> None:
        counters = torch.zeros(len(weights), dtype=torch.float32, device=weights[0].device)
        self._slots = list(zip(weights, means, squares, counters.unbind(), strict=True))
        self._recipe, self._owners, self._rate = recipe, owners, 0.0
        self._steps = 0
        large = _LARGE if weights[0].is_cpu else _LARGE_ON_GPU
        self._hooks = [
            slot[0].register_post_accumulate_grad_hook(partial(self._update, [slot]))
            for slot in self._slots
            if early and not recipe.max_grad_norm and slot[0].numel() >= large
        ]

    def step(self, losses: Iterable[Tensor], rate: float) -> None:
        """One update, on the summed gradients of a batch's parts."""
        self._rate = rate
        for loss in losses:
            loss.backward()
        if self._recipe.max_grad_norm:
            self._clip([slot[0] for slot in self._slots])
        if rest := [slot for slot in self._slots if slot[0].grad is not None]:
            self._update(rest)
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_ZEROING == 0 and self._slots[0][0].is_cpu:
            for _, mean, *_ in self._slots:
                torch.hardshrink(mean, _NEGLIGIBLE, out=mean)

    def close(self) -> None:
        """Hooks form a cycle that would keep the weights' memory."""
        for hook in self._hooks:
            hook.remove()
        for weight, *_ in self._slots:
            weight.grad = None

    def _clip(self, weights: list[Tensor]) -> None:
        if self._owners is None:
            torch.nn.utils.clip_grad_norm_(weights, self._recipe.max_grad_norm)
            return
        pairs = [
            (weight.grad.view(len(weight), -1), owners)
            for weight, owners in zip(weights, self._owners, strict=True)
            if weight.grad is not None
        ]
        squares = weights[-1].new_zeros(len(weights[-1]))
        for gradient, owners in pairs:
            squares.index_add_(0, owners, torch.linalg.vector_norm(gradient, dim=1).square())
        scales = (self._recipe.max_grad_norm / (squares.sqrt() + 1e-6)).clamp(max=1)
        for gradient, owners in pairs:
            gradient.mul_(scales[owners, None])

    @torch.no_grad()
    def _update(self, slots: Sequence[tuple[Tensor, ...]], _: Tensor | None = None) -> None:
        weights, means, squares, counters = ([slot[n] for slot in slots] for n in range(4))
        torch._foreach_add_(counters, 1)
        torch._fused_adamw_(
            weights,
            [weight.grad for weight in weights if weight.grad is not None],
            means,
            squares,
            [],
            counters,
            lr=self._rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._recipe.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for weight in weights:
            weight.grad = None
