"""The marginals of a few variables, for callers that need them on the way to something else."""

import math

import numpy as np

from anytime_mpe.inference.exact.contraction import Arena, PlannedSum, is_small_enough
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.pipeline import propagate_zeros
from anytime_mpe.inference.simplify.reduction import Reduction, Restriction, restrict, without
from anytime_mpe.inference.sums.repeated import Part, leaves_among
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.simplify.consistency import tables_with_zeros
from anytime_mpe.kernels.sums.sampling import draw_leaves
from anytime_mpe.kernels.tables.directed_graph import Leaves, mark_barren

CONTRACTED_COST = 2**18  # below this, planning a contraction takes longer than it saves


class MarginalPart(Part):
    """A part whose sums give only their total and marginals, so that wide ones are contracted."""

    def __init__(self, problem: Problem, targets: Ints, memory: MemoryBudget) -> None:
        super().__init__(problem, targets[:0], targets, memory)
        self._arena = Arena(memory) if is_small_enough(self.net) else None
        if self._arena:
            self.work_per_entry, self.bytes_per_entry = 1.0, 2.0

    def posteriors(self, order: Ints, unary: Floats) -> Sliced[tuple[float, Floats]]:
        """log10 of the sum over ``order`` with these scores, and the inner variables' marginals.

        The marginals mean nothing if the sum is zero.
        """
        if self._arena and self.cost > CONTRACTED_COST:
            return (yield from self._contracted(order, unary, self._arena))
        self.eliminator.net = self.net._replace(unary=read_only(unary.view()))
        if (total := (yield from self.sum(order, self.fixed))) == -math.inf:
            return total, unary
        return total, (yield from self.marginals(self.fixed))

    def _contracted(self, order: Ints, unary: Floats, arena: Arena) -> Sliced[tuple[float, Floats]]:
        net, memory = self.net, arena.memory
        unary, dropped = without(net, unary, ~self.inner)
        reduction = None
        if (yield from propagate_zeros(net, unary, tables_with_zeros(net))):
            reduction = yield from restrict(Reduction(net), unary, memory, dropped=dropped)
        if reduction is None:
            return -math.inf, unary
        smaller, (step,) = reduction.net, reduction.steps
        assert isinstance(step, Restriction)
        asked = np.full(len(smaller.sizes), True)
        planned = PlannedSum(smaller, step.order_among_kept(order), asked, memory)
        if (total := (yield from planned.total(arena))) == -math.inf:
            return total, unary
        return total, step.lift_marginals(net, (yield from planned.marginals(arena)), self.inner)


def exact_marginals(
    problem: Problem, targets: Ints, memory: MemoryBudget, most_work: float
) -> Sliced[Floats | None]:
    """By state of the model. None if that takes more work, or the findings are impossible."""
    part = MarginalPart(problem, targets, memory)
    if not (found := (yield from part.exact_order(most_work))):
        return None
    total, marginals = yield from part.posteriors(found[0], part.net.unary)
    if total == -math.inf:
        return None
    part.add_hanging(marginals, part.fixed)
    return marginals


def forward_order(packed: PackedModel) -> Leaves | None:
    """All variables, as `draw_leaves` takes them. None for a Markov network."""
    if packed.children is None:
        return None
    upwards = packed.sampling_order[::-1].copy()
    return Leaves(upwards, packed.children.argsort()[upwards])


def sampled_priors(problem: Problem, targets: Ints, samples: int) -> Floats | None:
    """By state of the model, from seeded forward samples. None for a Markov network."""
    net = problem.net
    if (leaves := forward_order(problem.packed)) is None:
        return None
    needed, barren = np.zeros((2, len(net.sizes)), np.bool_)
    needed[targets] = True
    mark_barren(net, leaves, needed, barren)
    ancestors, states = leaves_among(leaves, ~barren), np.zeros_like(net.sizes)
    counts, row, rng = np.zeros(len(net.unary)), np.empty(net.sizes.max()), random_state(0)
    for _ in range(samples):
        draw_leaves(net, ancestors, states, row, rng)
        counts[net.state_start[targets] + states[targets]] += 1
    return counts / samples
