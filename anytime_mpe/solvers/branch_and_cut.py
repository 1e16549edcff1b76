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

When the bound's fall says that the tree is large but within the workers' reach, it splits the open
branches among them (see ``split-proof``). Its own search goes on, since only that lowers the bound
before the split ends.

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
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.cycles.branch_split import split_branches
from anytime_mpe.inference.cycles.branching import Brancher, ReducedGlass
from anytime_mpe.inference.cycles.subproblem import whole_problem
from anytime_mpe.inference.search.splits import SplitOutlook
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.simplify.pipeline import conditioned_once
from anytime_mpe.inference.spins.ising_form import has_ising_form, ising_form
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.kernels.network import Network, starts_of

MOST_PAIRS, FEW_PAIRS = 8, 8000  # tables of two variables: for each variable, or else in all
FEW_LARGER_TABLES = 50
HOPELESS_GAP = 12  # over the mean weight at a node, of all its edges together


@dataclass(frozen=True, slots=True)
class BranchAndCut:
    """Bounds by frustrated cycles, contracts the edges that this decides, and branches on the rest.

    It retires on a network that has no Ising form, is dense, or leaves a gap too wide to close.
    """

    traits = Traits(proves=True, one_copy=True, races=True)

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
            yield from _search_tree(task, ReducedGlass(reduction, form, whole))


def _is_sparse_and_pairwise(net: Network) -> bool:
    """Larger tables need auxiliary spins, which make the relaxation loose."""
    arities = np.diff(net.slot_start)
    pairs, larger = np.count_nonzero(arities == 2), np.count_nonzero(arities > 2)
    is_sparse = pairs <= max(FEW_PAIRS, MOST_PAIRS * len(net.sizes))
    return bool(is_sparse and larger <= max(FEW_LARGER_TABLES, pairs / 4))


def _search_tree(task: Task, glass: ReducedGlass) -> Iterator[Progress | None]:
    """Best bound first, or depth first while too many branches are open."""
    brancher, whole = Brancher(task, glass), glass.whole
    if branches := (yield from brancher.expand_root()):
        root, load = branches[0].parent, 2 * np.abs(whole.graph.weight).sum() / (whole.nodes + 1)
        if branches[0].bound - brancher.score > HOPELESS_GAP * load:
            return
    outlook, root_work = SplitOutlook(task), task.work
    while branches := brancher.unpruned(branches):
        bounds = [branch.bound for branch in branches]
        if work := outlook.work_to_share(task.work - root_work, max(bounds), brancher.cutoff):
            yield Progress(split=split_branches(task, glass, root, branches, brancher.best, work))
        chosen = bounds.index(max(bounds)) if len(branches) <= glass.most_open else -1
        del bounds[chosen]
        branch = branches.pop(chosen)
        branches += yield from brancher.expand(branch, max(bounds, default=-math.inf))
    yield Progress(log10_upper_bound=brancher.pruned_bound)
