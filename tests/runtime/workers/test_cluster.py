"""A real scheduler and worker processes, all on loopback."""

import os
import shutil
import signal
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from interruptions import corrections, dask_worker, examples, save_base, save_language_model, start
from small_models import word_tokenizer

from iaeval_captum import InputError, Retrainer, attribute_edits
from iaeval_captum.gec.attribution import scores
from iaeval_captum.gec.metrics.ppl import Perplexity
from iaeval_captum.runtime.cache import Shelf

distributed = pytest.importorskip("distributed")
from iaeval_captum.runtime.workers import cluster  # noqa: E402

SUBSETS = [range(n, n + 5) for n in range(24)]


@contextmanager
def running(folder, count):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options |= {"scheduler_kwargs": {"dashboard": False}}
    processes = []
    with (
        distributed.LocalCluster(n_workers=0, **options) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
    ):

        def add(count):
            processes.extend(start(dask_worker, dask.address, folder) for _ in range(count))
            client.wait_for_workers(sum(process.is_alive() for process in processes), 120)

        dask = SimpleNamespace(address=scheduler.scheduler_address, client=client, add=add)
        dask.processes, dask.scheduler = processes, scheduler
        try:
            if count:
                add(count)
            yield dask
        finally:
            for process in processes:
                process.kill()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with running(tmp_path_factory.mktemp("workers"), 2) as dask:
        yield dask


def held(dask):
    """The jobs that the scheduler hands to new workers."""
    names = dask.scheduler.scheduler.worker_plugins
    return {name.partition(".")[0] for name in names if "iaeval" in name}


def squares():
    return SimpleNamespace(start=lambda device: lambda number: number**2)


def predict(folder, **options):
    """The model is gone from the disk before the work starts."""
    options |= {"tokenizer": word_tokenizer(), "device": "cpu", "group_size": 1}
    retrainer = Retrainer(save_base(folder), *examples(30, 0), 2, 1e-3, **options)
    shutil.rmtree(folder)
    return retrainer.predict(SUBSETS, ["good film", "dull"])


def test_fine_tunes_are_the_same_when_a_worker_is_killed_midway(dask, tmp_path, monkeypatch):
    expected, victim = predict(tmp_path / "base", workers=1), dask.processes[0]
    monkeypatch.setattr(Shelf, "put", lambda *_: victim.kill())
    found = predict(tmp_path / "base", scheduler=dask.address)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert victim.exitcode == -signal.SIGKILL and not held(dask)
    dask.add(1)


def test_gec_scores_are_the_same_when_a_worker_is_killed_midway(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "CHUNK", 16)
    metric, victim = Perplexity(save_language_model(tmp_path / "lm")), dask.processes[-1]
    shutil.rmtree(tmp_path / "lm")
    expected = attribute_edits(*corrections(12), metric)
    monkeypatch.setattr(Shelf, "put", lambda *_: victim.kill())
    found = attribute_edits(*corrections(12), metric, cache=tmp_path, scheduler=dask.client)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.attributions == pytest.approx(theirs.attributions, abs=0.01)
    assert victim.exitcode == -signal.SIGKILL and not held(dask)
    dask.add(1)


def test_both_workers_work_and_start_the_job_once(dask):
    def begin(device):
        started = os.getpid(), object()
        return lambda task: (started[0], id(started))

    with cluster.ClusterPool(SimpleNamespace(start=begin), dask.client, None) as pool:
        assert len({result for _, result in pool.map(range(40))}) == 2
    assert dask.client.status == "running"


def test_a_large_job_travels_in_pieces(dask, monkeypatch):
    monkeypatch.setattr(cluster, "_PIECE_BYTES", 2**16)
    weights = np.arange(50_000)
    job = SimpleNamespace(start=lambda device: lambda step: int(weights[::step].sum()))
    with cluster.ClusterPool(job, dask.client, None) as pool:
        assert max(map(len, dask.scheduler.scheduler.worker_plugins.values())) < 2**17
        assert dict(pool.map([1, 7])) == {0: weights.sum(), 1: weights[::7].sum()}
    assert not held(dask)


def test_a_worker_with_other_releases_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "software", lambda: {"torch": "1.0"})
    with (
        cluster.ClusterPool(squares(), dask.client, None) as pool,
        pytest.raises(InputError, match=r"It needs torch 1\.0"),
    ):
        list(pool.map([1]))


def test_the_job_of_a_run_that_died_is_dropped_and_a_live_one_s_stays(dask):
    with cluster.ClusterPool(squares(), dask.client, None) as live:
        cluster.ClusterPool(squares(), dask.address, None)._client.close()
        assert len(held(dask)) == 2
        cluster.ClusterPool(squares(), dask.client, None).close()
        assert len(held(dask)) == 1
        assert list(live.map([3])) == [(0, 9)]


def test_a_run_says_that_it_waits_for_workers_and_that_it_lost_the_scheduler(tmp_path, capsys):
    with (
        pytest.importorskip("dask.config").set({"distributed.comm.timeouts.connect": "2s"}),
        running(tmp_path, 0) as dask,
        cluster.ClusterPool(squares(), dask.address, None) as pool,
    ):
        joining = threading.Timer(0.5, dask.add, [1])
        joining.start()
        assert sorted(pool.map([2, 3])) == [(0, 4), (1, 9)]
        joining.join()
        assert capsys.readouterr().err.count(f"join the Dask scheduler at {dask.address}") == 1
        dask.scheduler.close()
        with pytest.raises(InputError, match="Lost the Dask scheduler"):
            list(pool.map([2]))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_ANSWER_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unused.getsockname())
        with pytest.raises(InputError, match=f"Dask scheduler at {address}"):
            cluster.connect(address)
