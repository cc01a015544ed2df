"""The `faithfulness` module, on an additive model whose true scores are known."""

import numpy as np
import pytest
import torch

from iaeval_captum import InputError, load
from iaeval_captum.measures.faithfulness import faithfulness, stratified_subsets

rng = np.random.default_rng(0)
LABELS, TRUTH = np.arange(20) % 2, rng.normal(size=(6, 20))
SUBSETS = stratified_subsets(LABELS, 30)
MASKS = np.stack([np.isin(np.arange(20), subset) for subset in SUBSETS])
OUTPUTS = (TRUTH @ MASKS.T)[:, None] + rng.normal(size=(6, 4, 30))


def compute(**changes):
    return load("faithfulness").compute(
        **{"scores": TRUTH, "outputs": OUTPUTS, "subsets": SUBSETS} | changes
    )


def test_true_scores_reach_the_ceiling_and_labels_alone_get_nothing():
    result = compute()
    assert result == faithfulness(TRUTH, SUBSETS, OUTPUTS.transpose(1, 2, 0))
    assert result["low"] < result["lds"] == pytest.approx(result["ceiling"], abs=0.05)
    assert compute(scores=-TRUTH)["lds"] == pytest.approx(-result["lds"])
    assert compute(scores=np.tile(LABELS, (6, 1)))["lds"] == 0
    assert compute(outputs=OUTPUTS.mean(1)) == result | {"ceiling": None}


@pytest.mark.parametrize("subsets", [MASKS, MASKS * 1, torch.tensor(MASKS * 1.0), SUBSETS.tolist()])
def test_masks_and_indices_are_the_same_subsets(subsets):
    assert compute(subsets=subsets) == compute()


def test_examples_can_arrive_one_at_a_time():
    module = load("faithfulness", subsets=SUBSETS)
    for scores, outputs in zip(torch.tensor(TRUTH), OUTPUTS, strict=True):
        module.add(scores=scores, outputs=outputs)
    assert module.compute() == compute()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subsets": None}, "needs subsets"),
        ({"outputs": None, "texts": list("abcdef")}, "of your own need outputs"),
        ({"subsets": SUBSETS[1:]}, "equally many"),
        ({"subsets": SUBSETS + 1}, "from 0 to 19"),
        ({"subsets": SUBSETS // 2}, "at most once"),
        ({"subsets": MASKS[:, 1:]}, "a mask of 19"),
        ({"outputs": OUTPUTS[:, 0].T}, "one row for each example"),
    ],
)
def test_parts_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        compute(**changes)
