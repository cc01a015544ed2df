"""The RPS refit, beside dattri's. It needs `pip install --no-deps dattri`."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import torch
from torch.nn import functional as F

from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.last_layer.refit import refit

L2 = 0.003
STEPS = 100  # dattri allows 3,000 by default, so the ratio is a lower bound


def features(rows, width=768, device="cpu"):
    """Random, but like a fine-tuned pooler's: bounded, with a few strong directions."""
    generator = torch.Generator().manual_seed(0)
    mixing = torch.randn(64, width, generator=generator) / torch.arange(1, 65)[:, None]
    result = torch.empty(rows, width)
    for part in result.split(4096):
        signal = torch.randn(len(part), 64, generator=generator) @ mixing
        torch.tanh(signal + 0.1 * torch.randn(part.shape, generator=generator), out=part)
    head = 0.008 * torch.stack([mixing[0], -mixing[0]])
    return result.to(device), head.to(device)


def run(bench):
    if (dattri := find_spec("dattri")) is None:
        print("| RPS refit: dattri is not installed | | | | | |")
        return
    # Its `algorithm` package imports optional libraries that this one file does not need.
    theirs = runpy.run_path(Path(dattri.origin).parent / "algorithm/utils.py")["rps_finetune_theta"]
    x, head = features(65_536, device=bench.device)
    logits = x @ head.T
    targets = logits.double().softmax(1)

    def loss(z):
        return -(targets.T * z.T.log_softmax(0)).sum()

    def distance(weights):
        """Between the weights and the sum of their representers, relative to the weights."""
        weights = weights.double()
        errors = (x.double() @ weights).softmax(1) - targets
        return float((x.double().T @ errors / (2 * L2 * len(x)) + weights).norm() / weights.norm())

    ours, found = min(
        (
            bench.timed(lambda: refit(Activations(x, logits, None, False), loss, L2))
            for _ in range(2)
        ),
        key=lambda run: run[0],
    )
    seconds, rough = bench.timed(
        lambda: theirs(x, logits, head.clone(), F.cross_entropy, L2, STEPS, str(bench.device))
    )
    note = f"from convergence; dattri is {distance(rough.T):.0e} away after {STEPS} steps"
    bench.report("RPS refit, 65,536 × 768; dattri", seconds, ours, distance(found), 1e-4, note)
