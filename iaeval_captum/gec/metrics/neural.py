"""What the metrics that run models share: loading, caching and moving to workers."""

from os import PathLike
from typing import Any, Protocol

import torch
from transformers import AutoModel

from iaeval_captum.models.loading import load_trained, seeded
from iaeval_captum.outputs import digest


def load_whole(
    auto_class: Any, source: str | PathLike[str], device: torch.device, what: str, **options: Any
) -> Any:
    """A model that has no random weight, except perhaps a bare encoder's pooler."""
    unread = ("pooler.",) if auto_class is AutoModel else ()
    # The seed gives a missing pooler the same weights, and so the model the same hash, each time.
    with seeded(0):
        # Attributions are small differences of scores, which half precision would drown.
        model = load_trained(source, what, unread, kind=auto_class, dtype=torch.float32, **options)
    return model.to(device).eval().requires_grad_(False)


class Part(Protocol):
    """One model of a metric, with `size` weights."""

    size: int

    def identity(self) -> str | None: ...

    def move_to(self, device: torch.device) -> None: ...


class Neural:
    """A metric made of `parts`. `device` is the one that the user named, if any."""

    def __init__(self, device: str | None, *parts: Part) -> None:
        self.device, self._parts = device, parts
        self.size = sum(part.size for part in parts)

    def move_to(self, device: torch.device) -> None:
        for part in self._parts:
            part.move_to(device)

    def _identity(self, *settings: Any) -> str | None:
        known = [*(part.identity() for part in self._parts), *settings]
        return None if None in known else digest(known)
