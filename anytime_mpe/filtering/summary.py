"""What a chart and a report need of a stream, in a memory that does not grow with it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from anytime_mpe.filtering.following import FollowedRow, StreamFollower
from anytime_mpe.jit import Flags

BINS, MOST_LISTED = 640, 1000
CHANCE, ALARM, TRUTH = range(3)


class RaisedAlarm(NamedTuple):
    series: int
    raised: FollowedRow
    cleared: FollowedRow | None = None


class StreamSummary:
    """Each bin stands for ``span`` steps, which doubles whenever the bins are full.

    Attributes
    ----------
    highest
        By `CHANCE`, `ALARM` and `TRUTH`, then by bin and series: the highest value, or NaN.
    surprise
        By bin: the sum, and the number of steps.
    alarms, problems
        The first alarms, and the first rows that were bad or impossible.
    """

    def __init__(self, follower: StreamFollower, has_chart: bool = True) -> None:
        self.follower, self.span, self.first, self.last = follower, 1, 0, -1
        self.highest = np.full((3, BINS * has_chart, len(follower.series)), np.nan)
        self.surprise = np.zeros((BINS, 2))
        self.statuses = Counter[str]()
        self.alarms, self.problems = list[RaisedAlarm](), list[FollowedRow]()
        self.alarm_count, self.is_exact, self._has_chart = 0, True, has_chart
        self.latest: FollowedRow | None = None
        self._open: dict[int, int] = {}

    def add(self, row: FollowedRow, is_faulty: Flags | None = None) -> None:
        self.statuses[row.status] += 1
        if row.belief is None or row.chances is None or row.step is None:
            self.problems += [row] * (len(self.problems) < MOST_LISTED)
            return
        if self.latest is None:
            self.first = row.step
        self.latest, self.last = row, row.step
        self.is_exact &= row.belief.exact
        if self._has_chart:
            self._draw(row.belief.surprise, row.chances, self.follower.is_on, is_faulty)
        self.alarm_count += len(row.raised)
        for series in row.raised[: MOST_LISTED - len(self.alarms)]:
            self._open[series] = len(self.alarms)
            self.alarms.append(RaisedAlarm(series, row))
        for series in row.cleared:
            if (place := self._open.pop(series, None)) is not None:
                self.alarms[place] = self.alarms[place]._replace(cleared=row)

    def _draw(self, surprise: float, *layers: np.ndarray | None) -> None:
        while (at := (self.last - self.first) // self.span) >= BINS:
            self._halve()
        for layer, values in enumerate(layers):
            if values is not None:
                np.fmax(highest := self.highest[layer, at], values, highest)
        self.surprise[at] += surprise, 1

    def _halve(self) -> None:
        self.span, half = 2 * self.span, BINS // 2
        self.highest[:, :half] = np.fmax(self.highest[:, ::2], self.highest[:, 1::2])
        self.surprise[:half] = self.surprise[::2] + self.surprise[1::2]
        self.highest[:, half:], self.surprise[half:] = np.nan, 0.0
