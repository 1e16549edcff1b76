"""Merges reports, so that the meta-reasoner's load does not grow with their rate."""

import math
import threading
from collections.abc import Iterable
from time import perf_counter

from anytime_mpe.actors.messages import Report, RoundReport

MOST_TRIES = 16  # batches of tries in one report; beyond that, the newest are a fair sample
URGENT_SECONDS = 0.002  # the least time between two batches
# Other news waits so long for each worker of the engine, and mere activity at least 20 ms.
SECONDS_PER_WORKER, QUIET_SECONDS = 0.002, 0.02


class MergedReports:
    """One report for each solver of each query and worker, into which later ones are merged.

    ``workers`` is how many send to the meta-reasoner, or 0 on the way to a relay.
    """

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self._reports: dict[tuple[int, int, str], Report] = {}
        self._is_urgent = self._has_news = False
        self._taken_at = self._emptied_at = -math.inf

    @property
    def due(self) -> float:
        """When the next batch is."""
        if self._is_urgent:
            return self._taken_at + URGENT_SECONDS
        least = URGENT_SECONDS if self._has_news else QUIET_SECONDS
        pause = max(SECONDS_PER_WORKER * self.workers, least)
        return self._emptied_at + pause if self._reports else math.inf

    def add(self, report: Report) -> None:
        key = report.query, report.worker, report.solver
        earlier = self._reports.pop(key, None)
        self._reports[key] = report if earlier is None else merged(earlier, report)
        # Outcomes are so many that a Ray call for each would slow the proof.
        self._is_urgent |= report.is_urgent or bool(report.outcomes and not self.workers)
        self._has_news |= _is_news(report)
        if report.last or isinstance(report, RoundReport):  # nothing may be left behind these
            self._is_urgent, self._taken_at, self._emptied_at = True, -math.inf, -math.inf

    def take(self, now: float) -> list[Report]:
        """The urgent reports, and the others if they have waited their time."""
        held, self._taken_at, self._is_urgent = self._reports, now, False
        if self._emptied_at + SECONDS_PER_WORKER * self.workers <= now:
            batch, self._reports = list(held.values()), {}
            self._emptied_at, self._has_news = now, False
        else:
            batch = [held.pop(key) for key, report in list(held.items()) if report.is_urgent]
        _drop_beaten(batch)
        _pool_outcomes(batch)
        return batch


class Outbox:
    """`MergedReports` for several threads."""

    def __init__(self) -> None:
        self.merged = MergedReports()
        self._changed = threading.Condition(threading.Lock())

    def add(self, *reports: Report) -> None:
        with self._changed:
            due = self.merged.due
            for report in reports:
                self.merged.add(report)
            if self.merged.due < due:
                self._changed.notify()

    def take(self) -> list[Report]:
        """Wait until a batch is due, and return it."""
        with self._changed:
            while (early := self.merged.due - (now := perf_counter())) > 0:
                self._changed.wait(early if early < math.inf else None)
            return self.merged.take(now)


def _is_news(report: Report) -> bool:
    told = report.beliefs or report.conflict or report.policy
    return bool(told) or report.log10_upper_bound < math.inf


def _drop_beaten(reports: Iterable[Report]) -> None:
    """The meta-reasoner scores each answer again, which only the best of a batch is worth."""
    leaders: dict[int, Report] = {}
    for report in reports:
        if report.top_k == 1 and report.candidates:
            leader = leaders.setdefault(report.query, report)
            if leader.worker != report.worker:
                if report.candidates[0].beats(leader.candidates[0]):
                    leaders[report.query], report = report, leader
                report.candidates = ()


def _pool_outcomes(reports: Iterable[Report]) -> None:
    """Those of a node's workers cost the meta-reasoner less in one report."""
    carriers: dict[int, Report] = {}
    for report in reports:
        if report.outcomes and (carrier := carriers.setdefault(report.query, report)) is not report:
            carrier.outcomes, report.outcomes = carrier.outcomes + report.outcomes, ()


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
    later.is_urgent |= earlier.is_urgent
    return later
