"""What a query asks, and so what counts as an answer to it.

Every answer is a complete assignment with a score. Where variables are summed, the score is a
proved lower bound on the sum, and their states are only a place for other solvers to start from.
P(e) is then marginal MAP over no variables, so one owner of answers and bounds serves them all.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from anytime_mpe.inference.problem import PRUNING_ERROR, Problem
from anytime_mpe.jit import Flags, Ints, read_only
from anytime_mpe.model.evidence import UNOBSERVED


def tolerance(log10_prob: float) -> float:
    """The difference from ``log10_prob`` that rounding can explain, and that proofs ignore."""
    return 1e-9 + 1e-12 * abs(log10_prob) if math.isfinite(log10_prob) else 0.0


class Incumbent(NamedTuple):
    """An answer. Unless ``is_exact``, its score is a lower bound."""

    states: Ints | None = None
    log10_prob: float = -math.inf
    is_exact: bool = True

    def beats(self, other: "Incumbent") -> bool:
        """An exact score also beats a lower bound that only rounding has put above it."""
        if self.is_exact and not other.is_exact:
            return self.log10_prob >= other.log10_prob - tolerance(other.log10_prob)
        margin = tolerance(other.log10_prob) if other.is_exact and not self.is_exact else 0.0
        return self.log10_prob > other.log10_prob + margin


@dataclass(frozen=True, slots=True, eq=False)
class Mpe:
    """The ``top_k`` most probable states of all variables, of those ``within`` this of the best."""

    has_sums: ClassVar[bool] = False
    top_k: int = 1
    within: float = math.inf

    def checked(self, problem: Problem, candidate: object) -> Incumbent:
        """A private copy of a solver's candidate, scored from the model's own tables."""
        states = _checked_states(problem, candidate)
        return Incumbent(states, problem.score(states))

    def identity(self, states: Ints) -> Ints:
        """The part of an assignment in which two answers must differ."""
        return states

    def loose_upper_bound(self, problem: Problem) -> float:
        """A bound that takes no search."""
        return problem.packed.sum_of_maxima + problem.most_from_likelihoods()


@dataclass(frozen=True, slots=True, eq=False)
class MarginalMap:
    """As `Mpe`, for the states of ``variables``, with all others summed out."""

    has_sums: ClassVar[bool] = True
    variables: Ints
    top_k: int = 1
    within: float = math.inf

    def checked(self, problem: Problem, candidate: object) -> Incumbent:
        """A sum is too slow to check. An assignment that comes without one counts for itself."""
        states = _checked_states(problem, candidate)
        if isinstance(candidate, Incumbent):
            return Incumbent(states, float(candidate.log10_prob), bool(candidate.is_exact))
        return Incumbent(states, problem.score(states), is_exact=False)

    def identity(self, states: Ints) -> Ints:
        return states[self.variables]

    def loose_upper_bound(self, problem: Problem) -> float:
        packed = problem.packed
        if len(packed.leaves.variables) == len(problem.observed):
            return 2 * PRUNING_ERROR + problem.most_from_likelihoods()
        terms = problem.net.sizes[self.summed(problem) & (problem.observed == UNOBSERVED)]
        return packed.sum_of_maxima + problem.most_from_likelihoods() + float(np.log10(terms).sum())

    def summed(self, problem: Problem) -> Flags:
        """By variable, whether it is summed out."""
        summed = np.ones(len(problem.observed), np.bool_)
        summed[self.variables] = False
        return summed


@dataclass(frozen=True, slots=True, eq=False)
class Marginals(MarginalMap):
    """P(e), and the posterior of each of ``targets``. It has no ``variables`` to maximise."""

    variables: Ints = field(default_factory=lambda: np.empty(0, np.int64), init=False)
    targets: Ints = field(kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class Information(Marginals):
    """The posteriors of ``targets``, and then two numbers for each, one kind after the other.

    They are its entropy given ``faults`` too, in bits; and 0 if that is exact, or else more.
    """

    faults: Ints = field(kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class Retraction(Marginals):
    """The posterior of each of ``targets`` without its own finding, unless that is ``kept``.

    Then comes, for each, log10 of that finding's probability, which may be too small for a float.
    """

    kept: Ints = field(default_factory=lambda: np.empty(0, np.int64), kw_only=True)


@dataclass(frozen=True, slots=True, eq=False)
class Conflict(Mpe):
    """Which findings of impossible evidence are impossible together."""


Objective = Mpe | MarginalMap
BEST_EXPLANATION = Mpe()


def list_floor(best: float, within: float) -> float:
    """The lowest score that counts as ``within`` this of ``best``."""
    return best - within - tolerance(best)


def search_floor(best: float, within: float) -> float:
    """A little below `list_floor`, so that a solver's own rounding loses nothing."""
    return list_floor(best, within) - tolerance(best)


def _checked_states(problem: Problem, candidate: object) -> Ints:
    """Kernels don't check their indices. An array that nobody can write to is not copied."""
    sizes = problem.net.sizes
    given = np.asarray(candidate.states if isinstance(candidate, Incumbent) else candidate)
    if given.shape != sizes.shape or given.dtype.kind not in "iub":
        raise ValueError(f"an assignment must be {len(sizes)} integers, one for each variable")
    states = given.astype(np.int64, copy=given.flags.writeable or not given.flags.owndata)
    # Seen as unsigned, a negative state is too large as well.
    if np.count_nonzero(states.view(np.uint64) >= sizes.view(np.uint64)):
        raise ValueError("an assignment has a state that its variable lacks")
    return read_only(states)
