"""How many workers to start."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from anytime_mpe.model.validation import check_count

MOST_WORKERS = 1024
# Between slices a thread needs the GIL, so many more than this only queue for it.
MOST_BY_DEFAULT = 8


def worker_count(workers: int | None) -> int:
    """``workers``, checked; or one for each core that this process may use, up to eight."""
    if workers is None:
        return min(usable_cpus(), MOST_BY_DEFAULT)
    return check_count("workers", workers, 1, MOST_WORKERS)


def whole_cores(quota: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The threads that can run at full speed: no hyperthread, and none past a container's quota."""
    cores = min(usable_cpus(), psutil.cpu_count(logical=False) or MOST_WORKERS)
    with suppress(OSError, ValueError):  # no such file, or its limit is "max"
        allowed, period = map(int, quota.read_text().split())
        cores = min(cores, allowed // period)
    return max(cores, 1)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
