"""Each method's datamodeling score and removal effect, against real retraining.

    IAEVAL_DATA=data python tests/benchmarks/leaderboard.py EXPERIMENT [METHOD ...] [--removal]

The retrained models' outputs are kept in `retrained/`, so a further method costs no fine-tune for
its LDS. Delete a file there to compute it again. `kernel+5` is the kernel over five models that
were trained on other halves.
"""

import argparse
import os
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from experiments import DRAWS, EXPERIMENTS, Draw, Rte
from transformers.utils import logging

from iaeval_captum import FeatureStore, Retrainer, plugins
from iaeval_captum.measures.faithfulness import faithfulness

METHODS = ["kernel", "kernel+5", "ekfac", "trak", "tracin", "gs", "bm25", "embedding"]
KEPT = Path(__file__).parent / "retrained"


class Leaderboard:
    def __init__(self, draw, device=None):
        self.draw, self._device = draw, device
        self.main = self.retrainer(draw.seed)
        self.train, self.tests = (
            self.main.task.encode_all(self.main.tokenizer, records, self.main.max_length)
            for records in (draw.train, draw.tests)
        )

    @cached_property
    def model(self):
        return self.main.fit()

    def retrainer(self, seed):
        experiment = self.draw.experiment
        options = {"seed": seed, "new_head": True, "cache": True, "device": self._device}
        return Retrainer(experiment.base, self.draw.train, **experiment.recipe, **options)

    def outputs(self, seeds):
        """The true label's number after retraining on each half: (seeds, subsets, tests)."""
        if isinstance(self.draw, Rte):
            return self.draw.outputs
        return np.stack([self.retrained(seed) for seed in self.draw.seeds[:seeds]])

    def retrained(self, seed):
        path = KEPT / f"{self.draw.name}-{seed}.npy"
        if not path.exists():
            found = self.retrainer(seed).outputs(self.draw.subsets, self.tests)
            KEPT.mkdir(exist_ok=True)
            np.save(path, found)
        return np.load(path)

    def scores(self, spec):
        """The score matrix, and the seconds that this first query took."""
        name, options = plugins.parse_spec(spec.removesuffix("+5"))
        if spec.endswith("+5"):
            halves = zip(self.draw.ensemble_seeds, self.draw.ensemble_subsets, strict=True)
            options["checkpoints"] = [self.retrainer(seed).fit(half) for seed, half in halves]
            options["checkpoints_load_func"] = lambda m, other: m.load_state_dict(
                other.state_dict()
            )
        plugins.check("influence_method", name, options)  # imports are not timed
        store = FeatureStore(self.model, self.train)
        start = time.perf_counter()
        scores = plugins.influence_method(name, self.model, store, **options).influence(self.tests)
        return torch.as_tensor(scores).cpu().numpy(), time.perf_counter() - start

    def removal(self, scores, tests):
        """How far the output falls without the top 1%, and how far the scores say it will."""
        tops = np.argsort(-scores[:tests], kind="stable")[:, : len(self.train) // 100]
        before = self.main.outputs([[]], self.tests[:tests], without=True)[0]
        after = self.main.outputs(list(tops), self.tests[:tests], without=True, paired=True)[:, 0]
        return before - after, np.take_along_axis(scores[:tests], tops, 1).sum(1)


def slope(scores, subsets, outputs):
    """The change in a retrained output for each unit of summed score. 1 is calibrated."""
    sums = np.stack([scores[:, subset].sum(1) for subset in subsets])
    sums, found = sums - sums.mean(0), outputs.mean(0) - outputs.mean((0, 1))
    return (sums * found).sum() / np.square(sums).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[*EXPERIMENTS, "rte"])
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--draw", choices=DRAWS, default="report")
    parser.add_argument("--seeds", type=int, default=4, help="retrainings of each half")
    parser.add_argument("--removal", type=int, default=0, help="test examples to retrain for")
    parser.add_argument("--device")
    options = parser.parse_args()
    logging.set_verbosity_error()
    data, name = Path(os.environ["IAEVAL_DATA"]), options.experiment
    draw = Rte(data) if name == "rte" else Draw(data, name, options.draw)
    board = Leaderboard(draw, options.device)
    outputs = board.outputs(options.seeds)
    print("| Method | LDS | 95% interval | Ceiling | Slope | Seconds | Fall | Predicted fall |")
    for spec in options.methods:
        scores, seconds = board.scores(spec)
        found = faithfulness(scores, draw.subsets, outputs)
        cells = [spec, "{lds:.3f} | {low:.2f} to {high:.2f} | {ceiling!s:.4}".format(**found)]
        cells += [f"{slope(scores, draw.subsets, outputs):.3g}", f"{seconds:.1f}"]
        if options.removal:
            falls, predicted = board.removal(scores, options.removal)
            error = 1.96 * falls.std(ddof=1) / len(falls) ** 0.5
            cells += [f"{falls.mean():.2f} ± {error:.2f}", f"{predicted.mean():.3g}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
