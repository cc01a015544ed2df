"""The packed pass drops what the stock model drops, as often."""

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from small_models import random_classifier
from torch import nn

from iaeval_captum.models import packed
from iaeval_captum.models.anatomy import anatomy_of
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.retraining.dropout import Dropout

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
TINY = {"hidden_size": 8, "intermediate_size": 8}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.9])
def test_elements_drop_independently_at_the_rate(rate, device):
    drop, ones = Dropout(0), torch.ones(50_001, 3, device=device)
    first, second = (drop(ones, rate).flatten().cpu().numpy() for _ in range(2))
    assert np.unique(first) == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    lanes = np.hstack([values[:150_000].reshape(-1, 4) for values in (first, second)]) == 0
    error = 4.5 / np.sqrt(len(lanes))
    assert np.abs(lanes.mean(0) - rate).max() < error * np.sqrt(rate * (1 - rate))
    assert np.abs(np.corrcoef(lanes.T) - np.eye(8)).max() < error


def test_nothing_drops_at_a_rate_of_zero():
    values = torch.ones(9, 2)
    assert Dropout(0)(values, 0.0) is values


def test_a_models_mask_is_the_same_beside_longer_models():
    alone = Dropout(0)(torch.ones(5, 8), 0.5)
    for own in Dropout(0, models=2)(torch.ones(18, 8), 0.5).chunk(2):
        assert torch.equal(own[:5], alone)


@pytest.mark.parametrize("family", ["bert", "electra", "distilbert"])
@torch.no_grad()
def test_each_dropout_alone_spreads_the_logits_as_in_the_stock_model(family):
    sizes = {"dim": 8, "hidden_dim": 8} if family == "distilbert" else TINY
    model = random_classifier(family, initializer_range=0.5, **sizes).train()
    places = {name: part for name, part in model.named_modules() if isinstance(part, nn.Dropout)}
    # The last, longer example makes the others need a mask.
    tokens = Tokens.from_rows([[2, 5, 9]] * 2000 + [[2, 6, 7, 3]])
    inputs = tokens.padded(0, model.device)
    assert len(places) >= 6
    for name, chosen in places.items():
        for place in places.values():
            place.p = 0.3 if place is chosen else 0.0
        anatomy = anatomy_of(model)
        embedded = packed.embed(anatomy, tokens)
        layout = packed.Layout(tokens.offsets, embedded)
        ours = packed.forward(anatomy, embedded, layout, Dropout(0))[1][:-1, 0]
        with seeded(0):
            stock = model(**inputs).logits[:-1, 0]
        assert stock.std() > 1e-3, name
        # Rounding keeps float noise from splitting the outcomes that the two share.
        gap = ks_2samp(ours.round(decimals=3), stock.round(decimals=3), method="asymp")
        assert gap.pvalue > 1e-3, name
        assert abs(ours.std() / stock.std() - 1) < 0.15, name
