"""On a GPU, a training step neither waits for the device nor copies to it."""

import numpy as np
import pytest
import torch
from stand_in import StandIn

from iaeval_captum.models import transfers


@pytest.mark.parametrize(
    ("name", "family", "options"),
    [
        ("classification", "roberta", {"max_grad_norm": 1.0}),
        ("token-classification", "bert", {"lora": 2}),
        ("causal-lm", "gpt_neox", {}),
    ],
)
def test_more_steps_bring_no_more_waits_or_transfers(records, name, family, options):
    data = records(name, family, dropout=0.1, num_hidden_layers=1)

    def events(epochs):
        with StandIn() as gpu:
            retrainer = data.retrainer(device=gpu.device, epochs=epochs, group_size=2, **options)
            retrainer.outputs([range(4), range(4, 8)], data.tests[:1])
        # In a model's own forward pass, transformers looks whether the batch has any padding.
        waits = [place for place in gpu.waits if retrainer.tuned or "masking_utils" not in place]
        return waits, gpu.transfers

    events(1)  # the dropout sequence is sent once for each seed
    assert events(3) == events(1)


def test_the_stand_in_notices_what_a_gpu_would_suffer():
    with StandIn() as gpu:
        values = torch.ones(3).to(gpu.device)
        assert values.sum().item() == 0
        assert (len(gpu.transfers), len(gpu.waits)) == (1, 1)
        for fault in (values.double, values.nonzero, lambda: values + torch.ones(3)):
            with pytest.raises(AssertionError):
                fault()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_arrays_that_are_sent_together_arrive_whole(monkeypatch, device):
    monkeypatch.setattr(transfers, "_BLOCK_BYTES", 64)
    arrays = [np.arange(n * 3).astype(t).reshape(n, 3).T for n in range(6) for t in "?ifl"]
    blocks = transfers._Blocks(torch.device(device))
    sent = list(map(blocks, arrays))
    blocks.flush()
    if device != "cpu":
        sent += transfers.sent_ahead(arrays, lambda one, send: send(one), torch.device(device))
    for tensor, array in zip(sent, arrays * 2, strict=False):
        np.testing.assert_array_equal(tensor.cpu().numpy(), array, strict=True)
