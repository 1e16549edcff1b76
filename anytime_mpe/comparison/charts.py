"""The geometry of a report's charts: for each entrant, a share from 0 to 1 against effort."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.comparison.losses import JudgedRun
from anytime_mpe.comparison.standings import quality
from anytime_mpe.jit import Floats
from anytime_mpe.report.timeline import round_ticks
from anytime_mpe.report.wording import round_time

WIDTH, HEIGHT = 240, 170  # of the plot, without its labels
MOMENTS = 121
LATE = 1.1  # the axis goes on past the deadline, at which some answers arrive


class ShareChart(NamedTuple):
    """``shares`` has a row for each entrant, and a column for each of ``moments``."""

    title: str
    moments: Floats
    shares: Floats
    is_work: bool
    is_percent: bool = True

    def ticks(self) -> Iterator[tuple[float, str]]:
        start, end = self.moments[0], self.moments[-1]
        for tick in round_ticks(start, end, (1, 3) if end / start < 200 else (1,)):
            label = operations(tick) if self.is_work else round_time(tick)
            yield WIDTH * math.log(tick / start) / math.log(end / start), label

    def staircase(self, entrant: int) -> str:
        heights = (HEIGHT * (1 - self.shares[entrant])).round(1)
        changes = np.diff(heights).nonzero()[0] + 1
        steps = (f"H{at * WIDTH / (MOMENTS - 1):g}V{heights[at]:g}" for at in changes)
        return f"M0 {heights[0]:g}{''.join(steps)}H{WIDTH}"


def operations(work: float) -> str:
    """Such as 2.5e8."""
    mantissa, _, exponent = f"{work:.2e}".partition("e")
    return f"{work:g}" if work < 1000 else f"{float(mantissa):g}e{int(exponent)}"


def moments_until(limit: float, runs: Sequence[JudgedRun]) -> Floats:
    """Evenly spaced on a logarithmic axis, from just before the first answer."""
    first = min((run.curve[0][0] for run in runs if run.curve), default=limit)
    return np.geomspace(min(max(0.8 * first, limit / 1e4), limit / 10), limit * LATE, MOMENTS)


def distribution(times: Floats, moments: Floats) -> Floats:
    """From times by instance, entrant and seed: each entrant's share of those that are past."""
    by_entrant = np.sort(times.transpose(1, 0, 2).reshape(times.shape[1], -1))
    counts = [np.searchsorted(own, _ends(moments), "right") for own in by_entrant]
    return np.array(counts) / by_entrant.shape[1]


def mean_quality(curves: Sequence[Sequence[list[list[tuple[float, float]]]]], at: Floats) -> Floats:
    """From curves by instance, entrant and seed: each entrant's, and then the virtual best's."""
    total = np.zeros((len(curves[0]) + 1, len(at)))
    for instance in curves:
        own = quality(np.array([[_losses_at(curve, at) for curve in seeds] for seeds in instance]))
        total += np.concatenate((own, own.max(axis=0, keepdims=True))).mean(axis=1)
    return total / len(curves)


def _losses_at(curve: list[tuple[float, float]], moments: Floats) -> Floats:
    times, losses = np.array([(-math.inf, math.inf), *curve]).T
    return losses[np.searchsorted(times, _ends(moments), "right") - 1]


def _ends(moments: Floats) -> Floats:
    """The last moment counts every answer, however late."""
    return np.append(moments[:-1], np.finfo(float).max)
