"""Ranks, wins and the virtual best, at one deadline or amount of work."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anytime_mpe.comparison.entrants import VIRTUAL_BEST
from anytime_mpe.comparison.losses import TIE, JudgedRun
from anytime_mpe.comparison.settings import RunLimit
from anytime_mpe.jit import Floats, Ints


class Standings:
    """Of the instances that have all their runs, and something to measure them against.

    Attributes
    ----------
    runs
        By instance, then a list for each entrant, with a run for each seed.
    losses, efforts_to_best, efforts_to_proof
        By instance, entrant and seed; infinite for never. The last entrant is the virtual best,
        which has the least of the others'.
    """

    def __init__(
        self,
        limit: RunLimit,
        entrants: Sequence[str],
        seeds: int,
        runs: Mapping[str, list[list[JudgedRun]]],
    ) -> None:
        self.limit, self.entrants, self.runs = limit, entrants, runs
        self._shape = len(runs), len(entrants), seeds
        self.losses = self._array("loss")
        self.efforts_to_best = self._array("effort_to_best")
        self.efforts_to_proof = self._array("effort_to_proof")

    @cached_property
    def duels(self) -> Ints:
        """By instance and two entrants: 1 if the first wins, -1 if it loses, and 0 for a tie.

        Each run of one meets each run of the other, and the one that is better more often wins.
        """
        count, entrants, _ = self._shape
        better = np.zeros((count, entrants, entrants), np.int64)
        for instance, losses in enumerate(self.losses[:, :-1]):
            for entrant, own in enumerate(np.sort(losses) + TIE):
                better[instance, entrant] = np.searchsorted(own, losses).sum(axis=1)
        return np.sign(better - better.transpose(0, 2, 1))

    @cached_property
    def ranks(self) -> Floats:
        """By instance and entrant: one more for each duel lost, and a half for each tie."""
        return (len(self.entrants) + 1 - self.duels.sum(axis=2)) / 2

    @cached_property
    def order(self) -> list[int]:
        """The entrants by mean rank; then by proofs, and by the effort that those took."""
        proofs = self.efforts_to_proof[:, :-1]
        keys = np.minimum(proofs, self.limit.amount).sum((0, 2)), np.isinf(proofs).sum((0, 2))
        return np.lexsort((*keys, self.ranks.sum(axis=0))).tolist()

    def wins(self, entrant: int, other: int) -> tuple[int, int]:
        """The instances won and lost."""
        duels = self.duels[:, entrant, other]
        return int((duels > 0).sum()), int((duels < 0).sum())

    def sign_test(self, entrant: int, other: int) -> float:
        """The two-sided p-value of those wins and losses between equals."""
        from scipy.special import bdtr

        wins = self.wins(entrant, other)
        return min(1.0, 2 * float(bdtr(min(wins), sum(wins), 0.5))) if any(wins) else 1.0

    def summary(self) -> list[dict[str, Any]]:
        """A row for each entrant, the best first, and then one for the virtual best."""
        if not self.runs:
            return []
        rows, last = [], len(self.entrants)
        for entrant in [*self.order, last] if last > 1 else self.order:
            losses, is_real = self.losses[:, entrant], entrant < last
            beats_all = self.duels[:, entrant].sum(axis=1) == last - 1 if is_real else None
            row = {
                "deadline": self.limit.deadline,
                "work_limit": self.limit.work,
                "entrant": self.entrants[entrant] if is_real else VIRTUAL_BEST,
                "mean_rank": float(self.ranks[:, entrant].mean()) if is_real else None,
                "sole_wins": None if beats_all is None or last == 1 else int(beats_all.sum()),
                "runs": losses.size,
                "answered": int(np.isfinite(losses).sum()),
                "best": int((losses == 0).sum()),
                "proved": int(np.isfinite(self.efforts_to_proof[:, entrant]).sum()),
                "quality": float(quality(losses).mean()),
            }
            rows.append(row)
        return rows

    def _array(self, name: str) -> Floats:
        values = [getattr(run, name) for own in self.runs.values() for runs in own for run in runs]
        array = np.reshape([math.inf if own is None else own for own in values], self._shape)
        return np.concatenate((array, array.min(axis=1, keepdims=True)), axis=1)


def quality(losses: Floats) -> Floats:
    """From 1 for no loss to 0 for no answer, so that no one instance outweighs the others."""
    return 1 / (1 + np.sqrt(losses))
