"""The gradient index: it is kept, it resumes, and it is never served damaged or stale."""

import multiprocessing
import os
import signal
from itertools import count

import pytest
import torch
from interruptions import full_disk
from stand_in import StandIn
from task_models import random_examples, small_model

from iaeval_captum import KernelInfluence
from iaeval_captum.influence.whole_model import index


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(index, "_SHARD_ROWS", 4)


def method(cache, **options):
    model = small_model("bert")
    train = random_examples(model, 16)
    return KernelInfluence(model, train, dimension=256, cache=cache, **options)


def query(kernel):
    return kernel.influence(random_examples(kernel.model, 2, seed=1))


def shards(cache):
    return {path: path.stat().st_mtime_ns for path in sorted(cache.rglob("shard-*.npy"))}


def killed(cache):
    saves, save = count(), index.save
    torch.set_num_threads(1)  # the threads of the parent process are gone
    index.save = lambda *a: save(*a) if next(saves) < 2 else os.kill(os.getpid(), signal.SIGKILL)
    query(method(cache))


def test_a_killed_build_resumes_to_the_same_scores(tmp_path):
    process = multiprocessing.get_context("fork").Process(target=killed, args=[tmp_path])
    process.start()
    process.join()
    before = shards(tmp_path)
    assert (process.exitcode, len(before)) == (-signal.SIGKILL, 2)
    torch.testing.assert_close(query(method(tmp_path)), query(method(None)))
    assert len(shards(tmp_path)) == 4
    assert shards(tmp_path).items() > before.items()


@pytest.mark.parametrize("pattern", ["shard-4.npy", "scales.safetensors", "solve-*.safetensors"])
def test_a_damaged_file_is_built_again(tmp_path, pattern):
    kernel = method(tmp_path)
    expected, (path,) = query(kernel), tmp_path.rglob(pattern)
    whole = path.read_bytes()
    path.write_bytes(whole[:200] + bytes(len(whole) - 200))
    assert torch.equal(query(kernel), expected)
    assert torch.equal(query(method(tmp_path)), expected)
    assert path.read_bytes() == whole


def test_a_full_disk_is_a_clear_error_and_the_build_goes_on_later(tmp_path):
    kernel = method(tmp_path)
    with full_disk(2000), pytest.raises(Exception, match=str(tmp_path)) as caught:
        query(kernel)
    assert type(caught.value).__module__ == "iaeval_captum.errors"
    assert torch.equal(query(kernel), query(method(None)))


def test_a_stored_index_serves_until_the_weights_change(tmp_path):
    expected, before = query(method(tmp_path)), shards(tmp_path)
    kernel = method(tmp_path)
    assert torch.equal(query(kernel), expected)
    assert shards(tmp_path) == before
    kernel.model.load_state_dict(small_model("bert", seed=1).state_dict())
    fresh = KernelInfluence(kernel.model, kernel.dataset, dimension=256)
    assert torch.equal(query(kernel), query(fresh))
    assert len(shards(tmp_path)) == 8


def test_workers_and_dask_build_the_same_index():
    distributed = pytest.importorskip("distributed")
    expected = query(method(None))
    torch.testing.assert_close(query(method(None, workers=2)), expected)
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        torch.testing.assert_close(query(method(None, scheduler=client)), expected)


@pytest.mark.parametrize("name", ["bert", "tagger", "llama"])
def test_an_indexing_step_adds_no_wait_for_the_device(name):
    model = small_model(name)
    kernel = KernelInfluence(model, random_examples(model, 8), dimension=256, batch_size=2)
    query(kernel)
    ((_, fit),) = kernel._fits.values()
    sketcher, examples = fit.index.sketcher, kernel._training()
    model.to(StandIn.device)
    for rows in (2, 8):
        with StandIn() as gpu:
            for batch in sketcher.passes.batches(examples.take(slice(rows)), sketcher.function):
                assert sketcher.sketch(batch.factors).device == gpu.device
        # In a model's own forward pass, transformers looks whether the batch has any padding.
        assert len(gpu.waits) <= rows
        assert all("linearised.py" in place for place in gpu.waits)
