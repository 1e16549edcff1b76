"""A stream arranged for a reader: a chart with a lane for each fault, and its alarms."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.filtering.following import FollowedRow
from anytime_mpe.filtering.summary import ALARM, CHANCE, TRUTH, StreamSummary
from anytime_mpe.jit import Floats
from anytime_mpe.report.chances import IN_BRACKETS, bracketed
from anytime_mpe.report.page import render
from anytime_mpe.report.timeline import LEFT, RIGHT
from anytime_mpe.report.view import Line, Table
from anytime_mpe.report.wording import counted, percentage

MOST_LANES, LANE_HEIGHT = 12, 56


class Lane(NamedTuple):
    """SVG paths, in which y runs from 0 at the top to `LANE_HEIGHT`."""

    label: str
    top: str
    area: str
    alarms: str = ""
    truth: str = ""
    threshold: float | None = None


class StreamView:
    question, lane_height = "Stream", LANE_HEIGHT

    def __init__(self, summary: StreamSummary) -> None:
        self.summary, self._series = summary, summary.follower.series
        self._steps = summary.last - summary.first + 1
        self._bins = -(-self._steps // summary.span)

    @property
    def headline(self) -> str:
        summary, on = self.summary, self.summary.follower.alarms
        steps = counted(summary.statuses.total(), "row")
        if summary.follower.alarm is None:
            return f"{steps}."
        still = f"Still raised: {', '.join(on)}." if on else "None is raised now."
        return f"{steps}, {counted(summary.alarm_count, 'alarm')}. {still}"

    @property
    def notes(self) -> Iterator[str]:
        summary, follower = self.summary, self.summary.follower
        yield f"The probabilities are {'exact' if summary.is_exact else 'estimates'}."
        if follower.alarm is not None:
            yield (
                f"An alarm is raised at {percentage(follower.alarm)}, "
                f"and cleared below {percentage(follower.clear or 0)}."
            )
        for status, what in (("error", "could not be read"), ("impossible", "could not be true")):
            if count := summary.statuses[status]:
                yield f"{counted(count, 'row')} {what}, and gave no findings."

    @property
    def caption(self) -> str:
        span, left_out = self.summary.span, len(self._series) - MOST_LANES
        return (
            "Each probability is given the steps up to that one. A surprise that stays high means "
            "that the model no longer fits."
            + f" Of every {span:,} steps, it shows the highest probability." * (span > 1)
            + f" It leaves out the {left_out:,} that were least probable." * (left_out > 0)
        )

    def lanes(self) -> Iterator[Lane]:
        highest, alarm = self.summary.highest[:, : self._bins], self.summary.follower.alarm
        shown = np.argsort(-np.nansum(highest, axis=(0, 1)), kind="stable")[:MOST_LANES]
        for at in sorted(shown):
            paths = (self._area(highest[layer, :, at]) for layer in (CHANCE, ALARM, TRUTH))
            area, alarms, truth = paths
            threshold = alarm and LANE_HEIGHT * (1 - alarm)
            yield Lane(self._series[at].label, "100%", area, alarms, truth, threshold)
        sums, counts = self.summary.surprise[: self._bins].T
        bits = sums / np.where(counts, counts, np.nan)
        top = math.ceil(max(np.nanmax(bits), 1))
        yield Lane("Surprise", counted(top, "bit"), self._area(np.maximum(bits, 0) / top))

    def ticks(self) -> Iterator[tuple[float, str]]:
        first, power = self.summary.first, 10 ** int(math.log10(max(1, self._steps / 7)))
        most = 7 if abs(self.summary.last) < 10**8 else 3
        gap = next(power * n for n in (1, 2, 5, 10, 20, 50) if self._steps <= most * power * n)
        for step in range(first + -first % gap, self.summary.last + 1, gap):
            yield self._x(step - first + 0.5), f"{step:,}"

    def _x(self, steps: float) -> float:
        return LEFT + (RIGHT - LEFT) * min(1, steps / self._steps)

    def _area(self, shares: Floats) -> str:
        """A staircase, which stays level where there was no answer."""
        last_known = np.maximum.accumulate(np.arange(len(shares)) * ~np.isnan(shares))
        heights = (LANE_HEIGHT * (1 - np.nan_to_num(shares[last_known]))).round(1)
        changes = np.flatnonzero(np.diff(heights, prepend=LANE_HEIGHT)).tolist()
        stairs = (f"H{self._x(at * self.summary.span):.1f}V{heights[at]:g}" for at in changes)
        return f"M{LEFT} {LANE_HEIGHT}{''.join(stairs)}H{RIGHT}V{LANE_HEIGHT}Z" * bool(changes)

    def tables(self) -> list[Table]:
        summary, latest = self.summary, self.summary.latest
        alarms = [
            Line((self._series[at].label, when(raised), when(cleared) if cleared else "not yet"))
            for at, raised, cleared in summary.alarms
        ]
        now = []
        if latest and latest.belief and latest.chances is not None:
            chances, intervals = latest.chances.tolist(), summary.follower.intervals(latest.belief)
            for at in np.argsort(-latest.chances, kind="stable"):
                text = bracketed(chances[at], intervals[at])
                now.append(Line((self._series[at].label, text), chances[at]))
        problems = [Line((f"{row.case.line:,}", row.reason or "")) for row in summary.problems]
        return [
            Table("Alarms", ("Fault", "Raised", "Cleared"), alarms),
            Table(
                "At the last step", (), now, (1,), IN_BRACKETS * (not summary.is_exact), on_page=8
            ),
            Table("Rows that gave no findings", ("Line", "Reason"), problems, on_page=5),
        ]


def when(row: FollowedRow) -> str:
    return f"step {row.step:,}" + f" ({row.case.id})" * bool(row.case.id)


def stream_page(
    summary: StreamSummary,
    title: str,
    notes: Sequence[str] = (),
    lead: str = "",
    scores: Table | None = None,
) -> str:
    view = StreamView(summary)
    lead, notes = lead or view.headline, [*notes, *view.notes]
    return render("stream.html", title=title, view=view, lead=lead, notes=notes, scores=scores)
