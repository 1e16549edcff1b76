"""The solver ``clique-tree``: exact max-product propagation with decoding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from anytime_mpe.inference.elimination.k_best import prove_ranking
from anytime_mpe.inference.exact.bucket_tree import lay_out_exactly
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.simplify.pipeline import conditioned, simplified
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits


@dataclass(frozen=True, slots=True)
class CliqueTree:
    """Collects max-product messages to the roots of a clique tree, then decodes outward.

    The cliques are those of a min-fill order, so this is bucket elimination (Dechter, 1999).
    """

    traits = Traits(proves=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, top_k = task.problem, task.workspace.top_k
        # Simplification keeps the best explanation but not the runners-up.
        shrink = simplified(task) if top_k == 1 else conditioned(problem, task.memory)
        tree = yield from lay_out_exactly(problem, shrink, task.memory, task.seed)
        if tree is None:
            yield IMPOSSIBLE
            return
        yield from tree.eliminator.send_messages()
        best = tree.lift(tree.eliminator.decode())
        log10_prob = problem.score(best)
        if log10_prob == -math.inf:
            yield IMPOSSIBLE
            return
        yield Progress(best, log10_prob)
        if top_k > 1:
            yield from prove_ranking(task, tree.eliminator, tree.lift, log10_prob)
