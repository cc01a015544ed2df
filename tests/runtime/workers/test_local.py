import os
import signal
import subprocess
import sys
import threading
import time

import loky
import numpy as np
import psutil
import pytest
import torch
from interruptions import examples
from small_models import random_classifier, word_tokenizer

from iaeval_captum import InputError, Retrainer
from iaeval_captum.runtime.workers import Resources, local, payload, resources

CPU = torch.device("cpu")


def job_of(function):
    class Job:  # a local class travels by value
        def start(self, device):
            return function

    return Job()


def test_processes_give_the_results_of_one():
    def predict(workers):
        options = {"tokenizer": word_tokenizer(), "device": "cpu", "group_size": 2}
        retrainer = Retrainer(
            random_classifier(), *examples(20, 0), 2, 1e-3, workers=workers, **options
        )
        return retrainer.predict([range(n, n + 5) for n in range(8)], ["good film", "dull"])

    np.testing.assert_allclose(predict(2), predict(1), atol=1e-5)


def test_a_worker_may_grow_or_die_and_its_errors_come_back(tmp_path, monkeypatch):
    held = []

    def do(task):
        if task == "grow":
            held.append(np.ones(400 * 2**20, np.uint8))
            time.sleep(1.1)  # loky looks at a worker's memory once a second
        if task == "die" or (task == "die once" and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if task == "fail":
            raise InputError("bad task")
        return task, os.getpid()

    with local.LocalPool(job_of(do), [CPU], 1) as pool:
        assert len({pid for _, (_, pid) in pool.map(["a", "grow", "b", "c"])}) == 1
        tasks = ["a", "die once", "b", "c"]
        found = sorted((place, task) for place, (task, _) in pool.map(tasks))
        assert found == list(enumerate(tasks))
        with pytest.raises(InputError, match="bad task"):
            list(pool.map(["fail"]))
        monkeypatch.setattr(local, "_ATTEMPTS", 1)
        with pytest.raises(InputError, match="keep dying"):
            list(pool.map(["die"]))


SCRIPT = """
import os, signal, sys, time, torch
from iaeval_captum.runtime.workers.local import LocalPool

# A shell starts background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

class Job:
    def start(self, device):
        os.getppid = lambda parent=os.getppid(): parent  # as on Windows
        return time.sleep

try:
    with LocalPool(Job(), [torch.device("cpu")], 1) as pool:
        for _ in pool.map([0, 600]):
            print("working", flush=True)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize(
    ("kill", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_a_script_needs_no_main_guard_and_leaves_no_process(tmp_path, kill, number):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, tmp_path / "script.py"], process_group=0, **pipes) as script:
        assert script.stdout.readline() == "working\n"
        kill(script.pid, number)
        # The pipes end only when every process that has inherited them is gone.
        printed, errors = script.communicate(timeout=60)
    assert not printed and "Traceback" not in errors


def test_a_job_that_cannot_travel_is_a_message():
    with pytest.raises(InputError, match="Run it in this process"):
        payload.pack(job_of(threading.Lock().acquire))


@pytest.mark.gpu
def test_a_job_arrives_on_the_cpu_with_its_weights_still_tied():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)).cuda()
    model[1].weight = model[0].weight
    sent = payload.start(payload.pack(job_of(model)), CPU)
    assert sent[0].weight is sent[1].weight and sent[0].weight.device == CPU
    assert torch.equal(sent[0].weight, model[0].weight.cpu())


@pytest.mark.parametrize(
    ("options", "home", "seconds", "memory", "expected"),
    [
        ({}, "cpu", 5, 0, ["cpu"]),
        ({}, "cpu", 1e6, 0, ["cpu"] * 4),
        ({}, "cpu", 1e6, 3 * 2**30, ["cpu"] * 2),
        ({"workers": 3}, "cpu", 0, 0, ["cpu"] * 3),
        ({}, "cuda:0", 60, 0, ["cuda:0"]),
        ({}, "cuda:0", 1e6, 0, ["cuda:0", "cuda:1"]),
        ({"workers": 3}, "cuda:0", 0, 0, ["cuda:0", "cuda:1", "cuda:0"]),
        ({"device": "cuda:1"}, "cuda:1", 1e6, 0, ["cuda:1"]),
    ],
)
def test_workers_suit_the_machine(monkeypatch, options, home, seconds, memory, expected):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(resources, "free_memory", lambda: 10 * 2**30)
    monkeypatch.setattr(loky, "cpu_count", lambda: 8)
    devices = Resources(**options).devices(torch.device(home), seconds, memory)
    assert list(map(str, devices)) == expected
