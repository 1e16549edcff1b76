"""How much time each sign of promise earns a solver. `train` learns it from whole traces."""

from typing import Annotated

import msgspec

LONG_SECONDS = 0.3  # a deadline that counts as half long

_Weight = Annotated[float, msgspec.Meta(ge=0, le=1000)]


class ShareWeights(msgspec.Struct, frozen=True):
    """`TimeShares` has the formula. Learning starts from these values.

    A query that does not explore, such as one for posteriors or with named solvers, keeps them. It
    uses only ``fresh``, and those for closing and for a stale answer, with full hope.

    Parameters
    ----------
    fresh, search_fresh
        Times its planned share, for having just improved the answer. A search has the second.
    closing, hopeful_closing
        For the part of its gap that its own bound has lately closed; the second, times its hope.
    stale, hopeful_stale
        Likewise for a prover, once the answer has stood for longer than it took to find.
    planned_stale, doubt
        Times a prover's planned share: what it gains by then, and what it loses without hope.
    search_gains, search_lead, prover_gains
        For its part of all gains, and for the square of that.
    probing, long_probing
        For a search that has hardly run; the second, only if the deadline is long.
    search_stale
        For any search, once nothing has worked for long.
    probes
        The least planned share of each of these solvers, if the deadline is long.
    """

    fresh: _Weight = 1.5
    search_fresh: _Weight = 1.5
    closing: _Weight = 0.2
    hopeful_closing: _Weight = 0.5
    stale: _Weight = 0.3
    hopeful_stale: _Weight = 0.9
    planned_stale: _Weight = 0.3
    doubt: _Weight = 2.0
    search_gains: _Weight = 0.1
    search_lead: _Weight = 0.5
    prover_gains: _Weight = 0.1
    probing: _Weight = 0.03
    long_probing: _Weight = 0.1
    search_stale: _Weight = 0.02
    probes: dict[str, _Weight] = {}

    def least_shares(self, seconds: float) -> dict[str, float]:
        return {name: share * longness(seconds) for name, share in self.probes.items()}


def longness(seconds: float) -> float:
    """From 0 for a deadline that is too short to try anything, to 1."""
    return 1 - LONG_SECONDS / (LONG_SECONDS + seconds)
