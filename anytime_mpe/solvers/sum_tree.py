"""The solver ``sum-tree``: exact posteriors, by sum-product propagation in a clique tree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.exact.bucket_tree import lay_out_by_model_order, lay_out_reduction
from anytime_mpe.inference.objectives import Incumbent, Marginals
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums.relevance import beliefs_of, relevant
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits


@dataclass(frozen=True, slots=True)
class SumTree:
    """Sums upward for P(e), and then passes downward for every posterior at once."""

    traits = Traits(one_copy=True, answers=(Marginals,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, question, memory = task.problem, task.workspace.question, task.memory
        assert isinstance(question, Marginals)
        summed, barren, part = question.summed(problem), problem.barren(question.targets), None
        if not (tree := (yield from lay_out_by_model_order(problem, memory, summed, barren))):
            if (part := (yield from relevant(task, with_targets=True))) is None:
                yield IMPOSSIBLE
                return
            tree = yield from lay_out_reduction(part.reduction, memory, task.seed, summing=True)
        eliminator, net = tree.eliminator, problem.net
        yield from eliminator.send_messages()
        if (total := tree.total()) == -math.inf:
            yield IMPOSSIBLE
            return
        yield Progress(Incumbent(tree.lift(eliminator.decode()), total), total)
        marginals = np.zeros(len(eliminator.net.unary))
        if len(question.targets):
            marginals = yield from eliminator.marginals()
        if part is None:
            is_fixed = tree.fixed >= 0
            is_fixed[eliminator.order] = False
            marginals[(net.state_start[:-1] + tree.fixed)[is_fixed]] = 1.0
        else:
            marginals = part.lift(marginals)
        yield Progress(beliefs=beliefs_of(net, question.targets, marginals, total, 0.0))
