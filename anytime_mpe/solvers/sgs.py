"""Stochastic Greedy Search."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from anytime_mpe.solvers.parameters import check_count, check_number, check_portfolio
from anytime_mpe.solvers.restarting import INITIALISERS, SGS_STEPS, Recipe, RestartingSolver

DEFAULT_STEPS = {
    "greedy": 0.3,
    "weighted": 0.1,
    "greedy-additive": 0.4,
    "weighted-additive": 0.15,
    "noisy": 0.05,
}


@dataclass(frozen=True, slots=True)
class StochasticGreedySearch(RestartingSolver):
    """Tries of greedy and noisy steps from random starts (Mengshoel, Wilkins and Roth).

    Parameters
    ----------
    initialisers
        The initialisation portfolio: weights for ``un`` (uniform), ``fs`` (a forward sample),
        ``fdp`` and ``bdp`` (Viterbi over a random forest of forward or backward trees).
    steps
        The search portfolio: weights for ``greedy`` (the best gain), ``weighted`` (in proportion to
        the gain), ``noisy`` (any move), ``greedy-additive`` and ``weighted-additive`` (by the gain
        in the sum of the selected probabilities, not their product).
    max_flips
        The flips of a try. By default the query's restart policy decides.
    max_tries
        Stop after this many tries.
    target
        Stop at this log10 probability.
    window
        The most variables that a step compares.
    """

    initialisers: Mapping[str, float] = field(default_factory=lambda: {"fs": 1.0})
    steps: Mapping[str, float] = field(default_factory=DEFAULT_STEPS.copy)
    max_flips: int | None = None
    max_tries: int | None = None
    target: float | None = None
    window: int = 32

    def __post_init__(self) -> None:
        check_portfolio("initialisers", self.initialisers, INITIALISERS)
        check_portfolio("steps", self.steps, SGS_STEPS)
        check_count("window", self.window)
        if self.max_flips is not None:
            check_count("max_flips", self.max_flips, 0)
        if self.max_tries is not None:
            check_count("max_tries", self.max_tries)
        if self.target is not None:
            check_number("target", self.target)

    def recipe(self) -> Recipe:
        return Recipe(
            self.initialisers,
            self.steps,
            self.window,
            max_flips=self.max_flips,
            max_tries=self.max_tries,
            target=self.target,
        )
