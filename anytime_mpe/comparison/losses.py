"""How far each run on an instance is from the best known answer, or from the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.comparison.settings import POSTERIORS, RunSettings
from anytime_mpe.jit import Floats
from anytime_mpe.model.result import Status
from anytime_mpe.policies.run_records import RunRecord

TIE = 1e-6
REFERENCE_TIE = 1e-5  # the competitions' files have six digits


class JudgedRun(NamedTuple):
    """``loss`` is infinite without an answer, and NaN where there is nothing to measure against.

    ``curve`` has the seconds and the loss of each better answer.
    """

    record: RunRecord
    loss: float
    curve: list[tuple[float, float]]
    is_refuted: bool = False

    @property
    def time_to_best(self) -> float | None:
        return next((seconds for seconds, loss in self.curve if loss == 0), None)

    @property
    def time_to_proof(self) -> float | None:
        return self.record.elapsed if self.record.proved else None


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
        return _final(record, 0.0 if best == -math.inf else math.inf, best > -math.inf)
    bound = record.score if record.proved else record.upper_bound
    is_refuted = bound is not None and loss(bound) > 0
    if record.score is None or not has_trace:
        return _final(record, math.inf if record.score is None else loss(record.score), is_refuted)
    curve: list[tuple[float, float]] = []
    for seconds, score in [
        *(step[:2] for step in record.trace),
        (record.elapsed or 0.0, record.score),
    ]:
        if score is not None and (not curve or loss(score) < curve[-1][1]):
            curve.append((seconds, loss(score)))
    return JudgedRun(record, loss(record.score), curve, is_refuted)


def _against_truth(
    records: Sequence[RunRecord], is_posteriors: bool, reference: Floats | None
) -> list[JudgedRun]:
    """The loss is the largest error of a posterior, or the error of log10 P(e)."""

    def values(record: RunRecord) -> Floats | None:
        if is_posteriors:
            return np.frombuffer(record.posteriors, "<f4") if record.posteriors else None
        return None if record.score is None else np.array([record.score])

    if any(own.status == Status.IMPOSSIBLE for own in records):
        return [
            _final(own, 0.0 if own.status == Status.IMPOSSIBLE else math.inf) for own in records
        ]
    exact = (values(own) for own in records if own.proved)
    truth, tie = (next(exact, None), TIE) if reference is None else (reference, REFERENCE_TIE)
    if truth is None:
        return [JudgedRun(record, math.nan, []) for record in records]
    if not is_posteriors and reference is not None:
        tie *= max(1.0, abs(truth[0]))
    runs = []
    for record in records:
        own = values(record)
        error = math.inf if own is None else float(np.abs(own - truth).max())
        runs.append(_final(record, 0.0 if error <= tie else error, record.proved and error > tie))
    return runs


def _final(record: RunRecord, loss: float, is_refuted: bool = False) -> JudgedRun:
    curve = [(record.elapsed or 0.0, loss)] * math.isfinite(loss)
    return JudgedRun(record, loss, curve, is_refuted)
