"""What troubleshooting asks of its solvers, what they find, and one answer from all of that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.objectives import Mpe
from anytime_mpe.jit import Floats, Ints

if TYPE_CHECKING:  # only those who troubleshoot should wait for these kernels
    from anytime_mpe.kernels.repairs.device import Device
    from anytime_mpe.kernels.repairs.drawing import Past
    from anytime_mpe.kernels.repairs.worlds import Steps

ROLLOUTS, POLICY_SEARCH, HISTORY_SUMS = "policy-rollouts", "policy-search", "history-sums"
# A policy looks too cheap on the worlds that chose it. In simulations of printers and of the plant,
# following the advice cost about so many standard errors more.
OPTIMISM = 1.5


@dataclass(frozen=True, slots=True, eq=False)
class LeastCost(Mpe):
    """The policy of least expected cost after ``past``, and the probabilities of ``faults``.

    Each repair is followed by a free look at the goal. Unless there is a cost of giving up, the
    expectation is over the worlds that all the remaining repairs together would mend.
    """

    device: "Device" = field(kw_only=True)
    past: "Past" = field(kw_only=True)
    steps: "Steps" = field(kw_only=True)
    faults: Ints = field(kw_only=True)
    must_check: bool = field(kw_only=True)  # the goal may have changed since it was last seen
    is_over: bool = field(kw_only=True)  # it is mended, or no repair is left that reaches the goal


class Chances(NamedTuple):
    """What holds after a history, whatever is done next."""

    worlds: float  # how many independent draws this is worth; inf if it is exact, 0 if none fits
    states: Floats  # the present probabilities of the faults' states, end to end
    mends: Floats  # that each repair alone mends it, if it is broken; last, that all together do
    needed: Floats  # that each repair is among the cheapest that together mend it
    least_cost: float  # expected, if the world were known


class Policy(NamedTuple):
    """The chances, and the best policy so far.

    ``costs`` has the expected cost of each first step, and then those of giving up and of checking
    the goal; inf for one that was not tried. ``tree`` starts with the cheapest.
    """

    chances: Chances | None = None
    costs: Floats | None = None
    tree: NDArray[Any] | None = None
    worlds: float = 0.0  # on which the costs were measured; inf if they are proved to be the least
    standard_error: float = 0.0  # of the least of them
    exact_states: Floats | None = None  # as in `Chances`

    def is_complete(self, asked: LeastCost) -> bool:
        return self.exact_states is not None and (asked.is_over or self.worlds == math.inf)


def pooled_policy(policies: Sequence[Policy]) -> Policy:
    """What is exact, or else the mean, weighted by the worlds."""
    found = [policy.chances for policy in policies if policy.chances]
    chances = max(found, key=lambda chances: chances.worlds, default=None)
    if chances and 0 < chances.worlds < math.inf and len(found) > 1:
        worlds, *parts = zip(*found, strict=True)
        chances = Chances._make([sum(worlds), *(np.average(part, 0, worlds) for part in parts)])
    exact = next((own.exact_states for own in policies if own.exact_states is not None), None)
    best = max(policies, key=lambda policy: policy.worlds)
    planned = [policy for policy in policies if policy.costs is not None]
    if best.worlds < math.inf and len(planned) > 1:
        best = _mean_policy(planned)
    if best.costs is not None:
        best = best._replace(costs=best.costs + OPTIMISM * best.standard_error)
    return best._replace(chances=chances, exact_states=exact)


def _mean_policy(planned: Sequence[Policy]) -> Policy:
    shares = np.array([policy.worlds for policy in planned])
    total, costs = shares.sum(), np.array([policy.costs for policy in planned])
    # Only differences within one policy's worlds are precise, and it may have left steps out.
    gaps, firsts = costs - costs.min(axis=1, keepdims=True), costs.argmin(axis=1)
    weights = np.isfinite(gaps) * shares[:, None]
    with np.errstate(invalid="ignore"):
        gaps = (np.nan_to_num(gaps, posinf=0) * weights).sum(axis=0) / weights.sum(axis=0)
    leader = int(gaps[firsts].argmin())
    gaps = np.maximum(np.where(np.isnan(gaps), np.inf, gaps) - gaps[firsts[leader]], 0.0)
    error = math.hypot(*(policy.standard_error * policy.worlds for policy in planned)) / total
    gaps[np.arange(len(gaps)) != firsts[leader]] += 1e-9  # so that the tree's step wins a tie
    least = costs.min(axis=1) @ shares / total
    return Policy(None, least + gaps, planned[leader].tree, total, error)
