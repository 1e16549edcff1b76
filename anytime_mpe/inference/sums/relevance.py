"""The part of a network that posteriors depend on, and the way back from its marginals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.simplify.reduction import Reduction, Restriction
from anytime_mpe.inference.task import Beliefs, Sliced, Task
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import Network, positions_of, starts_of
from anytime_mpe.kernels.tables.directed_graph import Leaves


@dataclass(frozen=True)
class RelevantPart:
    """``below`` has the barren variables that it leaves out although the targets need them."""

    problem: Problem
    targets: Ints
    reduction: Reduction
    barren: Flags
    below: Leaves

    @property
    def restriction(self) -> Restriction:
        (step,) = self.reduction.steps
        assert isinstance(step, Restriction)
        return step

    def lift(self, marginals: Floats) -> Floats:
        """Marginals by state of the part, as marginals by state of the model."""
        return self.restriction.lift_marginals(self.problem.net, marginals, ~self.barren)

    @cached_property
    def positions(self) -> Ints:
        """Of the targets' states, among the model's."""
        return positions_of(self.problem.net, self.targets)

    def plain_bounds(self) -> Floats:
        """By state of the model, the least and the most probability that its zeros allow."""
        least = self.lift(np.zeros(len(self.reduction.net.unary)))
        most = self.lift(np.ones(len(self.reduction.net.unary)))
        return np.stack((least, most + self.barren.repeat(self.problem.net.sizes)), axis=1)

    def beliefs(
        self,
        marginals: Floats,
        log10_evidence: float | None,
        doubt: float,
        bounds: Floats | None = None,
    ) -> Beliefs:
        """``marginals`` and ``bounds`` go by state of the model."""
        own = beliefs_of(self.problem.net, self.targets, marginals, log10_evidence, doubt)
        bounds = self.plain_bounds() if bounds is None else bounds
        return own._replace(bounds=bounds[self.positions])


def beliefs_of(
    net: Network, targets: Ints, marginals: Floats, log10_evidence: float | None, doubt: float
) -> Beliefs:
    """``marginals`` go by state of the model, and need not add up to 1."""
    sizes, own = net.sizes[targets], marginals[positions_of(net, targets)]
    totals = np.add.reduceat(own, starts_of(sizes)[:-1])
    return Beliefs(own / totals.repeat(sizes), log10_evidence, doubt)


def relevant(task: Task, with_targets: bool) -> Sliced[RelevantPart | None]:
    """The findings and their ancestors, made once for all solvers. None if they are impossible."""
    problem, question = task.problem, task.workspace.question
    assert isinstance(question, Marginals)
    targets = question.targets
    barren = unasked = problem.barren(targets)
    if not with_targets:
        barren = problem.barren(targets[:0])
    name = "relevant to the targets" if np.array_equal(barren, unasked) else "relevant"
    return task.workspace.once(name, cut_out(problem, targets, barren, unasked, task.memory))


def cut_out(
    problem: Problem, targets: Ints, barren: Flags, unasked: Flags, memory: MemoryBudget
) -> Sliced[RelevantPart | None]:
    reduction = yield from conditioned(problem, memory, barren)
    leaves = problem.packed.leaves
    is_below = (barren & ~unasked)[leaves.variables]
    below = Leaves(leaves.variables[is_below], leaves.tables[is_below])
    return None if reduction is None else RelevantPart(problem, targets, reduction, barren, below)
