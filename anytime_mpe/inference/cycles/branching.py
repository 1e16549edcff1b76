"""The steps of branch and cut: tightens a node until it is solved, or has to branch."""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.cycles.cutting import Cutter
from anytime_mpe.inference.cycles.relaxation import CycleRelaxation
from anytime_mpe.inference.cycles.subproblem import Subproblem
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.spins.ising_form import IsingForm
from anytime_mpe.inference.spins.multilevel import Multilevel, spins_by_field
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.spins.glass import Spins

DECIDED_SHARE = 0.1  # edges for each node, at which a contraction pays
# A node has stalled when so many rounds close less than this share of its gap.
STALLED_SHARE, ROUNDS, ROOT_ROUNDS = 0.03, 2, 10
MOST_OPEN, MOST_OPEN_EDGES = 500, 2**19  # branches to keep at once, and edges in all of them


class ReducedGlass(NamedTuple):
    """The glass that is searched, and the way from its spins back to the model's states."""

    reduction: Reduction
    form: IsingForm
    whole: Subproblem

    @property
    def most_open(self) -> int:
        return min(MOST_OPEN, MOST_OPEN_EDGES // (len(self.whole.graph.weight) + 1))


class OpenBranch(NamedTuple):
    """What is left of ``parent`` when ``edges`` have these ``products``."""

    bound: float
    parent: CycleRelaxation
    edges: Ints
    products: Spins

    @property
    def wanted(self) -> Floats:
        """The products by edge, as a contraction takes them."""
        wanted = np.zeros(len(self.parent.product))
        wanted[self.edges] = self.products
        return wanted


_Branching = Generator[Progress | None, None, list[OpenBranch]]


class Brancher:
    """Keeps the ``best`` spins that it has seen, and their ``score``, against which it prunes."""

    def __init__(self, task: Task, glass: ReducedGlass) -> None:
        self._task, (self._reduction, self._form, self._whole) = task, glass
        self._cutter = Cutter(glass.whole, task.memory, task.seed)
        self._levels = Multilevel(glass.whole.graph.glass, task.memory, task.seed)
        self.best, self.score = np.ones(glass.whole.nodes, np.int8), -math.inf
        self._spacing = glass.whole.spacing()

    @property
    def cutoff(self) -> float:
        """Any answer that is better by more than rounding scores above this."""
        rounding = tolerance(self.score)
        return self.score + max(rounding / 2, self._spacing - 2 * rounding)

    @property
    def pruned_bound(self) -> float:
        """Nothing that it has ruled out scores more."""
        return self.score + tolerance(self.score) / 2

    def unpruned(self, branches: list[OpenBranch]) -> list[OpenBranch]:
        cutoff = self.cutoff
        return [branch for branch in branches if branch.bound > cutoff]

    def expand_root(self) -> _Branching:
        (spins,) = yield from self._levels.draw(self._whole.graph.glass, 1, patience=1)
        yield from self._keep(self._whole, spins)
        return (yield from self._tighten(self._cutter.root, math.inf, -math.inf, ROOT_ROUNDS))

    def expand(self, branch: OpenBranch, elsewhere: float) -> _Branching:
        """Its two branches, or none. ``elsewhere`` bounds all that is open outside it."""
        child = yield from self._cutter.contracted(branch.parent, branch.edges, branch.wanted)
        return (yield from self._tighten(child, branch.bound, elsewhere, ROUNDS))

    def _tighten(
        self, node: CycleRelaxation, bound: float, elsewhere: float, rounds: int
    ) -> _Branching:
        """Cut and contract until the node is solved, or stalls and has to branch."""
        spins, gaps = node.part.project(self.best), list[float]()
        while True:
            spins = yield from self._improve_answer(node, spins, is_rounding=len(gaps) % 2 == 1)
            if (bound := min(bound, node.bound)) <= self.cutoff:
                return []
            yield Progress(log10_upper_bound=max(bound, elsewhere))
            if len(decided := node.decided(self.cutoff)) > DECIDED_SHARE * node.part.nodes:
                lifted = node.part.lift(spins)
                node = yield from self._cutter.contracted(node, decided, node.reduced)
                spins = node.part.project(lifted)
            if not (glass := node.part.graph.glass).coupling.any():
                yield from self._keep(node.part, spins_by_field(glass))
                return []
            gaps.append(bound - self.cutoff)
            if len(gaps) > rounds and gaps[-1 - rounds] < (1 + STALLED_SHARE) * gaps[-1]:
                edges = np.array([node.branching_edge()])
                return [
                    OpenBranch(bound, node, edges, np.full(1, sign, np.int8)) for sign in (1, -1)
                ]
            node = yield from self._cutter.improved(node, spins)

    def _improve_answer(
        self, node: CycleRelaxation, spins: Spins, is_rounding: bool
    ) -> Generator[Progress | None, None, Spins]:
        """Cross ``spins`` with the rounded products, and with any better answer from elsewhere."""
        others, best = [node.rounded()] if is_rounding else [], self._task.best
        if best.states is not None and best.log10_prob > self.score + tolerance(self.score):
            heard = self._form.spins(self._reduction.project(best.states))
            yield from self._keep(self._whole, heard)
            others.append(node.part.project(heard))
        if others:
            spins = yield from self._levels.cross(node.part.graph.glass, np.array([spins, *others]))
            yield from self._keep(node.part, spins)
        return spins

    def _keep(self, part: Subproblem, spins: Spins) -> Iterator[Progress]:
        if (score := part.score(spins)) > self.score:
            self.best, self.score = part.lift(spins), score
            yield lifted_progress(self._task, self._reduction, self._form.states(self.best))
