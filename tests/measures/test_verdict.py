"""The verdict on simulated retraining, in which the true effect of each example is known."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from iaeval_captum.measures.faithfulness import lds_by_subset, noise_ceiling, stratified_subsets
from iaeval_captum.measures.statistics import crossed_test
from iaeval_captum.measures.summary import summarise_lds
from iaeval_captum.measures.verdict import recommend
from iaeval_captum.report.verdict import sentences

TRAIN = 600
LABELS = np.arange(TRAIN) % 2


class World:
    """Each subset pushes all test examples towards one class, by a drift that no score predicts."""

    def __init__(self, seed, tests=30, subsets=20, noise=0.5, drift=1.5):
        self.rng = rng = np.random.default_rng(seed)
        self.sign = np.where(rng.random(tests) < 0.75, 1, -1)[:, None]
        self.match = np.where(LABELS, 1, -1) * self.sign
        self.effects = rng.normal(size=(tests, TRAIN)) / (TRAIN / 4) ** 0.5
        self.subsets = stratified_subsets(LABELS, subsets, seed=rng)
        outputs = self.effects[:, self.subsets].sum(-1) + drift * self.sign * rng.normal(
            size=subsets
        )
        self.outputs = outputs.T + rng.normal(scale=noise, size=(2, subsets, tests))

    def noise(self):
        return self.rng.normal(size=self.effects.shape)

    def fakes(self):
        length = self.rng.random(TRAIN)
        return {
            "label": self.match,
            "label and length": self.match * length,
            "fixed": np.tile(self.rng.random(TRAIN), (len(self.sign), 1)),
            "noise": self.noise(),
            "negative": -self.effects,
        }

    def judge(self, methods):
        controls = {"random": self.noise(), "same_label": self.match + self.noise()}
        values = {
            name: {"lds": lds_by_subset(scores, self.subsets, self.outputs)}
            for name, scores in ({"signed_tfidf": self.noise()} | controls | methods).items()
        }
        results = summarise_lds([values]) | {
            "ceiling": noise_ceiling(self.outputs),
            "settings": {"test_size": len(self.sign), "subsets": len(self.subsets)},
        }
        return results | {"verdict": recommend(results)}


def test_fakes_are_recommended_in_at_most_five_percent_of_runs():
    worlds = map(World, range(60))
    assert sum(bool(own.judge(own.fakes())["verdict"]["recommended"]) for own in worlds) <= 3


def test_intervals_allow_for_the_subsets_that_test_examples_share():
    errors = {"crossed": 0, "by test example": 0}
    for world in map(World, range(200)):
        values = lds_by_subset(world.fakes()["label and length"], world.subsets, world.outputs)
        errors["crossed"] += crossed_test(values[None])["p"] < 0.05
        errors["by test example"] += ttest_1samp(values.mean(0), 0).pvalue < 0.05
    assert errors["crossed"] <= 14
    assert errors["by test example"] > 100


def test_the_best_and_its_equals_are_recommended_and_a_weaker_method_is_not():
    world = World(0, tests=60, subsets=60, drift=0.5)
    spread = world.effects.std()
    blurs = {"weak": 2, "good": 0.3, "as good": 0.3}
    results = world.judge({n: world.effects + b * spread * world.noise() for n, b in blurs.items()})
    assert results["methods"]["weak"]["lds"]["low"] > 0
    assert set(results["verdict"]["recommended"]) == {"good", "as good"}
    assert results["verdict"]["beats_word_overlap"]
    use, trust, then = sentences(results)
    assert use.startswith(f"Use {results['verdict']['best']} (or ")
    assert "a good guide" in trust and "is better than plain word overlap" in trust
    assert "--analysis removal" in then


def test_a_winner_that_word_overlap_beats_is_said_to_be_worse():
    world = World(0, tests=60, subsets=60, drift=0.5)
    blurred = world.effects + 2 * world.effects.std() * world.noise()
    results = world.judge({"mine": blurred, "signed_tfidf": world.effects})
    assert results["verdict"]["recommended"] == ["mine"]
    assert results["verdict"]["beats_word_overlap"] is False
    assert "worse than plain word overlap" in sentences(results)[1]


@pytest.mark.parametrize(
    ("options", "reason", "advice"),
    [
        ({"tests": 5}, "too_few_test_examples", "--test-size"),
        ({"subsets": 6}, "too_few_subsets", "--subsets"),
        ({"noise": 30}, "low_ceiling", "--repeats"),
        ({}, "no_better_than_a_control", "--method"),
    ],
)
def test_an_empty_verdict_says_why(options, reason, advice):
    world = World(0, **options)
    results = world.judge({"mine": world.noise()})
    assert results["verdict"]["reasons"] == [reason]
    assert advice in sentences(results)[2]


def test_a_method_that_labels_alone_beat_is_not_called_lucky():
    world = World(0, drift=0.5)
    blurred = world.effects + world.effects.std() * world.noise()
    results = world.judge({"mine": blurred, "same_label": world.effects})
    reached = results["methods"]["same_label"]["lds"]["mean"]
    assert sentences(results)[1].endswith(f"labels alone reach {reached:.2f}.")
    assert sentences(world.judge({"mine": world.noise()}))[1].endswith("may be luck.")
