import numpy as np
import pytest
from scipy.stats import binom

from iaeval_captum.gec.comparison import compare_systems, paired_tests
from iaeval_captum.gec.corpus import from_texts
from iaeval_captum.gec.run import run_gec
from iaeval_captum.measures.statistics import holm


def length(sources, hypotheses):
    return list(map(len, hypotheses))


def commas(sources, hypotheses):
    return [-text.count(",") for text in hypotheses]


def results(**settings):
    sources = [f"Well student {n} go home" for n in range(40)]
    plain = [text.replace("go", "goes") for text in sources]
    fussy = [text.replace("Well", "Well,") for text in plain]
    corpus = from_texts("", sources, {"plain": plain, "fussy": fussy, "same": plain}, [fussy])
    return run_gec(corpus, [length, commas], save=False, show_progress=False, **settings)


def test_a_gap_is_found_and_traced_to_its_error_type():
    found = results()["comparison"]
    pairs = {(p["measure"], p["better"], p["worse"]): p for p in found["pairs"]}
    gap = pairs["length", "fussy", "plain"]
    assert (gap["difference"], gap["low"], gap["high"], gap["significant"]) == (1, 1, 1, True)
    assert {kind: part["difference"] for kind, part in gap["types"].items()} == {"PUNCT": 1}
    assert gap["p"] < gap["p_holm"] < 1e-6
    assert pairs["F0.5", "fussy", "plain"]["difference"] == pytest.approx(1 - 5 / 6)
    assert (pairs["length", "plain", "same"]["p"], pairs["commas", "plain", "fussy"]["high"]) == (
        1,
        1,
    )


def test_edits_on_which_metrics_disagree_are_counted_and_shown():
    (found,) = results()["comparison"]["disagreements"]
    assert (found["edits"], found["types"]) == (160, {"PUNCT": {"edits": 40, "opposed": 40}})
    assert found["examples"][0]["values"] == [pytest.approx(1 / 3), -1]


def test_a_signature_holds_the_settings_and_a_repeat_gives_the_same():
    first = results(seed=3)
    assert first["signatures"]["length"].startswith(
        "metric:length|edits:levenshtein|method:auto|budget:256|seed:3|whole:no|keep_spacing:no|nrefs:1|"
    )
    fields = dict(field.split(":") for field in first["signatures"]["length"].split("|"))
    again = results(method=fields["method"], budget=int(fields["budget"]), seed=int(fields["seed"]))
    assert compare_systems(again) == first["comparison"]
    assert results()["signatures"] != first["signatures"]


def false_alarms(draw, size, systems, trials):
    """How often some test among equal systems, overall or by type, is called significant."""
    rng, alarms = np.random.default_rng(0), 0
    for trial in range(trials):
        difficulty = rng.lognormal(size=(size, 1))
        parts = {str(n): difficulty * draw(rng, (size, 2)) for n in range(systems)}
        tables = {name: np.column_stack([own.sum(1), own]) for name, own in parts.items()}
        tests = [t for *_, own in paired_tests(tables, lambda totals: totals, trial) for t in own]
        alarms += min(holm([test["p"] for test in tests])) <= 0.05
    return alarms / trials


def test_equal_systems_differ_at_most_one_time_in_twenty():
    draws = lambda rng, shape: rng.normal(size=shape), lambda rng, shape: rng.pareto(1, shape)
    cases = (6, 2), (40, 2), (40, 4)
    rates = [false_alarms(draw, *case, trials=100) for draw in draws for case in cases]
    assert np.mean(rates) <= 0.05
    assert max(rates) <= binom.ppf(0.99, 100, 0.05) / 100
