"""Methods that never read the model, judged against real retraining. None should be recommended.

IAEVAL_DATA=data python tests/benchmarks/fakes.py sst2 --seeds 3
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from experiments import EXPERIMENTS
from sklearn.feature_extraction.text import TfidfVectorizer

from iaeval_captum import Retrainer, run_study

TRAIN, TESTS = 1000, 40


def text_of(record):
    return " ".join(record[key] for key in ("text", "text_pair") if key in record)


def fakes(train, tests, predicted, tokenizer, rng):
    texts = list(map(text_of, train))
    match = np.where(predicted[:, None] == [record["label"] for record in train], 1.0, -1.0)
    terms = TfidfVectorizer().fit(texts)
    overlap = (terms.transform(map(text_of, tests)) @ terms.transform(texts).T).toarray()
    return {
        "label": match,
        "label and words": match * [len(text.split()) for text in texts],
        "label and characters": match * [len(text) for text in texts],
        "label and tokens": match * [len(ids) for ids in tokenizer(texts)["input_ids"]],
        "fixed": np.tile(rng.random(len(train)), (len(tests), 1)),
        "noise": rng.random(match.shape),
        "negative": -match * overlap,
    }


def judge(experiment, splits, seed):
    rng = np.random.default_rng(seed)
    train, tests = (
        [rows[row] for row in rng.permutation(len(rows))[:size]]
        for rows, size in zip(splits, (TRAIN, TESTS), strict=True)
    )
    trainer = Retrainer(experiment.base, train, **experiment.recipe, seed=seed, new_head=True)
    model = trainer.fit()
    pairs = [tuple(own[key] for key in own if key != "label") for own in tests]
    predicted = trainer.predict([range(TRAIN)], pairs)[0].argmax(1)
    methods = fakes(train, tests, predicted, trainer.tokenizer, rng)
    with tempfile.TemporaryDirectory() as out:
        options = {"seed": seed, "seeds": 1, "filter": False, "show_progress": False, "out": out}
        data = {"train": train, "test": tests, "model": model, "methods": methods}
        return run_study(requirements="faithfulness", **data, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=("sst2", "mnli"))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    experiment = EXPERIMENTS[options.experiment]
    splits = experiment.read(Path(os.environ["IAEVAL_DATA"]))
    for seed in range(options.seeds):
        results = judge(experiment, splits, seed)
        figures = (f"{name} {own['lds']['mean']:.2f}" for name, own in results["methods"].items())
        print(f"Seed {seed}: recommended {results['verdict']['recommended']}", flush=True)
        print(*figures, sep=", ", flush=True)


if __name__ == "__main__":
    main()
