"""Exact posteriors of targets below all findings, where what lies above them is narrow."""

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import PLAIN_RULE, Orderer
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.sums.relevance import RelevantPart, cut_out
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.local.regions import spread_through
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.kernels.sums.depths import deepen

WORK_PER_ENTRY, BYTES_PER_ENTRY = 4, 32
WORK_PER_TRY, WORK_PER_SLOT = 700_000, 150
FIRST_BATCH = 32
LARGEST_SUM = 0.25  # of the work at hand


class NarrowTargets:
    """Each target needs only its own ancestors beside the findings', so it may be exact alone."""

    def __init__(self, part: RelevantPart, memory: MemoryBudget) -> None:
        self._part, self._memory = part, memory
        self._is_open = np.zeros(len(part.barren), np.bool_)
        self._is_open[part.targets] = part.barren[part.targets]
        self._batch = FIRST_BATCH

    def improve(self, bounds: Floats, is_linked: Flags, work: float) -> Sliced[None]:
        """Close the ``bounds`` of those that so much ``work`` can sum, ancestors first.

        ``is_linked`` marks the part's variables that are too wide for that.
        """
        part, model = self._part, self._part.problem.net
        depths = np.zeros(len(self._is_open))  # infinite at and below a variable that is too wide
        depths[part.restriction.kept[is_linked]] = np.inf
        most_entries = min(
            LARGEST_SUM * work / WORK_PER_ENTRY, self._memory.available / BYTES_PER_ENTRY
        )
        while work >= WORK_PER_TRY:
            deepen(model, part.below, depths)
            if not len(waiting := (self._is_open & (depths < np.inf)).nonzero()[0]):
                return
            batch = waiting[depths[waiting].argsort(kind="stable")[: self._batch]]
            marginals, cost = yield from self._sum(batch, most_entries)
            work -= WORK_PER_TRY + WORK_PER_SLOT * len(model.slot_variable) + cost
            if marginals is not None:
                bounds[positions_of(model, batch)] = marginals[:, None]
                self._is_open[batch], self._batch = False, 4 * len(batch)
            elif len(batch) == 1:
                depths[batch] = np.inf
            else:
                self._batch = max(1, len(batch) // 4)

    def _sum(self, batch: Ints, most_entries: float) -> Sliced[tuple[Floats | None, float]]:
        """The posteriors of ``batch`` if they are in reach, and the work of the sum."""
        problem, memory = self._part.problem, self._memory
        barren = problem.barren(batch)
        if (part := (yield from cut_out(problem, batch, barren, barren, memory))) is None:
            return None, 0.0
        net, reached = part.reduction.net, np.isin(part.restriction.kept, batch)
        region, count = np.empty_like(net.sizes), int(reached.sum())
        region[:count] = reached.nonzero()[0]
        region = region[: spread_through(net, region, count, reached)]
        orderer, rule = Orderer(net, memory), PLAIN_RULE._replace(cutoff=float(most_entries))
        order = yield from orderer.order(region, np.full(len(region), np.inf), rule)
        if order is None:
            return None, 0.0
        eliminator = Eliminator(net, memory)
        yield from eliminator.lay_out(order, summed=reached)
        yield from eliminator.send_messages()
        if eliminator.total() == -np.inf:
            return None, 0.0
        marginals = part.lift((yield from eliminator.marginals()))
        return marginals[part.positions], WORK_PER_ENTRY * orderer.cost
