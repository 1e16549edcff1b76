"""Turns the learned shares of a query for posteriors into a lineup for each worker.

``conditioning`` has its share on every worker, since they share its branches. ``sum-tree`` and
``annealed-gibbs`` run on the last worker, and ``importance-sampling`` has the rest. Rules remain
for what single traces can't show:

- ``sum-product`` and ``greedy`` run first. They give the first estimate, and prove the evidence
  possible. `fallback` brings in MPE solvers, which find the modes.
- ``importance-sampling`` is on every worker, where it takes over if the others retire.
- ``annealed-gibbs`` has a least share unless the deadline is short, since it finds the modes that
  the beam has missed.
- ``conditioning`` has a least share unless the deadline is short. It takes far more once it sees
  that it can end in time, and else far less.
- A network that is too large for ``conditioning`` has only ``sum-tree`` for an exact answer.
- On gates, ``conditioning`` does all that a clique tree would, and sooner.
"""

from collections.abc import Mapping

from anytime_mpe.inference.exact.contraction import is_small_enough
from anytime_mpe.inference.problem import Problem
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER, LEAST_SHARE, Lineup
from anytime_mpe.policies.teams import CONDITIONING, FIRST_ESTIMATE, GIBBS, SAMPLER, SUM_TREE

_FIRST = {FIRST_ESTIMATE: 6.0, FIRST_ANSWER: 1.0}
LEAST_SAMPLING, LEAST_CONDITIONING, LEAST_GIBBS, LEAST_LARGE_TREE = 0.15, 0.2, 0.35, 1.0
SHORT_SECONDS = 0.1  # under this, the last three shrink with the deadline


def posterior_lineups(
    shares: Mapping[str, float], budget: Budget, problem: Problem
) -> tuple[Lineup, ...]:
    leisure = min(budget.seconds / SHORT_SECONDS, 1.0)
    branches = max(shares.get(CONDITIONING, 0.0), leisure * LEAST_CONDITIONING)
    tree, gibbs = (min(budget.workers * shares.get(name, 0.0), 1.0) for name in (SUM_TREE, GIBBS))
    if not (is_small := is_small_enough(problem.net)):
        tree = max(tree, leisure * LEAST_LARGE_TREE)
    usual = {CONDITIONING: branches}
    last = {SUM_TREE: tree, CONDITIONING: branches, GIBBS: max(gibbs, leisure * LEAST_GIBBS)}
    if is_small and problem.packed.has_rewritten_gates:
        usual, last = {CONDITIONING: max(branches, LEAST_CONDITIONING)}, {CONDITIONING: 1.0}
    first, *others = map(_filled, [*[usual] * (budget.workers - 1), last])
    return _FIRST | first, *others


def _filled(shares: Lineup) -> Lineup:
    kept = {name: share for name, share in shares.items() if share >= LEAST_SHARE}
    return {SAMPLER: max(1 - sum(kept.values()), LEAST_SAMPLING), **kept}
