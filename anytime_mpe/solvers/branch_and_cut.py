"""The solver ``branch-and-cut``: cycle inequalities, for sparse two-state networks.

It works on the Ising form of what the evidence leaves, with each field as an edge to one more node.
No assignment satisfies every edge of a frustrated cycle, and each such cycle gives an inequality. A
round has four steps:

1. Shortest-path searches find the cycles that the relaxed solution violates. Unused cycles leave
   the pool.
2. Sweeps of the proximal method of multipliers move weight from the edges to the cycles. The bound
   is computed afresh from the multipliers, and is valid whether or not they have converged.
3. Every other round, the relaxed solution is rounded and crossed with the best answer.
4. An edge whose remaining weight exceeds half of the gap is decided, and is contracted. The
   multipliers carry over.

Contraction usually ends the proof. If the gap stalls first, it branches on an edge, best bound
first. Where all weights are multiples of one, as with ±J couplings, the bound need only fall below
the next possible score.

CPU seconds to a proof, alone and with preprocessing, on one AMD EPYC core:

- Four 40x40 Ising grids of UAI 2022, two of them wrapped: 0.05 to 0.07
- Four 80x80 grids, likewise: 0.3 to 0.8
- A 50x50 torus with ±J couplings: 0.2
- Gaussian tori: 100x100 without fields; 150x150 with weak ones: 1.7; 3.6
- A Gaussian 8x8x8 torus; a random graph of 450 nodes and mean degree 4: 0.7; 1.3
- A 16x16x16 torus; a random graph of 3,000 nodes: None: it retires within 1.5 s, with gaps of 3%
  and 7% of the score

The UAI grids had three seeds, and the generated models one run each.

It retires without an answer if, after the evidence, the network has:

- a variable of over two states, a table of over four variables, or a zero that propagation doesn't
  remove;
- over 8,000 pairwise tables, and over 8 for each variable;
- over 50 larger tables, and over one for every four pairwise ones.

It retires with its answer and bound if the first relaxation leaves a gap of over 12 times the mean
weight at a node.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.cycles.cutting import Cutter
from anytime_mpe.inference.cycles.relaxation import CycleRelaxation
from anytime_mpe.inference.cycles.subproblem import Subproblem, whole_problem
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, lifted_progress
from anytime_mpe.inference.simplify.pipeline import conditioned_once
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.ising_form import IsingForm, has_ising_form, ising_form
from anytime_mpe.inference.spins.multilevel import Multilevel
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.spins.glass import Spins

MOST_PAIRS, FEW_PAIRS = 8, 8000  # tables of two variables: for each variable, or else in all
FEW_LARGER_TABLES = 50
DECIDED_SHARE = 0.1  # edges for each node, at which a contraction pays
# A node has stalled when so many rounds close less than this share of its gap.
STALLED_SHARE, ROUNDS, ROOT_ROUNDS = 0.03, 2, 10
HOPELESS_GAP = 12  # over the mean weight at a node, of all its edges together
# With more branches open than this, or more edges in them, the search goes depth first.
MOST_OPEN, MOST_OPEN_EDGES = 500, 2**19


@dataclass(frozen=True, slots=True)
class BranchAndCut:
    """Bounds by frustrated cycles, contracts the edges that this decides, and branches on the rest.

    It retires on a network that has no Ising form, is dense, or leaves a gap too wide to close.
    """

    traits = Traits(proves=True, one_copy=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        net = task.problem.net
        if np.diff(starts_of(net.unary > -np.inf)[net.state_start]).max(initial=0) > 2:
            return
        # Simplification would make tables of three variables, and so loosen the relaxation.
        if (reduction := (yield from conditioned_once(task))) is None:
            yield IMPOSSIBLE
        elif has_ising_form(reduction.net) and _is_sparse_and_pairwise(reduction.net):
            form = yield from ising_form(reduction.net, task.memory)
            whole = yield from whole_problem(form.glass, form.constant, task.memory)
            yield from _Search(task, reduction, form, whole).run()


def _is_sparse_and_pairwise(net: Network) -> bool:
    """Larger tables need auxiliary spins, which make the relaxation loose."""
    arities = np.diff(net.slot_start)
    pairs, larger = np.count_nonzero(arities == 2), np.count_nonzero(arities > 2)
    is_sparse = pairs <= max(FEW_PAIRS, MOST_PAIRS * len(net.sizes))
    return bool(is_sparse and larger <= max(FEW_LARGER_TABLES, pairs / 4))


class _Branch(NamedTuple):
    bound: float
    parent: CycleRelaxation
    edge: int
    product: float


class _Search:
    def __init__(
        self, task: Task, reduction: Reduction, form: IsingForm, whole: Subproblem
    ) -> None:
        self._task, self._reduction, self._form, self._whole = task, reduction, form, whole
        self._cutter = Cutter(whole, task.memory, task.seed)
        self._levels = Multilevel(whole.graph.glass, task.memory, task.seed)
        self._best, self._score = np.ones(whole.nodes, np.int8), -math.inf
        self._spacing = whole.spacing()
        self._open: list[_Branch] = []
        self._most_open = min(MOST_OPEN, MOST_OPEN_EDGES // (len(whole.graph.weight) + 1))

    @property
    def _cutoff(self) -> float:
        """Any answer that is better by more than rounding scores above this."""
        rounding = tolerance(self._score)
        return self._score + max(rounding / 2, self._spacing - 2 * rounding)

    def run(self) -> Iterator[Progress | None]:
        (spins,) = yield from self._levels.draw(self._whole.graph.glass, 1, patience=1)
        yield from self._keep(self._whole, spins)
        branches = yield from self._tighten(self._cutter.root, math.inf, ROOT_ROUNDS)
        load = 2 * np.abs(self._whole.graph.weight).sum() / (self._whole.nodes + 1)
        if branches and branches[0].bound - self._score > HOPELESS_GAP * load:
            return
        while branch := self._next_branch(branches):
            bound, parent, edge, product = branch
            wanted = np.full(len(parent.product), product)
            child = yield from self._cutter.contracted(parent, np.array([edge]), wanted)
            branches = yield from self._tighten(child, bound, ROUNDS)
        yield Progress(log10_upper_bound=self._score + tolerance(self._score) / 2)

    def _next_branch(self, new: list[_Branch]) -> _Branch | None:
        cutoff = self._cutoff
        self._open = waiting = [branch for branch in self._open + new if branch.bound > cutoff]
        if 0 < len(waiting) <= self._most_open:
            return waiting.pop(max(range(len(waiting)), key=lambda index: waiting[index].bound))
        return waiting.pop() if waiting else None

    def _tighten(
        self, node: CycleRelaxation, bound: float, rounds: int
    ) -> Generator[Progress | None, None, list[_Branch]]:
        """Cut and contract until the node is solved, or stalls and has to branch."""
        elsewhere = max((branch.bound for branch in self._open), default=-math.inf)
        spins, gaps = node.part.project(self._best), list[float]()
        while True:
            spins = yield from self._improve_answer(node, spins, is_rounding=len(gaps) % 2 == 1)
            if (bound := min(bound, node.bound)) <= self._cutoff:
                return []
            yield Progress(log10_upper_bound=max(bound, elsewhere))
            if len(decided := node.decided(self._cutoff)) > DECIDED_SHARE * node.part.nodes:
                lifted = node.part.lift(spins)
                node = yield from self._cutter.contracted(node, decided, node.reduced)
                spins = node.part.project(lifted)
            if not (glass := node.part.graph.glass).coupling.any():
                yield from self._keep(node.part, np.where(glass.field < 0, -1, 1).astype(np.int8))
                return []
            gaps.append(bound - self._cutoff)
            if len(gaps) > rounds and gaps[-1 - rounds] < (1 + STALLED_SHARE) * gaps[-1]:
                edge = node.branching_edge()
                return [_Branch(bound, node, edge, product) for product in (1.0, -1.0)]
            node = yield from self._cutter.improved(node, spins)

    def _improve_answer(
        self, node: CycleRelaxation, spins: Spins, is_rounding: bool
    ) -> Generator[Progress | None, None, Spins]:
        """Cross ``spins`` with the rounded products, and with any better answer from elsewhere."""
        others, best = [node.rounded()] if is_rounding else [], self._task.best
        if best.states is not None and best.log10_prob > self._score + tolerance(self._score):
            heard = self._form.spins(self._reduction.project(best.states))
            yield from self._keep(self._whole, heard)
            others.append(node.part.project(heard))
        if others:
            spins = yield from self._levels.cross(node.part.graph.glass, np.array([spins, *others]))
            yield from self._keep(node.part, spins)
        return spins

    def _keep(self, part: Subproblem, spins: Spins) -> Iterator[Progress]:
        if (score := part.score(spins)) > self._score:
            self._best, self._score = part.lift(spins), score
            yield lifted_progress(self._task, self._reduction, self._form.states(self._best))
