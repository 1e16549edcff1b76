"""Tightens cycle relaxations, in rounds that add violated cycles and then move the multipliers."""

import numpy as np

from anytime_mpe.inference.cycles.relaxation import CycleRelaxation
from anytime_mpe.inference.cycles.subproblem import Subproblem
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.cycles import ascent, separation
from anytime_mpe.kernels.cycles.pool import Cycles, Pool, add_mapped, pool_bytes, start_pool
from anytime_mpe.kernels.spins.glass import Spins

SLICE_WORK = 800_000
CALL_WORK, LITERAL_WORK, EDGE_WORK, CYCLE_WORK = 4_000, 3, 20, 60
CYCLES_AT_ONCE = 2**13
CYCLES_PER_EDGE, LITERALS_PER_EDGE = 4, 32
MOST_IDLE = 2  # rounds
SWEEPS = 15  # in a round
STEP = 3.0  # for an edge of typical weight, over that weight
BALANCE, MOST_PACE = 0.3, 1e9
# The search's work, over that of the sweeps. The first cycles are short, and cheap to find.
FIRST_SHARE, SHARE_GROWTH, MOST_SHARE = 0.7, 1.15, 2.0
AGREEING = 0.9


class Cutter:
    """Serves the subproblem that it is given, and all its contractions."""

    def __init__(self, whole: Subproblem, memory: MemoryBudget, seed: int) -> None:
        edges = len(whole.graph.weight)
        room = CYCLES_PER_EDGE * edges, LITERALS_PER_EDGE * edges
        memory.hold(self, pool_bytes(*room) + 80 * whole.nodes + 100 * edges)
        self._room, self._tree = start_pool(*room), separation.start_tree(whole.nodes)
        self._mapped, self._place = np.full((2, edges), -1)
        self._memory, self._rng = memory, np.random.default_rng(seed)
        self._share, self._work = FIRST_SHARE, 0
        self.root = CycleRelaxation(whole, np.sign(whole.graph.weight), self._copy(self._room), 1.0)

    def contracted(
        self, old: CycleRelaxation, edges: Ints, wanted: Floats
    ) -> Sliced[CycleRelaxation]:
        """See `Subproblem.contracted`. The cycles and their multipliers carry over."""
        part, image = yield from old.part.contracted(edges, wanted, self._memory)
        is_kept, size = image >= 0, len(part.graph.weight)
        edge, product = image[is_kept] >> 1, np.where(image & 1, -old.product, old.product)[is_kept]
        product = np.bincount(edge, product, size) / np.bincount(edge, minlength=size)
        pool = yield from self._filled(old.cycles, image, size)
        return CycleRelaxation(part, product, self._copy(pool), old.pace)

    def improved(self, old: CycleRelaxation, spins: Spins) -> Sliced[CycleRelaxation]:
        """One round on. The closer ``spins`` are to the products, the shorter is the search."""
        product = old.product.copy()
        pool = yield from self._filled(old.cycles, 2 * np.arange(len(product)), len(product))
        yield from self._separate(old, spins, pool)
        cycles, typical = self._copy(pool), old.part.typical_weight
        step = old.pace * STEP / np.sqrt(typical * (np.abs(old.part.graph.weight) + typical / 10))
        yield from self._ascend(cycles, product, product + step * old.reduced, step)
        cycles.idle[:] = np.where(cycles.multiplier > 0, 0, cycles.idle + 1)
        new = CycleRelaxation(old.part, product, cycles, old.pace)
        new.pace = _balanced_pace(old, new, step)
        yield from self._spend(EDGE_WORK * len(product) + 20 * CALL_WORK)
        return new

    def _ascend(
        self, cycles: Cycles, product: Floats, target: Floats, step: Floats
    ) -> Sliced[None]:
        size, work = len(cycles.multiplier), LITERAL_WORK * len(cycles.literal)
        calls = 1 + work // SLICE_WORK
        at_once = 1 + size // calls
        for _ in range(SWEEPS):
            for first in range(0, size, at_once):
                ascent.update_multipliers(cycles, first, first + at_once, target, step)
                yield from self._spend(work // calls)
            ascent.update_products(product, target)

    def _separate(self, old: CycleRelaxation, spins: Spins, pool: Pool) -> Sliced[None]:
        """``spins`` satisfy every inequality, so a violated one has an edge where they disagree."""
        graph, product, nodes = old.part.graph, old.product, old.part.nodes
        separation.add_triangles(graph, product, pool, self._tree.cycle)
        disagrees = product * old.part.products(spins) < AGREEING
        is_due = np.zeros(nodes, np.bool_)
        is_due[graph.one[nodes:][disagrees[nodes:]]] = True
        roots = self._rng.permutation(np.flatnonzero(is_due))
        literals = max(len(old.cycles.literal), 3 * len(product))
        left = int(self._share * SWEEPS * LITERAL_WORK * literals)
        self._share = min(SHARE_GROWTH * self._share, MOST_SHARE)
        yield from self._spend(EDGE_WORK * len(product) + 10 * CALL_WORK)
        while len(roots) and left > 0:
            arguments = graph, product, pool, self._tree, roots, is_due
            passed, work = separation.add_cycles(*arguments, min(left, SLICE_WORK - self._work))
            roots, left = roots[passed:], left - work
            yield from self._spend(work)

    def _filled(self, cycles: Cycles, image: Ints, edges: int) -> Sliced[Pool]:
        """A pool with the images of the cycles in use. In order of size, they sweep faster."""
        pool = self._room.emptied(CYCLES_PER_EDGE * edges)
        chosen = np.flatnonzero(cycles.idle <= MOST_IDLE)
        sizes = np.minimum(np.diff(cycles.start)[chosen], 255).astype(np.uint8)
        chosen = chosen[sizes.argsort(kind="stable")]
        for first in range(0, len(chosen), CYCLES_AT_ONCE):
            some = chosen[first : first + CYCLES_AT_ONCE]
            add_mapped(pool, cycles, some, image, self._mapped, self._place)
            yield from self._spend(CYCLE_WORK * len(some) + 10 * CALL_WORK)
        return pool

    def _copy(self, pool: Pool) -> Cycles:
        """The bytes that it holds include those of a `CycleRelaxation`."""
        (start, literal, multiplier, idle), size = pool.cycles, pool.used[0]
        edges = len(pool.key) // CYCLES_PER_EDGE
        own = self._memory.empty(start[size], np.uint32, extra=24 * size + 16 * edges)
        own[:] = literal[: len(own)]
        return Cycles(start[: size + 1].copy(), own, multiplier[:size].copy(), idle[:size].copy())

    def _spend(self, work: int) -> Sliced[None]:
        count(work + CALL_WORK)
        self._work += work + CALL_WORK
        if self._work >= SLICE_WORK:
            self._work = 0
            yield


def _balanced_pace(old: CycleRelaxation, new: CycleRelaxation, step: Floats) -> float:
    """Longer steps while the products move more than the weights do, as among near ties."""
    primal = float(((new.product - old.product) ** 2 / step).sum())
    dual = float(((new.reduced - old.reduced) ** 2 * step).sum())
    change = (BALANCE**2 * primal / (dual + 1e-100)) ** 0.25
    return min(max(old.pace * min(max(change, 0.5), 2.0), 1.0), MOST_PACE)
