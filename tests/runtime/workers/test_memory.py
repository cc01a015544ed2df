import resource

import psutil
import pytest

from iaeval_captum.runtime.workers import memory

ROOM = 2**28


@pytest.fixture
def limit(tmp_path, monkeypatch):
    """A limit that leaves `ROOM`, on a machine whose cgroups are in `tmp_path`."""
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    return psutil.Process().memory_info().rss + ROOM


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/user.slice/run-1.scope", "user.slice/run-1.scope/memory.high"),
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_any_cgroup_above_the_process_counts(tmp_path, limit, membership, file):
    (tmp_path / "cgroup").write_text(membership)
    for name, content in ("memory.high", "max"), ("other/memory.max", 1), (file, limit):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory.free_memory() == pytest.approx(ROOM, rel=0.1)


def test_slurm_s_limit_counts_with_no_cgroup(limit, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # all of the node
    assert memory.free_memory() > 1.1 * ROOM
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str(limit // 2**22))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert memory.free_memory() == pytest.approx(ROOM, rel=0.1)


def test_a_limit_on_resident_memory_counts(limit):
    before = resource.getrlimit(resource.RLIMIT_RSS)
    resource.setrlimit(resource.RLIMIT_RSS, (limit, before[1]))
    try:
        assert memory.free_memory() == pytest.approx(ROOM, rel=0.1)
    finally:
        resource.setrlimit(resource.RLIMIT_RSS, before)
