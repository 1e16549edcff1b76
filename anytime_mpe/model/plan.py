"""What the meta-reasoner decided to run for a query, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Restarts:
    """When a restarting solver gives up a try.

    Attributes
    ----------
    kind
        ``luby``: after ``flips`` times the next Luby term. ``fixed``: after ``flips``.
        ``hedged``: Luby with the solver's own unit, and tries of ``flips`` for half of the work.
    flips
        With ``luby``, 0 leaves the unit to the solver.
    source
        Where the policy came from.
    """

    kind: Literal["luby", "fixed", "hedged", "never"] = "luby"
    flips: int = 0
    source: Literal["default", "portfolio", "profile", "online"] = "default"


@dataclass(frozen=True, slots=True)
class Plan:
    """The features of a query, the solvers chosen for it, and their restart policies.

    Attributes
    ----------
    features
        What the selectors knew of the model and the query. `anytime_mpe.policies.features` defines
        each.
    exact
        Whether the clique tree is expected to finish within the deadline and the memory limit.
    lineups
        For each worker, its solvers in starting order, each with its share of the time.
    inline
        Whether the first lineup is so quick that handing it to a worker would take longer.
    reasons
        Why, in sentences for the user.
    restarts
        The policy of each restarting solver in the lineups.
    head_start
        The seconds for which the first lineup runs alone, because it is likely to finish in them.
    """

    features: Mapping[str, float]
    exact: bool
    lineups: tuple[Mapping[str, float], ...]
    inline: bool = False
    reasons: tuple[str, ...] = ()
    restarts: Mapping[str, Restarts] = field(default_factory=dict)
    head_start: float = 0.0
