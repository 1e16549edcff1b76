"""How many workers to start."""

import os
from numbers import Integral

from anytime_mpe.model.errors import InputError

MOST_WORKERS = 1024
# Between slices a thread needs the GIL, so many more than this only queue for it.
MOST_BY_DEFAULT = 8


def worker_count(workers: int | None) -> int:
    """``workers``, checked; or one for each core that this process may use, up to eight."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, MOST_BY_DEFAULT)
    if isinstance(workers, bool) or not isinstance(workers, Integral):
        raise InputError(f"workers must be a whole number, not {workers!r}.")
    if not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    return int(workers)
