"""Drives search under soft arc consistency: depth-first dives from the most promising open node.

That is hybrid best-first search (Allouche, de Givry, Katsirelos, Schiex and Zytnicki, 2015).
"""

import heapq
import math
from itertools import count as numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.search.soft_arc_layout import direct, laid_out, new_blocks, reset
from anytime_mpe.inference.slicing import copy_into
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.search import soft_arc_search
from anytime_mpe.kernels.search.soft_arc_search import DECISION, PATH, Descent
from anytime_mpe.kernels.search.soft_arcs import SoftArcs

SLICE_WORK = 1_000_000
_SLACK_SHARE = 1e-2  # of the gap: passing on smaller losses costs more than it prunes
CONFLICTS_PER_MEAN_LOSS = 10  # so that search begins where the losses are large
CACHE_BYTES = 2**23  # larger tables are read from memory, about three times as slowly
PATIENCE = 10
_DECISION_COLUMNS = ("variable", "low", "high", "is_refuted")
OPEN_NODE_BYTES, MOST_OPEN_BYTES = 250, 2**24  # past which each dive runs to its end


class _OpenNode(NamedTuple):
    """Its decisions are those of ``dive`` up to ``depth``, with the last one refuted."""

    negated_bound: float
    negated_number: int  # among equals, the latest goes first
    depth: int
    dive: NDArray[Any]


def start_descent(
    net: Network, memory: MemoryBudget, weights: Floats | None = None
) -> Sliced["SoftArcDescent"]:
    """The tables' conflict ``weights`` start, by default, from their losses."""
    soft = yield from laid_out(net, memory)
    if weights is not None:
        return SoftArcDescent(net, soft, weights, memory)
    losses, table = np.empty(len(soft.first_arcs)), 0
    while table < len(losses):
        yield
        table = soft_arc_search.mean_losses(net, losses, table, SLICE_WORK)
        count(min(SLICE_WORK, len(net.values)))
    weights = 1 + CONFLICTS_PER_MEAN_LOSS * losses * len(losses) / (losses.sum() + 1e-300)
    return SoftArcDescent(net, soft, weights, memory)


