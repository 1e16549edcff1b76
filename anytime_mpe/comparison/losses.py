"""How far each run on an instance is from the best known answer, or from the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.comparison.settings import POSTERIORS, RunSettings
from anytime_mpe.jit import Floats
from anytime_mpe.jobs.run_records import RunRecord
from anytime_mpe.model.result import Status

TIE = 1e-6
REFERENCE_TIE = 1e-5  # the competitions' files have six digits


class JudgedRun(NamedTuple):
    """``loss`` is infinite without an answer, and NaN where there is nothing to measure against.

    ``curve`` has the effort and the loss of each better answer. Effort is in seconds, or in
    operations if the run had a limit on work.
    """

    record: RunRecord
    loss: float
    curve: list[tuple[float, float]]
    is_refuted: bool = False
    time_to_best: float | None = None
    work_to_best: int | None = None

    @property
    def effort_to_best(self) -> float | None:
        return self.work_to_best if self.record.work_limit else self.time_to_best

    @property
    def effort_to_proof(self) -> float | None:
        record = self.record
        return (record.work if record.work_limit else record.elapsed) if record.proved else None


def judged(
    records: Sequence[RunRecord], settings: RunSettings, reference: Floats | None
) -> list[JudgedRun]:
    """All the runs on one instance."""
    if settings.is_sum:
        return _against_truth(records, settings.question == POSTERIORS, reference)
    best = max((own.score for own in records if own.score is not None), default=-math.inf)
    return [_against_best(record, best, settings.top_k == 1) for record in records]


def _against_best(record: RunRecord, best: float, has_trace: bool) -> JudgedRun:
    def loss(score: float) -> float:
        return 0.0 if best - score <= TIE else best - score

    if record.status == Status.IMPOSSIBLE:
        return _judged(record, 0.0 if best == -math.inf else math.inf, best > -math.inf)
    bound = record.score if record.proved else record.upper_bound
    is_refuted = bound is not None and loss(bound) > 0
    if record.score is None:
        return _judged(record, math.inf, is_refuted)
    steps = [
        (step.elapsed, step.work, loss(step.log10_prob))
        for step in record.trace
        if has_trace and step.log10_prob is not None
    ]
    return _judged(record, loss(record.score), is_refuted, steps)


def _against_truth(
    records: Sequence[RunRecord], is_posteriors: bool, reference: Floats | None
) -> list[JudgedRun]:
    """The loss is the largest error of a posterior, or the error of log10 P(e)."""

    def values(record: RunRecord) -> Floats | None:
        if is_posteriors:
            return np.frombuffer(record.posteriors, "<f4") if record.posteriors else None
        return None if record.score is None else np.array([record.score])

    lower = max((own.lower_bound for own in records if own.lower_bound is not None), default=None)
    is_possible = lower is not None or (reference is not None and np.isfinite(reference).all())
    if not is_possible and any(own.status == Status.IMPOSSIBLE for own in records):
        return [
            _judged(own, 0.0 if own.status == Status.IMPOSSIBLE else math.inf) for own in records
        ]
    exact = (values(own) for own in records if own.proved and own.score is not None)
    truth, tie = (next(exact, None), TIE) if reference is None else (reference, REFERENCE_TIE)
    if reference is not None and not is_posteriors and math.isfinite(reference[0]):
        tie *= max(1.0, abs(reference[0]))
    runs = []
    for record in records:
        own, upper = values(record), record.upper_bound
        if truth is None:
            error = math.nan
        else:
            error = math.inf if own is None else float(np.abs(own - truth).max())
        is_below = lower is not None and upper is not None and upper < lower - TIE
        is_refuted = (
            is_below or record.status == Status.IMPOSSIBLE or (record.proved and error > tie)
        )
        runs.append(_judged(record, 0.0 if error <= tie else error, is_refuted))
    return runs


def _judged(
    record: RunRecord,
    loss: float,
    is_refuted: bool = False,
    steps: Sequence[tuple[float, int, float]] = (),
) -> JudgedRun:
    """``steps`` has the seconds, work and loss of the answers before the last."""
    better: list[tuple[float, int, float]] = []
    for step in (*steps, (record.elapsed or 0.0, record.work or 0, loss)):
        if step[2] < (better[-1][2] if better else math.inf):
            better.append(step)
    curve = [(work if record.work_limit else seconds, own) for seconds, work, own in better]
    return JudgedRun(record, loss, curve, is_refuted, *(better[-1][:2] if loss == 0 else ()))
