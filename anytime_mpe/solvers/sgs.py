"""Stochastic Greedy Search.

The initialisers, each of which gives a try its start:

- ``un``: Uniform.
- ``fs``: A forward sample.
- ``fdp``: Viterbi over a random depth-first forest grown from the leaves. Exact if no variable has
  two children.
- ``bdp``: The same, grown from the roots. Exact if no variable has two parents.

The kinds of step, each with its default weight and its move:

- ``greedy``: 0.60; The best gain in log probability. At a peak, the least loss.
- ``weighted``: 0.15; An improving variable, drawn in proportion to its gain.
- ``greedy-additive``, ``weighted-additive``: 0.03, 0.02; The same by the gain in the *sum* of the
  selected probabilities, which can cross zeros.
- ``noisy``: 0.20; A random variable, to a random other state.

``max_flips``, ``max_tries`` and ``target`` are the paper's MAX-FLIPS, MAX-TRIES and lower bound. A
target counts as reached within 1e-6. Unlike the paper's Figure 1, a fresh initialisation is
compared with the best so far. With a ``tenure``, a variable that has moved rests for some steps, as
in tabu search.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from anytime_mpe.inference.local.restarting import (
    INITIALISERS,
    SGS_STEPS,
    RestartingSolver,
    RestartParams,
)
from anytime_mpe.model.validation import check_count, check_number, check_weights

DEFAULT_STEPS = {
    "greedy": 0.6,
    "weighted": 0.15,
    "greedy-additive": 0.03,
    "weighted-additive": 0.02,
    "noisy": 0.2,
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
    tenure
        As in tabu search; the paper has none. A few steps keep noise from being undone at once,
        which helps long tries and spoils some short ones.
    """

    initialisers: Mapping[str, float] = field(default_factory=lambda: {"fs": 1.0})
    steps: Mapping[str, float] = field(default_factory=DEFAULT_STEPS.copy)
    max_flips: int | None = None
    max_tries: int | None = None
    target: float | None = None
    window: int = 32
    tenure: int = 0

    def __post_init__(self) -> None:
        check_weights("initialisers", self.initialisers, INITIALISERS)
        check_weights("steps", self.steps, SGS_STEPS)
        check_count("window", self.window)
        check_count("tenure", self.tenure, 0)
        if self.max_flips is not None:
            check_count("max_flips", self.max_flips, 0)
        if self.max_tries is not None:
            check_count("max_tries", self.max_tries)
        if self.target is not None:
            check_number("target", self.target)

    def restart_params(self) -> RestartParams:
        return RestartParams(
            self.initialisers,
            self.steps,
            self.window,
            self.tenure,
            max_flips=self.max_flips,
            max_tries=self.max_tries,
            target=self.target,
        )
