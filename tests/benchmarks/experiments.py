"""The data and recipes on which attribution methods are set against real retraining.

Each experiment has two draws that share no training row, test row, seed or subset. Designs and
defaults are chosen on `tune`, and figures are reported on `report`.
"""

import csv
import json
from dataclasses import dataclass

import numpy as np
from harness import BERT, TINY

from iaeval_captum.measures.faithfulness import stratified_subsets

PYTHIA = "EleutherAI/pythia-14m"
DRAWS = ("tune", "report")
TESTS, SUBSETS, SEEDS, ENSEMBLE = 100, 80, 4, 5


def _rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in file]
        tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
        return list(csv.DictReader(file, **(tabs if path.suffix == ".tsv" else {})))


def _sst2(data):
    return [
        [
            {"text": row["sentence"].strip(), "label": int(row["label"])}
            for row in _rows(data / name)
        ]
        for name in ("sst2/train.tsv", "sst2/dev.tsv")
    ]


def _banking77(data):
    splits = [_rows(data / "banking77" / name) for name in ("train.csv", "test.csv")]
    classes = sorted({row["category"] for row in splits[0]})
    return [
        [{"text": row["text"], "label": classes.index(row["category"])} for row in rows]
        for rows in splits
    ]


def _mnli(data):
    return [
        [
            {"text": row["document"], "text_pair": row["query"], "label": int(row["label"])}
            for row in _rows(data / name)
        ]
        for name in ("mnli/train.jsonl", "mnli/dev.jsonl")
    ]


def _gsm8k(data):
    return [
        [{"prompt": row["question"], "completion": "\n" + row["answer"]} for row in _rows(data / n)]
        for n in ("gsm8k/train.jsonl", "gsm8k/test.jsonl")
    ]


@dataclass(frozen=True)
class Experiment:
    """`recipe` holds `Retrainer`'s arguments."""

    read: object
    base: str
    rows: int
    recipe: dict


def _recipe(epochs, learning_rate, **others):
    usual = {"batch_size": 32, "schedule": "linear"}
    return usual | {"epochs": epochs, "learning_rate": learning_rate} | others


EXPERIMENTS = {
    "sst2": Experiment(_sst2, TINY, 2000, _recipe(3, 3e-4)),
    # 77 classes take more training before a model learns them.
    "banking77": Experiment(_banking77, TINY, 2000, _recipe(10, 1e-3)),
    "mnli": Experiment(_mnli, TINY, 2000, _recipe(3, 3e-4)),
    "gsm8k": Experiment(_gsm8k, PYTHIA, 500, _recipe(3, 1e-4, batch_size=16, max_length=256)),
}


class Draw:
    """Training and test records, and the subsets and seeds of all the models."""

    def __init__(self, data, name, draw):
        self.name, self.experiment = f"{name}-{draw}", EXPERIMENTS[name]
        place, rng = DRAWS.index(draw), np.random.default_rng(0)
        self.train, self.tests = (
            [rows[row] for row in rng.permutation(len(rows))[place * size : (place + 1) * size]]
            for rows, size in zip(
                self.experiment.read(data), (self.experiment.rows, TESTS), strict=True
            )
        )
        labels = [row.get("label", 0) for row in self.train]
        halves = stratified_subsets(labels, SUBSETS + ENSEMBLE, seed=[1, place])
        #: The halves that are retrained on, and other ones for an ensemble.
        self.subsets, self.ensemble_subsets = halves[:SUBSETS], halves[SUBSETS:]
        self.seed, *others = range(100 * place, 100 * place + 1 + SEEDS + ENSEMBLE)
        self.seeds, self.ensemble_seeds = others[:SEEDS], others[SEEDS:]


class Rte:
    """BERT-base on RTE, whose subsets and retraining results are kronfluence's published ones."""

    name, seed = "rte", 0
    experiment = Experiment(
        None, BERT, 2432, _recipe(3, 2e-5, schedule="constant", weight_decay=0.01, precision="bf16")
    )

    def __init__(self, data):
        def record(row):
            label = int(row["label"] != "entailment")
            return {"text": row["sentence1"], "text_pair": row["sentence2"], "label": label}

        self.train = list(map(record, _rows(data / "rte/train.tsv")[: self.experiment.rows]))
        self.tests = list(map(record, _rows(data / "rte/dev.tsv")))
        published = np.load(data / "rte/retrained.npz")
        self.subsets = [np.flatnonzero(mask) for mask in published["masks"]]
        self.outputs = published["margins"][None]  # the mean of five seeds
