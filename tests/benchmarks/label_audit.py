"""Flip 10% of a training set's labels, fine-tune once, and see which ranking finds them.

python tests/benchmarks/label_audit.py SST-2/train.tsv
"""

import argparse

import numpy as np
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from torch.nn import functional as F

from iaeval_captum import InfluenceFunction, KernelInfluence, RepresenterPointSelection
from iaeval_captum.data import read_corpus
from iaeval_captum.explain.inputs import Inputs
from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.explain.scoring import feature_store


def flip(path, size, seed):
    train = read_corpus(path, path).train
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(train.texts))[:size])
    flipped = rng.permutation(len(rows)) < len(rows) // 10
    classes = train.labels.max() + 1
    labels = (train.labels[rows] + flipped * rng.integers(1, classes, len(rows))) % classes
    return [train.texts[row] for row in rows], labels, flipped


def rankings(full):
    default = suspicion(full)
    model, store, labels = full.model, feature_store(full), full.labels
    seen = store.training(None)
    logits, features = seen.logits.double().cpu(), seen.features.double().cpu().numpy()
    regression = LogisticRegression(max_iter=1000)
    held_out = cross_val_predict(regression, features, labels, cv=5, method="predict_proba")
    rps = RepresenterPointSelection(model, store, targets="labels")
    kernel = KernelInfluence(model, store)
    own, vectors = kernel.self_influence().cpu().numpy(), kernel.compute_intermediate_quantities
    # What all the other examples add to the log-odds of an example's label.
    support = vectors(store.dataset, test=True) @ vectors(store.dataset, aggregate=True)[0]
    support = support.cpu().numpy() - own
    return {
        "iaeval audit": default,
        "Loss": F.cross_entropy(logits, seen.labels.cpu(), reduction="none"),
        "Held-out probability": -held_out[np.arange(len(labels)), labels],
        "Kernel self influence": own,
        "Kernel support": -support,
        "audit + kernel support": zscore(default) - zscore(support),
        "RPS self influence": rps.self_influence().cpu(),
        "IF self influence": InfluenceFunction(model, store).self_influence().cpu(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", nargs="+")
    parser.add_argument("--size", type=int, help="use a random sample")
    parser.add_argument("--seed", type=int, default=0, help="of the sample and the flips")
    parser.add_argument("--epochs", type=int)
    options = parser.parse_args()
    for path in options.train:
        measure(path, options)


def measure(path, options):
    texts, labels, flipped = flip(path, options.size, options.seed)
    full = Inputs((texts, labels), {"full_epochs": options.epochs}).models().trained(0, show=False)
    print(f"{path}: {flipped.sum():,} of {len(flipped):,} labels flipped")
    print(f"{'':<24}{'AUC':>8}{'AP':>8}{'Found':>8}")
    for name, scores in rankings(full).items():
        found = flipped[np.argsort(-np.asarray(scores), kind="stable")[: flipped.sum()]].mean()
        figures = roc_auc_score(flipped, scores), average_precision_score(flipped, scores), found
        print(f"{name:<24}" + "".join(f"{figure:8.4f}" for figure in figures))


if __name__ == "__main__":
    main()
