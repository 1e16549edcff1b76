"""Coalesces a worker's reports, so that the meta-reasoner's load does not grow with their rate."""

import math
import threading
from time import perf_counter

from anytime_mpe.actors.messages import Report, RoundReport

MOST_TRIES = 16  # batches of tries in one report; beyond that, the newest are a fair sample
QUIET_SECONDS = 0.02


class Outbox:
    """Holds one report for each solver of each query, into which later ones are merged."""

    def __init__(self) -> None:
        self.gap = 0.0  # the least time between two batches
        self._reports: dict[tuple[int, str], Report] = {}
        self._has_news = False
        self._taken_at = -math.inf
        self._changed = threading.Condition(threading.Lock())

    def add(self, report: Report) -> None:
        key = report.query, report.solver
        with self._changed:
            wake = not self._reports
            # The merged report moves to the end, where one that is its query's last must be.
            earlier = self._reports.pop(key, None)
            self._reports[key] = report if earlier is None else merged(earlier, report)
            if not self._has_news and _is_news(report):
                self._has_news = wake = True
            if isinstance(report, RoundReport):  # rounds limit their own rate
                self._taken_at, wake = -math.inf, True
            if wake:
                self._changed.notify()

    def take(self) -> list[Report]:
        """Wait until a batch is due, and return it."""
        with self._changed:
            while True:
                gap = self.gap if self._has_news else max(self.gap, QUIET_SECONDS)
                early = self._taken_at + gap - perf_counter()
                if self._reports and early <= 0:
                    break
                self._changed.wait(early if self._reports else None)
            batch, self._reports = list(self._reports.values()), {}
            self._has_news, self._taken_at = False, perf_counter()
            return batch


def _is_news(report: Report) -> bool:
    """Outcomes of subproblems are not: they are so many that sending each would slow the proof."""
    told = (
        report.candidates
        or report.ranked_scores
        or report.tree
        or report.beliefs
        or report.conflict
        or report.policy
        or report.split
        or report.is_idle
        or report.fault
        or report.last
    )
    return bool(told) or report.ranking is not None or report.log10_upper_bound < math.inf


def merged(earlier: Report, later: Report) -> Report:
    """``later``, with all that still matters of ``earlier``."""
    candidates = sorted(later.candidates + earlier.candidates, key=lambda c: -c.log10_prob)
    later.candidates = tuple(candidates[: later.top_k])
    later.log10_upper_bound = min(earlier.log10_upper_bound, later.log10_upper_bound)
    later.tries = (earlier.tries + later.tries)[-MOST_TRIES:]
    if later.ranking is None:
        later.ranking = earlier.ranking
    later.ranked_scores = later.ranked_scores or earlier.ranked_scores
    later.tree = later.tree or earlier.tree
    later.beliefs = later.beliefs or earlier.beliefs
    later.conflict = later.conflict or earlier.conflict
    later.policy = later.policy or earlier.policy
    later.split, later.outcomes = later.split or earlier.split, earlier.outcomes + later.outcomes
    return later
