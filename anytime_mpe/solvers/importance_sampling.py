"""The solver ``importance-sampling``: estimates and bounds, by a beam that mini-buckets guide."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.bounds.cost_shifting import start_cost_shifter
from anytime_mpe.inference.bounds.mini_buckets import (
    MESSAGE_MEMORY_SHARE,
    fit_mini_buckets,
    rounds_of_effort,
)
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.exact.bucket_tree import CliqueLayout
from anytime_mpe.inference.objectives import Incumbent, Marginals
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums.beam import BeamSearch, BeamSum
from anytime_mpe.inference.sums.intervals import intersection
from anytime_mpe.inference.sums.narrow_targets import NarrowTargets
from anytime_mpe.inference.sums.relevance import RelevantPart, relevant
from anytime_mpe.inference.sums.sampler import Sampler
from anytime_mpe.inference.task import Progress, Run, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Floats

# With less, the first round would spend most of its time on setting up.
FIRST_EFFORT = 1_500_000
# Parts of a round's effort.
ORDERING_SHARE, SHIFTING_SHARE, MESSAGE_SHARE = 0.15, 0.4, 0.6
BEAM_SHARE, DRAWING_SHARE, NARROW_SHARE = 1.6, 0.6, 0.5
MOST_SWEEPS, LEAST_RUNS, LEAST_WIDTH = 8, 2, 16  # in a round
COPIES_OF_MESSAGES = 3  # with their beliefs, and the copies of those


@dataclass(frozen=True, slots=True)
class ImportanceSampling:
    """Each round spends more than the last, on wider mini-buckets and on runs of a wider beam.

    The runs are independent, and each is reported alone: `pooling` makes one estimate of them.
    Targets below all findings are drawn afterwards, and widen nothing.
    """

    traits = Traits(answers=(Marginals,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (part := (yield from relevant(task, with_targets=False))) is None:
            yield IMPOSSIBLE
            return
        memory, net = task.memory, part.reduction.net
        orders, eliminator = OrderSearch(net, memory, task.seed), Eliminator(net, memory, task.seed)
        runs, narrow = _Runs(task, part, eliminator), NarrowTargets(part, memory)
        summed, beam, is_last = np.ones(len(net.sizes), np.bool_), None, False
        shifter = yield from start_cost_shifter(part.reduction, memory)
        for number, effort in enumerate(rounds_of_effort(net, FIRST_EFFORT)):
            if not is_last:
                beam = None  # frees its memory
                room = MESSAGE_MEMORY_SHARE * (memory.available + eliminator.messages.nbytes)
                room /= COPIES_OF_MESSAGES
                order = yield from orders.improve(ORDERING_SHARE * effort)
                for _ in range(min(MOST_SWEEPS, int(SHIFTING_SHARE * effort / shifter.sweep_work))):
                    yield from shifter.sweep(-math.inf, evenly=True)
                if shifter.bound == -math.inf:
                    yield IMPOSSIBLE
                    return
                eliminator.net = shifter.reduction.net
                # An exact sum gets no more than the round's effort: the beam is often quicker.
                endless = order._replace(cost=math.inf)
                yield from fit_mini_buckets(
                    eliminator, endless, MESSAGE_SHARE * effort, room, summed
                )
                yield from eliminator.send_messages()
                yield Progress(log10_upper_bound=(total := runs.bound()))
                if total == -math.inf:
                    return
                beam = BeamSearch(eliminator, order, memory)
                is_last = not eliminator.totals["splits"] or 2 * eliminator.message_bytes > room
            assert beam is not None
            if number:  # the first run gives the first intervals, and nothing may hold it up
                yield from narrow.improve(runs.bounds, beam.is_linked, NARROW_SHARE * effort)
            if (yield from runs.make(beam, effort)):
                return


class _Runs:
    """Reports runs of a beam. ``bounds`` has what they prove, by state of the model."""

    def __init__(self, task: Task, part: RelevantPart, eliminator: Eliminator) -> None:
        self._task, self._part, self._eliminator = task, part, eliminator
        self._states = np.zeros_like(part.reduction.net.sizes)
        self.bounds = part.plain_bounds()

    def bound(self) -> float:
        """That of the mini-buckets, on log10 P(e)."""
        return CliqueLayout(self._eliminator, self._part.reduction, self._states).total()

    def make(self, beam: BeamSearch, effort: float) -> Generator[Progress | None, None, bool]:
        """Make a round's runs. True if all is exact."""
        nodes = BEAM_SHARE * effort / beam.work_per_node
        widest = beam.widest(self._task.memory.available / 2)
        runs = max(LEAST_RUNS, math.ceil(nodes / widest)) if beam.is_linked.any() else LEAST_RUNS
        width = min(max(LEAST_WIDTH, int(nodes / runs)), widest) if beam.is_linked.any() else 1
        for _ in range(runs):
            best = self._task.best.states
            guide = None if best is None else self._part.reduction.project(best)
            if (found := (yield from beam.run(width, guide))) is None:
                yield None
                continue
            yield (progress := (yield from self._report(beam, found, effort / runs)))
            if progress.beliefs and not progress.beliefs.doubt:
                return True
        return False

    def _report(
        self, beam: BeamSearch, found: BeamSum, effort: float
    ) -> Generator[None, None, Progress]:
        part, task, total = self._part, self._task, self.bound()
        sampler, draws, answer = Sampler(part, task.memory), 1, None
        if len(part.below.tables):
            draws += int(DRAWING_SHARE * effort / sampler.work_per_draw)
        is_exact = found.lower == found.upper
        if len(part.below.tables) or is_exact or total + found.lower >= task.best.log10_prob:
            paths = yield from beam.paths(draws)
            yield from sampler.draw(self._eliminator, self._states, paths)
            draws, states = paths.draws, part.reduction.lift(self._states)
            is_summed = found.lower > -math.inf
            answer = Incumbent(states, total + found.lower, is_exact) if is_summed else states
        marginals, variance = yield from beam.marginals()
        self._tighten(beam, found, marginals)
        estimate = total + found.estimate
        beliefs = part.beliefs(sampler.marginals(marginals), estimate, 1.0, self.bounds)
        assert beliefs.bounds is not None
        least, most = beliefs.bounds.T
        if is_exact and np.array_equal(least, most):
            beliefs = beliefs._replace(probabilities=least.copy(), doubt=0.0)
        beliefs = beliefs._replace(run=Run(effort, variance, draws))
        return Progress(answer, total + found.upper, beliefs=beliefs)

    def _tighten(self, beam: BeamSearch, found: BeamSum, marginals: Floats) -> None:
        positions, sizes = self._part.restriction.positions, self._part.reduction.net.sizes
        is_linked = beam.is_linked.repeat(sizes)[:, None]
        proved = np.where(is_linked, found.bounds_of(marginals), marginals[:, None])
        self.bounds[positions] = intersection(self.bounds[positions], proved)
