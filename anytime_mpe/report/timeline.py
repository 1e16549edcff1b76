"""The geometry of two charts over one time axis: the answer and its bound, and solvers' work."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from anytime_mpe.model.result import Improvement, Outcome, Result
from anytime_mpe.report.wording import round_time

WIDTH, LEFT, RIGHT = 860, 190, 836
PLOT_TOP, PLOT_BOTTOM = 30, 250


class TimeAxis:
    """Logarithmic, since most improvements come early."""

    def __init__(self, result: Outcome, trace: Sequence[Improvement]) -> None:
        moments = [step.elapsed for step in trace] + [run.start for run in result.activity]
        self.end = max(result.elapsed, *moments, 1e-5)
        self.start = max(min(*moments, self.end / 10) * 0.9, 1e-6)

    def x(self, seconds: float) -> float:
        seconds = min(max(seconds, self.start), self.end)
        part = math.log(seconds / self.start) / math.log(self.end / self.start)
        return LEFT + part * (RIGHT - LEFT)

    def ticks(self) -> Iterator[tuple[float, str]]:
        steps = (1, 2, 5) if self.end / self.start < 3000 else (1,)
        return ((self.x(at), round_time(at)) for at in round_ticks(self.start, self.end, steps))


def round_ticks(start: float, end: float, steps: Sequence[int]) -> list[float]:
    """Each of ``steps`` times a power of ten, for a logarithmic axis."""
    powers = range(math.floor(math.log10(start)), math.ceil(math.log10(end)) + 1)
    ticks = (step * 10.0**power for power in powers for step in steps)
    return [tick for tick in ticks if start <= tick <= end]


class ProgressChart:
    """The finite answers and bounds of a trace, as pairs of a time and a value."""

    def __init__(self, result: Result) -> None:
        self.time, self._trace = TimeAxis(result, result.trace), result.trace
        self.answers = _finite((step.elapsed, step.log10_prob) for step in result.trace)
        self.bounds = _finite((step.elapsed, step.log10_upper_bound) for step in result.trace)
        values = [value for _, value in self.answers + self.bounds] or [0.0]
        margin = max(0.06 * (max(values) - min(values)), 0.01)
        self._low, self._high = min(values) - margin, max(values) + margin

    def y(self, value: float) -> float:
        part = (value - self._low) / (self._high - self._low)
        return PLOT_BOTTOM - part * (PLOT_BOTTOM - PLOT_TOP)

    def ticks(self) -> Iterator[tuple[float, str]]:
        span = self._high - self._low
        power = 10.0 ** math.floor(math.log10(span / 6))
        step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 7)
        for count in range(math.ceil(self._low / step), math.floor(self._high / step) + 1):
            yield self.y(step * count), f"{step * count:z.9g}"

    def staircase(self, points: list[tuple[float, float]]) -> str:
        (x, y), *rest = ((self.time.x(time), self.y(value)) for time, value in points)
        return f"M{x:.1f} {y:.1f}" + "".join(f"H{x:.1f}V{y:.1f}" for x, y in rest) + f"H{RIGHT}"

    def better_answers(self) -> Iterator[Improvement]:
        values = pairwise([-math.inf, *(step.log10_prob for step in self._trace)])
        return (step for step, (old, new) in zip(self._trace, values, strict=True) if new > old)


def _finite(points: Iterator[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(time, value) for time, value in points if math.isfinite(value)]
