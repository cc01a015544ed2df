"""Loading a metric's model: whole, in float32, with no remote code."""

from os import PathLike
from typing import Any

import torch
from transformers import AutoModel

from iaeval_captum.models.loading import load_trained, seeded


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
