"""The solver ``marginal-lns``: exact neighbourhoods over the variables of a marginal MAP query."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.local.neighbourhoods import Neighbourhoods
from anytime_mpe.inference.objectives import MarginalMap, tolerance
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.slicing import with_finite_zeros
from anytime_mpe.inference.sums.projection import Projected, Projection, popped, projected
from anytime_mpe.inference.sums.scoring import Scorer, start_scoring
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.local.regions import spread_through
from anytime_mpe.kernels.network import Network
from anytime_mpe.solvers.lns import NeighbourhoodSearch

# Variables in a region, and log2 of the largest message, for two-state variables.
REGION_SHAPES = ((20, 8), (60, 9), (150, 10), (400, 11), (800, 12))
NOISES = (0.0, 0.03, 0.1, 0.3)
LEAST_CROSSING_BITS, CROSSING_SLACK = 12, 1  # the slack is over the sum's own width
WORK_PER_SUM_WORK = 2


@dataclass(frozen=True, slots=True)
class MarginalNeighbourhoodSearch:
    """Proposes a change from a region's own sum, and takes the parts that raise the whole sum.

    A region is solved with the variables around it fixed and with noise on its scores, which is
    quick. A proposal that differs is crossed with the answer, over all the sums that it touches.
    """

    traits = Traits(answers=(MarginalMap,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (projection := (yield from projected(task))) is None:
            yield IMPOSSIBLE
        elif projection.is_mpe:
            yield from Projected(NeighbourhoodSearch()).search(task)
        else:
            yield from _improve(task, projection)


def _improve(task: Task, projection: Projection) -> Iterator[Progress | None]:
    scorer = yield from start_scoring(task, projection.problem.net, projection.summed)
    net = yield from with_finite_zeros(projection.problem.net, task.memory)
    moves = _Moves(task, net, scorer)
    states, is_new, report_at = moves.rng.integers(net.sizes), True, 0.0
    best_states, best = states.copy(), -math.inf
    while True:
        heard = task.best
        if heard.states is not None and heard.log10_prob > best + tolerance(best):
            earlier, states = states, projection.reduction.project(heard.states)
            best_states, best, is_new = states.copy(), heard.log10_prob, True
            if report_at:
                yield from moves.cross(states, earlier)
        if is_new and moves.work >= report_at:
            log10_prob = yield from scorer.score(states)
            yield Progress(projection.answer(states, log10_prob, scorer.is_exact))
            if log10_prob >= best - tolerance(log10_prob):
                best_states, best = states.copy(), log10_prob
            states[:], is_new = best_states, False
            report_at = moves.work + WORK_PER_SUM_WORK * scorer.work
        if scorer.summed.all():
            return
        # A whole answer of an MPE solver is worth its own sum, which is quicker than a crossover.
        is_whole = (proposal := popped(projection.unsummed)) is not None
        if proposal is None and (proposal := popped(projection.proposals)) is None:
            proposal = yield from moves.propose(states)
        if is_whole or (
            task.workspace.top_k > 1 and (proposal != states)[~projection.summed].any()
        ):
            log10_prob = yield from scorer.score(proposal)
            yield Progress(projection.answer(proposal, log10_prob, scorer.is_exact))
        if is_whole:
            continue
        is_new |= yield from moves.cross(states, proposal)
        yield None


class _Moves:
    """Whatever the scorer does not sum is maximised."""

    def __init__(self, task: Task, net: Network, scorer: Scorer) -> None:
        self.rng = np.random.default_rng(task.seed)
        self._summed = scorer.summed
        self._maximised = (~scorer.summed).nonzero()[0]
        self._moves = Neighbourhoods(net, task.memory, task.seed, scorer.summed, noise=0.1)
        self._scorer = scorer
        self._extra_bits = min(float(np.log2(net.sizes).mean()) - 1, 3.0)
        self._shapes = [s for s in REGION_SHAPES if s[0] < 3 * max(len(net.sizes), 7)]

    @property
    def work(self) -> float:
        return self._moves.work

    def propose(self, states: Ints) -> Sliced[Ints]:
        moves, rng, net = self._moves, self.rng, self._moves.net
        size, bits = self._shapes[rng.integers(len(self._shapes))]
        centre = int(rng.choice(self._maximised))
        region = moves.region(states, int(size * rng.uniform(0.7, 1.4)), centre=centre)
        # Near the rim, the fixed states outside would mislead.
        inner = np.arange(len(region)) < size / 2
        region, others = region[inner | self._summed[region]], None
        if net.sizes[centre] > 2 and rng.random() < 0.5:
            # An expansion move (Boykov, Veksler and Zabih, 2001): keep the state, or take this one.
            state = (
                states[rng.choice(region)]
                if rng.random() < 0.7
                else rng.integers(net.sizes[centre])
            )
            others = np.where(self._summed, -1, np.minimum(state, net.sizes - 1))
        order = yield from moves.lay_out(states, region, bits + self._extra_bits, others)
        layout = moves.eliminator.layout
        buckets = layout.buckets[: len(order)]
        is_maximised, noise = ~buckets["summed"], rng.choice(NOISES)
        if others is None and rng.random() < 0.5:
            # A cost on every present state finds the large changes that cost little.
            layout.unary[(buckets["unary"] + states[order])[is_maximised]] -= noise * rng.uniform(
                1, 3
            )
        else:
            noisy = is_maximised.repeat(buckets["size"]).nonzero()[0]
            layout.unary[noisy] += rng.gumbel(0.0, noise, len(noisy))
        yield from moves.eliminator.send_messages()
        proposal = states.copy()
        moves.decode_into(proposal, others)
        return proposal

    def cross(self, states: Ints, proposal: Ints) -> Sliced[bool]:
        """Take into ``states`` what pays of ``proposal``. Returns whether anything did."""
        moves = self._moves
        differing = self._maximised[states[self._maximised] != proposal[self._maximised]]
        if not len(differing):
            return False
        region, reached = np.empty_like(states), ~self._summed
        region[: len(differing)], before = differing, states[differing]
        region = region[: spread_through(moves.net, region, len(differing), reached)]
        others = np.where(self._summed, -1, proposal)
        bits = max(LEAST_CROSSING_BITS, self._scorer.bits + CROSSING_SLACK)
        yield from moves.eliminate(states, region, bits, others)
        moves.decode_into(states, others)
        return bool((states[differing] != before).any())
