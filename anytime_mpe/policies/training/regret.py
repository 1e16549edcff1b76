"""How far a run is from the best: regrets and ranks."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from anytime_mpe.jit import Flags, Floats

TIE = 1e-6
MISSED_PROOF = 0.1


def regret_of_gap(gaps: Floats) -> Floats:
    """The root keeps a small gap from counting as none: 0.01 gives 0.09, 1 gives 0.5, 100 0.91."""
    return 1 - 1 / (1 + np.sqrt(gaps))


def regrets(values: Floats, proved: Flags) -> Floats:
    """From 0 for the best of the last axis to 1 for no answer, and a little for a missed proof."""
    best = values.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        gaps = np.where(values >= best - TIE, 0.0, best - values)
    missed = proved.any(axis=-1, keepdims=True) & ~proved
    return regret_of_gap(gaps) + MISSED_PROOF * missed


def mean_ranks(losses: Floats) -> Floats:
    """Each column's mean rank over the rows. Ties share their ranks."""
    return rankdata(losses.round(3), axis=1).mean(axis=0)


def greedy_cover(losses: Floats, count: int, given: Sequence[int] = ()) -> list[int]:
    """Columns added one by one to those ``given``, each to lower most the rows' least losses."""
    chosen = list(given)
    while len(chosen) < min(count, losses.shape[1]):
        least = losses[:, chosen].min(axis=1, keepdims=True, initial=np.inf)
        totals = (np.minimum(least, losses) + 0.01 * losses).sum(axis=0)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
    return chosen
