"""Makes the faults' estimated probabilities agree with the joint diagnoses, and checks their order.

A fault is at least as probable as the joint diagnoses that have it. Their scores are exact or too
low, so where a sampler says less, it has missed them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anytime_mpe.jit import Flags, Floats, read_only
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, Result, Status
from anytime_mpe.questions.diagnosis.items import Fault

LEADING_FAULTS = 3
NEGLIGIBLE = 0.01  # after the first fault, the order of those below this does not matter
ROUGH_SHARE = 0.1
_TINY = 1e-300


def reconciled(posteriors: Posteriors, *rankings: Result) -> Posteriors:
    """The faults' ``posteriors``, with what the diagnoses in ``rankings`` show them to lack."""
    found: list[Result | Alternative] = [best for best in rankings if best.states is not None]
    found += [own for best in rankings for own in best.alternatives]
    chances, total = posteriors.values, posteriors.log10_evidence
    if posteriors.exact or chances is None or not found:
        return posteriors
    sizes = posteriors.model.sizes[posteriors.variables]

    def by_fault(values: Floats) -> Floats:
        return np.add.reduceat(values, starts_of(sizes)[:-1]).repeat(sizes)

    shares, log10_found = _shares(posteriors, found)
    low, high = posteriors.interval_ends.T
    is_exact, (lower, upper) = low == high, posteriors.log10_evidence_bounds
    if total is None:  # it is a rough estimate from one explanation, and the diagnoses know better
        values = np.where(is_exact, chances, shares + ROUGH_SHARE * (chances - shares))
        return replace(posteriors, values=read_only(values))
    # P(e) rises until it has room for both the sampler's weight and the diagnoses' in each state.
    unit = max(total, log10_found)
    known, sampled = shares * 10 ** (log10_found - unit), chances * 10 ** (total - unit)
    needed = np.where(is_exact, known / (chances + _TINY), by_fault(np.maximum(known, sampled)))
    raised = max(min(unit + math.log10(max(needed.max(), 1.0)), upper), log10_found)

    known = shares * 10 ** (log10_found - raised)
    rest = np.maximum(chances * 10 ** (total - raised) - known, 0.0) + _TINY * ~is_exact
    rest *= (1 - 10 ** (log10_found - raised)) / (by_fault(rest) + _TINY * is_exact)
    values = np.where(is_exact, chances, (known + rest).clip(_TINY, np.nextafter(1, 0)))

    # An interval grows by as much as its estimate has moved.
    lower = max(lower, log10_found)
    upper = max(upper, lower)
    least, most = posteriors.log10_evidence_interval
    least, most = min(max(least, lower), raised), min(max(most, total) + raised - total, upper)
    sure = shares * 10 ** (log10_found - most)
    low = np.maximum(low + np.minimum(values - chances, 0), sure)
    high = np.minimum(high + np.maximum(values - chances, 0), 1 - by_fault(sure) + sure)
    ends = np.stack((np.minimum(low, values), np.maximum(high, values)), axis=1)
    has_closed = (is_exact | (ends[:, 0] == ends[:, 1]))[:, None]
    return replace(
        posteriors,
        status=Status.FEASIBLE,
        values=read_only(values),
        ends=read_only(np.where(has_closed, _around(values, is_exact), ends)),
        log10_evidence=raised,
        log10_evidence_bounds=(lower, upper) if lower < upper else posteriors.log10_evidence_bounds,
        log10_evidence_interval=(least, most),
    )


def _shares(posteriors: Posteriors, found: Sequence[Result | Alternative]) -> tuple[Floats, float]:
    """By state of each fault, its share of the diagnoses' sum; and log10 of that sum."""
    faults = posteriors.variables
    starts = starts_of(posteriors.model.sizes[faults])
    states = np.array([own.states[faults] for own in found if own.states is not None])
    distinct = list({row.tobytes(): at for at, row in enumerate(states)}.values())
    scores = np.array([own.log10_prob for own in found])[distinct]
    weights = 10 ** (scores - scores.max())
    positions = (starts[:-1] + states[distinct]).ravel()
    shares = np.bincount(positions, weights.repeat(len(faults)), starts[-1]) / weights.sum()
    return shares, float(scores.max() + np.log10(weights.sum()))


def _around(values: Floats, is_exact: Flags) -> Floats:
    """Only an exact probability has equal ends."""
    return (values[:, None] + np.outer(~is_exact, [-1e-9, 1e-9])).clip(0.0, 1.0)


def unsettled_faults(ranked: Sequence[Fault]) -> tuple[Fault, ...]:
    """The first leading fault whose interval overlaps those of later ones, with those."""
    spans = [(own, *own.interval) for own in ranked if own.interval and not own.observed]
    for place, (fault, low, _) in enumerate(spans[:LEADING_FAULTS]):
        least = max(low, NEGLIGIBLE * (place > 0))
        if rivals := [other for other, _, high in spans[place + 1 :] if high > least]:
            return (fault, *rivals)
    return ()
