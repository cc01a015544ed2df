"""How much memory this process and its children may still use.

`distributed.system` reads only the root cgroup, which is a container's. SLURM and systemd set
their limits on the process's own cgroup or on one above it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes", "memory.soft_limit_in_bytes")


def _cgroup_limits() -> Iterator[int]:
    groups = {Path(), Path("memory")}
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 2 names no controller. Version 1 has a tree for each.
            if not controllers or "memory" in controllers.split(","):
                own = Path(controllers, path.lstrip("/"))
                groups |= {own, *own.parents}
    for file in (_CGROUPS / group / name for group in groups for name in _LIMIT_FILES):
        with suppress(OSError, ValueError):  # there is none, or it says "max"
            yield int(file.read_text())


def _job_limits() -> Iterator[int]:
    """SLURM can also enforce its limit by watching the job, with no cgroup."""
    with suppress(KeyError, ValueError):
        yield 2**20 * int(os.environ["SLURM_MEM_PER_NODE"])
    with suppress(KeyError, ValueError):
        yield 2**20 * int(os.environ["SLURM_MEM_PER_CPU"]) * int(os.environ["SLURM_CPUS_ON_NODE"])
    if sys.platform != "win32":
        import resource

        yield from resource.getrlimit(resource.RLIMIT_RSS)


def free_memory() -> int:
    """Bytes, within the lowest limit that applies."""
    used = psutil.Process().memory_info().rss
    rooms = [max(0, limit - used) for limit in (*_cgroup_limits(), *_job_limits()) if limit > 0]
    return min([psutil.virtual_memory().available, *rooms])
