"""The solver ``dual``: cost shifting for a falling upper bound, with decoding."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from anytime_mpe.solvers.base import Progress, Task
from anytime_mpe.solvers.reporting import IMPOSSIBLE, is_settled, report
from anytime_mpe.solvers.simplify import simplified
from anytime_mpe.solvers.tightening import Tightening, start_tightening

# Sweeping has stalled when a sweep closes less than this share of the gap.
STALLED_SHARE = 0.002
# While it closes more than this share, nothing else pays better, so it may overspend.
BRISK_SHARE = 0.015


@dataclass(frozen=True, slots=True)
class DualAscent:
    """Sequential message passing on the linear relaxation. It proves where that is tight."""

    def search(self, task: Task) -> Iterator[Progress | None]:
        reduction = yield from simplified(task)
        if reduction is None:
            yield IMPOSSIBLE
            return
        tightening = yield from start_tightening(reduction, task.memory)
        yield from tighten(task, tightening, math.inf, STALLED_SHARE / 100)


def tighten(
    task: Task, tightening: Tightening, work: float, stalled_share: float = STALLED_SHARE
) -> Generator[Progress | None, None, bool]:
    """Sweep, decode and shed states until the bound stalls, or slows after ``work`` is spent.

    Returns whether the network was replaced by a smaller one.
    """
    replaced, sweeps, first_bound = False, 0, math.nan
    while True:
        before = tightening.bound
        yield from tightening.sweep(task.best.log10_prob)
        work -= 2 * tightening.sweep_work
        sweeps += 1
        states = None
        if sweeps % 3 == 1 and tightening.bound > -math.inf:
            states = yield from tightening.decode()
        yield report(task, tightening.reduction, states, tightening.bound)
        if is_settled(task, tightening.bound):
            return replaced
        if (yield from tightening.shed()):
            replaced, sweeps = True, 0
            continue
        if math.isnan(first_bound):
            first_bound = tightening.bound
        gap = tightening.bound - task.best.log10_prob
        if gap == math.inf:
            gap = first_bound - tightening.bound + 1e-6
        if not before - tightening.bound > (stalled_share if work > 0 else BRISK_SHARE) * gap:
            return replaced
