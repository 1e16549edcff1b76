"""The solver ``lns``: exact search of large neighbourhoods of low width (after Selby, 2014).

It starts from the answer that the root bound decodes. Each step picks a region, more often where
the answer falls short of the shifted tables' maxima, and scrambles its centre. It then repairs the
region: it fixes variables until the rest has small width, eliminates the rest, and repeats while
that gains. Optimal crossover with the answer from before the kick keeps the parts that improved.
Five region sizes share the work by their recent gains. A better answer from any other solver or
worker is crossed in too, so separate gains add up.

Between steps it crosses the best answer with the *worse* assignments that ``gls``, ``annealing``
and the bounding solvers of its worker pass through. A local search is rarely at its best everywhere
at once, and the crossover takes exactly the parts in which it is ahead. It runs less often while it
gains nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from anytime_mpe.inference.bounds.root_bound import root_bound
from anytime_mpe.inference.elimination.k_best import rank_assignments
from anytime_mpe.inference.local.neighbourhoods import Neighbourhoods
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, lifted_progress
from anytime_mpe.inference.simplify.pipeline import conditioned, simplified
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.slicing import with_finite_zeros
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.jit import Ints

# Variables in a region, and log2 of the largest message, for two-state variables.
REGION_SHAPES = ((16, 6), (50, 8), (150, 9), (400, 11), (1200, 12))
GAIN_MEMORY = 0.9
REPORTING_WORK_PER_SLOT = 100
PAUSE_GROWTH, LONGEST_PAUSE = 1.5, 60.0
RANKED_SIZE, RANKED_BITS = 2000, 10  # of a region for runners-up, beyond exact ranking


@dataclass(frozen=True, slots=True)
class NeighbourhoodSearch:
    """Kicks a region, repairs it exactly, and crosses the result with the answer before the kick.

    It crosses its answer with each better one from another solver too, so their gains add up, and
    with the worse ones that the other solvers of its worker pass through.
    """

    def search(self, task: Task) -> Iterator[Progress | None]:
        if task.workspace.top_k == 1:
            yield from _improve(task)
            return
        turns = [_improve(task), _find_runners_up(task)]
        while turns:
            for turn in list(turns):
                try:
                    yield next(turn)
                except StopIteration:
                    turns.remove(turn)


class _ShapeChooser:
    """Gives each region shape an equal share of the work, and more while it gains more."""

    def __init__(self, variables: int) -> None:
        self.shapes = [shape for shape in REGION_SHAPES if shape[0] < 3 * max(variables, 6)]
        self._clocks, self._gains, self._works = np.zeros((3, len(self.shapes)))

    def next_shape(self) -> int:
        return int(self._clocks.argmin())

    def record(self, shape: int, gain: float, work: float) -> None:
        self._gains[shape] = GAIN_MEMORY * self._gains[shape] + gain
        self._works[shape] = GAIN_MEMORY * self._works[shape] + work
        rates = self._gains / (self._works + 1)
        self._clocks[shape] += work / (1 + 4 * rates[shape] / (rates.max() + 1e-15))


def _improve(task: Task) -> Iterator[Progress | None]:
    reduction = yield from simplified(task)
    if reduction is None:
        yield IMPOSSIBLE
    else:
        yield from with_crossover(task, reduction, _repair_regions(task, reduction))


def _repair_regions(task: Task, reduction: Reduction) -> Iterator[Progress | None]:
    # Shifted scores decode to a good start, and show where it falls short of the bound.
    if (root := (yield from root_bound(task, reduction))) is None:
        return
    reduction, states = root.reduction, (yield from root.decode())
    yield lifted_progress(task, reduction, states)
    if not len(states):
        return
    net = yield from with_finite_zeros(reduction.net, task.memory)
    moves = Neighbourhoods(net, task.memory, task.seed)
    rng, chooser = np.random.default_rng(task.seed), _ShapeChooser(len(states))
    extra_bits = float(np.log2(net.sizes).mean()) - 1
    heard, unreported, report_at = -math.inf, False, 0.0
    while True:
        if task.best.states is not None and task.best.log10_prob > heard + tolerance(heard):
            heard, shared = task.best.log10_prob, reduction.project(task.best.states)
            yield from moves.cross(shared, states)
            states, unreported = shared, True
        shape, began = chooser.next_shape(), moves.work
        size, bits = chooser.shapes[shape]
        region = moves.region(states, int(size * rng.uniform(0.7, 1.4)), int(rng.integers(1, 5)))
        gain = yield from _kick_and_repair(moves, states, region, bits + extra_bits, rng)
        chooser.record(shape, gain, moves.work - began)
        unreported |= gain > 0
        progress = None
        if unreported and moves.work >= report_at:
            progress, unreported = lifted_progress(task, reduction, states), False
            report_at = moves.work + REPORTING_WORK_PER_SLOT * len(task.problem.net.slot_variable)
        yield progress


def _kick_and_repair(
    moves: Neighbourhoods, states: Ints, region: Ints, bits: float, rng: np.random.Generator
) -> Sliced[float]:
    """Improve ``states`` in place, or move it along a plateau. Returns the gain."""
    first = moves.score(states, region)
    trial = states.copy()
    heart = region[: int(len(region) * 2 ** rng.uniform(-3, 0))]
    trial[heart] = rng.integers(moves.net.sizes[heart])
    value, before = moves.score(trial, region), -math.inf
    while value > before + tolerance(before):
        is_whole = yield from moves.resolve(trial, region, bits)
        before, value = value, moves.score(trial, region)
        if is_whole or abs(value - first) <= tolerance(first):
            break
        yield
    if value >= first:
        states[region], trial[region] = trial[region], states[region]
    yield from moves.cross(states, trial)
    gain = moves.score(states, region) - first
    return gain if gain > tolerance(first) else 0.0


def with_crossover(
    task: Task, reduction: Reduction, search: Iterator[Progress | None]
) -> Iterator[Progress | None]:
    """``search``, interrupted by a crossover when there is a sample; less often while they fail.

    A local search is rarely at its best everywhere at once. Taking its good parts exactly is worth
    more, on a sparse network, than running it for longer.
    """
    samples = task.workspace.samples = {}
    moves, pause, waited = None, 0.0, 0
    for progress in search:
        yield progress
        waited += 1
        samples.pop(task, None)
        if samples and task.best.states is not None and waited > pause:
            moves = moves or Neighbourhoods(reduction.net, task.memory, task.seed)
            states = reduction.project(task.best.states)
            oldest = next(iter(samples.copy()))  # shared work adds to it from other threads
            yield from moves.cross(states, reduction.project(samples.pop(oldest)()))
            yield (crossed := lifted_progress(task, reduction, states))
            failed = crossed.states is None
            pause, waited = min(PAUSE_GROWTH * pause + 1, LONGEST_PAUSE) * failed, 0


def _find_runners_up(task: Task) -> Iterator[Progress | None]:
    """The best ways to vary a region of the answer. The meta-reasoner keeps the distinct best."""
    reduction = yield from conditioned(task.problem, task.memory)
    if reduction is None or not len(reduction.net.sizes):
        return
    moves = Neighbourhoods(reduction.net, task.memory, task.seed)
    count = len(reduction.net.sizes)
    while True:
        yield None
        if task.best.states is None:
            continue
        states = reduction.project(task.best.states)
        region = np.arange(count) if count <= RANKED_SIZE else moves.region(states, RANKED_SIZE)
        order = yield from moves.eliminate(states, region, RANKED_BITS)
        lift = partial(_lift, reduction, states, order)
        for variant in rank_assignments(task, moves.eliminator, lift, task.best.log10_prob):
            yield Progress(variant.states)


def _lift(reduction: Reduction, states: Ints, order: Ints, choices: Ints) -> Ints:
    variant = states.copy()
    variant[order] = choices
    return reduction.lift(variant)