class SoftArcDescent:
    """Searches a network with no positive score. Conflict weights carry over restarts."""

    def __init__(self, net: Network, soft: SoftArcs, weights: Floats, memory: MemoryBudget) -> None:
        self._net, self._soft, self._memory, self.weights = net, soft, memory, weights
        self.totals = np.zeros(len(net.sizes))
        np.add.at(self.totals, soft.arcs["variable"], weights[net.link_table])
        self._descent = Descent(
            path=np.zeros(1, PATH),
            decisions=memory.empty(len(net.unary), DECISION),
            weights=weights,
            totals=self.totals,
            preferred=np.full(len(net.sizes), -1),
            solution=np.empty(len(net.sizes), np.int64),
        )
        self._slice_work = SLICE_WORK // (3 if soft.rows.nbytes > CACHE_BYTES else 1)
        self._open: list[_OpenNode] = []
        self._open_bytes, self._held = 0, memory.reserve(0)
        self._numbers = numbers(0, -1)
        self._rank: Ints | None = None
        self.bound = self._dive_bound = net.constant
        self.finished = False

    @property
    def work(self) -> int:
        return int(self._soft.run[0]["work"])

    @property
    def cut(self) -> float:
        """The highest bound among all that was cut off since the restart."""
        return float(self._soft.run[0]["cut"])

    def restart(self, rank: Ints, gap: float, best_first: bool) -> None:
        """Losses are to flow to the variables of low ``rank``. Unless ``best_first``, one dive."""
        if rank is not self._rank:
            direct(self._net, self._soft, rank)
        reset(self._net, self._soft)
        self._soft.run["slack"] = _SLACK_SHARE * min(1.0, max(gap, 1e-6))
        self._descent.path["patience"] = PATIENCE if best_first else math.inf
        self._rank, self._open, self._open_bytes, self.finished = rank, [], 0, False
        self._begin_dive(0, self.bound)

    def start_subproblem(self, rank: Ints, gap: float, decisions: NDArray[np.int32]) -> None:
        """Restart for one dive under ``decisions``, a row each. Then only `cut` means anything."""
        self.restart(rank, gap, best_first=False)
        self._descent.path["given"] = len(decisions)
        for field, column in zip(_DECISION_COLUMNS, decisions.T, strict=True):
            self._descent.decisions[field][: len(decisions)] = column

    def shed(self, wanted: int) -> list[NDArray[np.int32]]:
        """Give up the opposites of the dive's first decisions. Returns what is left, and those."""
        path = self._descent.path[0]
        dive = self._descent.decisions[: path["depth"]]
        own = path["given"] + np.flatnonzero(~dive["is_refuted"][path["given"] :])[: max(wanted, 0)]
        if not len(own):
            return []
        path["given"] = own[-1] + 1
        rows = np.column_stack([dive[field] for field in _DECISION_COLUMNS]).astype(np.int32)
        parts = [rows[: last + 1].copy() for last in own[::-1]]
        for part in parts:
            part[-1, -1] = True
        return [rows[: path["given"]], *parts]

    def prefer(self, states: Ints) -> None:
        self._descent.preferred[:] = states

    def step(self, threshold: float) -> Sliced[Ints | None]:
        """Search for a slice, or up to the next solution above ``threshold``, which is returned."""
        run, before = self._soft.run[0], self.work
        run["threshold"] = max(run["threshold"], threshold)
        status = soft_arc_search.descend(self._net, self._soft, self._descent, self._slice_work)
        count((self.work - before) * SLICE_WORK / self._slice_work)
        if status == soft_arc_search.SOLUTION:
            return self._descent.solution.copy()
        if status == soft_arc_search.ENDED:
            self._open_rest_of_dive()
            self._take_best_node()
        elif status == soft_arc_search.OUT_OF_TRAIL:
            yield from self._lengthen_trail()
        return None

    def _begin_dive(self, given: int, bound: float) -> None:
        path = self._descent.path[0]
        path["depth"], path["given"], path["began"] = -1 if given else 0, given, self.work
        path["failed"], path["conflict"], path["last_link"], path["end_at"] = 0, -1, 0, 0
        self._dive_bound = bound

    def _open_rest_of_dive(self) -> None:
        path = self._descent.path[0]
        dive = self._descent.decisions[: path["depth"]].copy()
        own = path["given"] + np.flatnonzero(~dive["is_refuted"][path["given"] :])
        bounds = np.minimum(dive["bound"][own], self._dive_bound)
        for last, bound in zip(own.tolist(), bounds.tolist(), strict=True):
            heapq.heappush(self._open, _OpenNode(-bound, next(self._numbers), last + 1, dive))
        self._open_bytes += (dive.nbytes + OPEN_NODE_BYTES * len(own)) * bool(len(own))
        del self._held
        self._held = self._memory.reserve(self._open_bytes)
        if self._open_bytes > MOST_OPEN_BYTES:
            path["patience"] = math.inf

    def _take_best_node(self) -> None:
        run = self._soft.run[0]
        bound = -self._open[0].negated_bound if self._open else -math.inf
        self.bound = min(self.bound, max(bound, self.cut))
        self.finished = bound <= run["threshold"]
        if not self.finished:
            _, _, depth, dive = heapq.heappop(self._open)
            self._descent.decisions[:depth] = dive[:depth]
            self._descent.decisions["is_refuted"][depth - 1] = True
            self._begin_dive(depth, bound)

    def _lengthen_trail(self) -> Sliced[None]:
        soft, blocks = self._soft, 2 * len(self._soft.trail_starts)
        trail, starts = new_blocks(blocks, self._memory), self._memory.empty(blocks, np.int64)
        yield from copy_into(trail, soft.trail)
        starts[: blocks // 2] = soft.trail_starts
        self._soft = soft._replace(trail=trail, trail_starts=starts)
