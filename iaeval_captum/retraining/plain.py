"""Fine-tuning through the model's own forward pass. It works for any architecture."""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from iaeval_captum.models.inference import device_of, probabilities
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.retraining.recipe import Recipe
from iaeval_captum.runtime.progress import Advance


class PlainEngine:
    """Trains one copy of `model` in place, from the same start each time."""

    def __init__(self, model: Any, recipe: Recipe) -> None:
        self._model = copy.deepcopy(model)
        self._recipe = recipe
        self._start = model.state_dict()

    def train(self, tokens: Tokens, labels: np.ndarray, advance: Advance) -> None:
        model, device = self._model, device_of(self._model)
        model.load_state_dict(self._start)
        model.train()
        optimiser = torch.optim.AdamW(
            model.parameters(), weight_decay=self._recipe.weight_decay, fused=True
        )
        left = getattr(model.config, "summary_type", None) == "last"  # XLNet reads the last column
        with seeded(self._recipe.seed, device):
            for rows, rate in self._recipe.steps(len(tokens)):
                inputs = tokens.take(rows).padded(model.config.pad_token_id, device, left)
                with self._recipe.autocast(device):
                    logits = model(**inputs, return_dict=True).logits.float()
                optimiser.zero_grad()
                F.cross_entropy(logits, torch.from_numpy(labels[0, rows]).to(device)).backward()
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
                advance(1)
        optimiser.zero_grad()

    def predict(self, tokens: Tokens, rows: np.ndarray) -> np.ndarray:
        with self._recipe.autocast(device_of(self._model)):
            return probabilities(self._model, tokens.take(rows[0]))[None]

    def export(self) -> Any:
        return self._model.eval()
