"""Turns the learned shares of a query for posteriors into a lineup for each worker.

``conditioning`` has its share on every worker, since they share its branches. ``sum-tree`` runs on
the last worker, and the sampler has the rest. Rules remain for what single traces can't show:

- ``sum-product`` and ``greedy`` run first. They give the first estimate, and prove the evidence
  possible. `fallback` brings in MPE solvers, which find the modes.
- The sampler is on every worker, where it takes over if the exact solvers retire.
- ``conditioning`` has a least share unless the deadline is short. It takes far more once it sees
  that it can end in time, and else far less.
- On gates, ``conditioning`` does all that a clique tree would, and sooner.
"""

from collections.abc import Mapping

from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER, LEAST_SHARE, Lineup
from anytime_mpe.policies.teams import CONDITIONING, FIRST_ESTIMATE, SAMPLER, SUM_TREE

_FIRST = {FIRST_ESTIMATE: 6.0, FIRST_ANSWER: 1.0}
LEAST_SAMPLING, LEAST_CONDITIONING, CONDITIONING_PER_SECOND = 0.15, 0.2, 2.0


def posterior_lineups(
    shares: Mapping[str, float], budget: Budget, has_gates: bool
) -> tuple[Lineup, ...]:
    least = min(CONDITIONING_PER_SECOND * budget.seconds, LEAST_CONDITIONING)
    branches = max(shares.get(CONDITIONING, 0.0), least)
    tree = min(budget.workers * shares.get(SUM_TREE, 0.0), 1.0)
    lineups = []
    for worker in range(budget.workers):
        is_last = worker == budget.workers - 1
        exact = {SUM_TREE: tree * is_last, CONDITIONING: branches}
        if has_gates:
            exact = {CONDITIONING: max(branches, 1.0 if is_last else LEAST_CONDITIONING)}
        exact = {name: share for name, share in exact.items() if share >= LEAST_SHARE}
        lineups.append({SAMPLER: max(1 - sum(exact.values()), LEAST_SAMPLING), **exact})
    return _FIRST | lineups[0], *lineups[1:]
