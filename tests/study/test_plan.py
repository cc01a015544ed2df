"""The time estimate, the progress bars, and full models on workers."""

import threading

import pytest
from interruptions import examples, save_base
from studies import QUICK

from iaeval_captum import run_study
from iaeval_captum.runtime import progress
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.runtime.workers.pool import InProcess
from iaeval_captum.study import plan


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = save_base(tmp_path / "base")
    usual = QUICK | {"base": base, "encoder": base, "train": examples(24, 0)}
    usual |= {"test": examples(6, 1), "methods": ["gs"], "filter": False, "cache": False}
    return lambda **options: run_study(**usual | {"requirements": "stability"} | options)


@pytest.mark.parametrize("total", [10, 1000, 10**7])
def test_the_cost_of_starting_is_counted_once_and_samples_stay_short(total, monkeypatch):
    now = [0.0]

    def work(units):
        now[0] += 0.3 + 0.01 * units

    monkeypatch.setattr(plan, "perf_counter", lambda: now[0])
    monkeypatch.setattr(plan, "_PROBE_SECONDS", 2.0)
    found = plan._extrapolated(lambda units: (units, lambda: work(units)), 16, total)
    assert found == pytest.approx(0.3 + 0.01 * total)
    assert now[0] < 15


def test_the_estimate_has_every_stage(study, monkeypatch):
    monkeypatch.setattr(plan, "_PROBE_SECONDS", 0.01)
    requirements = ["faithfulness", "sufficiency", "completeness", "stability"]
    found = study(requirements=requirements, analyses="mislabels", filter=True, dry_run=True)
    stages = found["plan"]["stages"]
    assert set(stages) == {*requirements, "start", "filter", "full models", "scores", "mislabels"}
    assert min(stages.values()) > 0
    assert found["plan"]["seconds"] == pytest.approx(sum(stages.values()))


def test_the_seeds_full_models_go_to_the_workers_together(study, monkeypatch):
    alone, pools = study(seeds=3, analyses="mislabels"), []

    def pool(resources, job, home, seconds, memory, tasks):
        pools.append((type(job).__name__, tasks))
        return InProcess(job, home)

    monkeypatch.setattr(Resources, "pool", pool)
    shared = study(seeds=3, analyses="mislabels", workers=2)
    assert [tasks for job, tasks in pools if job == "Fits"] == [2, 2]
    assert all(shared[key] == alone[key] for key in ("methods", "full_model", "analyses"))


def test_every_stage_that_lasts_has_a_bar(study, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    study(requirements="faithfulness", analyses="suspects", show_progress=True)
    bars = [line[:36].strip() for line in capsys.readouterr().err.splitlines() if "━" in line]
    assert {
        *("Reading the data", "Loading and checking the models", "Estimating the time"),
        *("Choosing test examples", "The full model and its predictions", "Scores of gs"),
        *("Measuring faithfulness", "Measuring suspects", "Intervals and paired tests"),
    } <= set(bars)


def test_a_short_stage_has_no_bar_and_leaves_no_thread(capsys):
    before = threading.active_count()
    with progress.progress("Stage", None), progress.progress("Part", 2) as advance:
        advance(2)
    assert not capsys.readouterr().err
    assert threading.active_count() == before
