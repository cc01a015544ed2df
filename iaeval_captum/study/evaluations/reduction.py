"""Data reduction: is the evidence for a target set enough to learn that set from?"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.checks import reduced_set
from iaeval_captum.measures.statistics import Bootstrap
from iaeval_captum.measures.summary import adjusted, summarise
from iaeval_captum.measures.verdict import CONTROLS
from iaeval_captum.study.evaluations.base import Evaluation, FineTunes, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import draw
from iaeval_captum.study.trial import Trial

_TARGETS = 500


@dataclass
class Reduction(Evaluation):
    """Each subset is trained as a full model of its size would be, as is a random set that size."""

    name, suits, needs = "reduction", "class", "recipe"
    k: int = 10
    targets: int | None = None

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        train, test = len(setup.source.train), len(setup.source.test)
        self._count("k", self.k, train)
        if self.targets is None:  # so that no subset is most of the training set
            self.targets = min(_TARGETS, test, max(2, train // (2 * self.k)))
        size = min(train, self.k * self._count("targets", self.targets, test, least=2))
        order = draw("targets", setup.settings.seed).permutation(test)
        self._rows = np.sort(order[: self.targets])
        count = 2 * len(setup.methods) + len(setup.controls.names)
        recipe, seeds = setup.models.start.recipe_for(size), setup.settings.seeds
        return Work(large=[FineTunes(recipe, size, count, seeds, self.targets, False)])

    def measure(self, trial: Trial) -> Measured:
        base, source, seed = trial.setup.models.start, trial.setup.source, trial.seed
        rows = self._rows
        subsets = {name: reduced_set(trial.top(name, self.k, rows)) for name in trial.setup.names}
        order = draw("matched", seed).permutation(len(source.train))
        jobs = {(name, "accuracy"): subset for name, subset in subsets.items()} | {
            (name, "matched"): order[: len(subset)]
            for name, subset in subsets.items()
            if name not in CONTROLS
        }
        recipes = {job: base.recipe_for(len(subset)) for job, subset in jobs.items()}
        texts = [source.test_texts[row] for row in rows]
        right: dict[tuple[str, str], np.ndarray] = {}
        for recipe in {own["epochs"]: own for own in recipes.values()}.values():
            alike = [job for job in jobs if recipes[job] == recipe]
            found = base.retrainer(seed, recipe).predict(
                [jobs[job] for job in alike], texts, trial.setup.show
            )
            right |= zip(alike, 100.0 * (found.argmax(-1) == source.test_labels[rows]), strict=True)
        return Measured(
            {name: {"accuracy": right[name, "accuracy"]} for name in subsets},
            {
                "matched": {name: own for (name, key), own in right.items() if key == "matched"},
                "full": 100.0 * (trial.all_probabilities.argmax(1) == source.test_labels)[rows],
                "subsets": subsets,
            },
        )

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        summary = summarise([seed.values for seed in seeds], binary=["accuracy"])
        bootstrap, gains = Bootstrap(len(seeds), len(self._rows)), []
        for name, figures in summary["methods"].items():
            figures["sizes"] = [len(seed.extra["subsets"][name]) for seed in seeds]
            if name not in CONTROLS:
                own = np.stack([seed.values[name]["accuracy"] for seed in seeds])
                matched = np.stack([seed.extra["matched"][name] for seed in seeds])
                figures["matched"] = bootstrap.summarise(matched, binary=True)
                figures["gain"] = bootstrap.compare(own, matched)
                gains.append(figures["gain"])
        adjusted(gains)
        setup, first = trial.setup, seeds[0].extra["subsets"]
        full = np.stack([seed.extra["full"] for seed in seeds])
        return summary | {
            "full": bootstrap.summarise(full, binary=True),
            "target_rows": self._rows.tolist(),
            "subsets": {
                method.name: setup.source.train_rows[first[method.name]].tolist()
                for method in setup.methods
            },
        }

    def files(self, setup: Setup) -> list[str]:
        """Numbered, since names that differ only in punctuation or case would share a file."""
        stems = (re.sub(r"\W+", "-", method.name)[:40].strip("-") for method in setup.methods)
        return [f"subset-{place}-{stem}.jsonl" for place, stem in enumerate(stems, 1)]

    def export(self, setup: Setup, summary: dict[str, Any]) -> list[str]:
        source = setup.source

        def line(row: int) -> str:
            record = source.train.records[row]
            label = source.train.names[source.train_labels[row]]
            return json.dumps(record | {"label": label}, ensure_ascii=False) + "\n"

        return [
            "".join(map(line, np.searchsorted(source.train_rows, rows)))
            for rows in summary["subsets"].values()
        ]
