"""Each test's outcomes, and its entropy given the faults: by enumeration, or from samples."""

import itertools
import math
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.ordering import Orderer
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Information
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.pipeline import propagate_zeros, zero_tables
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.sums.repeated import Part, leaves_among
from anytime_mpe.inference.task import Beliefs, Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.elimination.min_fill import Rule
from anytime_mpe.kernels.network import Network, positions_of
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.diagnosis import add_outcomes, find_borders
from anytime_mpe.kernels.sums.sampling import draw_leaves

SLICE_SLOTS, BORDERS_PER_SLICE = 100_000, 64
FAR_LARGER = 16
OUTER_BITS, INNER_BITS = 7, 9
INNER_SUMS = 3
FIXED_WEIGHT = 1e-6  # a state counts only if its variable was never summed
BURN_IN = 4
KEPT_SWEEPS, MOST_BLOCKS = 8, 8
_CUTSET = Rule(0.5, 1.0, 0.5, cutoff=math.inf, condition=True)


class BorderGroup(NamedTuple):
    """Tests that depend on the faults only through those of ``border``."""

    border: Ints
    tests: Ints
    states: int  # joint states of the border, from those that are ``possible``
    possible: Flags  # by state of the model


class Entropies(NamedTuple):
    """Some tests' probabilities, end to end, unless known; and their entropies given the faults."""

    outcomes: Floats | None
    bits: Floats


class Outcomes:
    """Weighted sums of the tests' probabilities and entropies, over states of the faults."""

    def __init__(self, net: Network, tests: Ints) -> None:
        self._net, self._tests, self._positions = net, tests, positions_of(net, tests)
        self._sums, self._bits = np.zeros(len(net.unary)), np.zeros(len(net.sizes))

    def add(self, tests: Ints, marginals: Floats, weights: Floats) -> None:
        """``marginals`` has a row for each of ``weights``, end to end."""
        add_outcomes(self._net, tests, marginals, weights, self._sums, self._bits)

    def means(self) -> tuple[Floats, Floats]:
        """NaN for a test without sums."""
        net, tests = self._net, self._tests
        totals = scaling.sums(net, self._sums)[tests]
        totals[totals == 0] = np.nan
        outcomes = self._sums[self._positions] / totals.repeat(net.sizes[tests])
        return outcomes, self._bits[tests] / totals


class ExactTests:
    """What is known exactly of each test so far. Estimates are held to it."""

    def __init__(self, net: Network, tests: Ints) -> None:
        self._net, self._tests, self._positions = net, tests, positions_of(net, tests)
        self.marginals, self.bits = np.full(len(net.unary), np.nan), np.full(len(net.sizes), np.nan)
        self.is_slow = False  # so that an estimate should come first

    @property
    def is_complete(self) -> bool:
        return not np.isnan(self.bits[self._tests]).any()

    def add(self, tests: Ints, entropies: Entropies) -> None:
        self.bits[tests] = entropies.bits
        if entropies.outcomes is not None:
            self.marginals[positions_of(self._net, tests)] = entropies.outcomes

    def beliefs(self, estimate: Beliefs | None = None) -> Beliefs:
        """The answer to `Information`. It needs an estimate unless it `is_complete`."""
        outcomes, bits = self.marginals[self._positions], self.bits[self._tests]
        is_estimated = np.isnan(bits)
        if estimate is None or self.is_complete:
            return Beliefs(np.concatenate([outcomes, bits, is_estimated]), None, 0.0)
        sampled_outcomes, sampled_bits = np.split(estimate.probabilities, [len(outcomes)])
        outcomes = np.where(np.isnan(outcomes), sampled_outcomes, outcomes)
        bits = np.where(is_estimated, sampled_bits, bits)
        return Beliefs(np.concatenate([outcomes, bits, is_estimated]), None, estimate.doubt)


def group_tests(
    problem: Problem, question: Information, possible: Flags, few_states: float, most_states: float
) -> Sliced[list[BorderGroup]]:
    """The tests whose borders fit in ``most_states`` joint states together, the smallest first.

    Only the states that are ``possible`` count. A border joins one that holds it, unless that has
    over ``few_states`` and is far larger.
    """
    net, tests = problem.net, question.targets
    is_fixed = (problem.observed >= 0) | (net.sizes == 1)
    known = is_fixed.copy()
    known[question.faults] = True
    faults, needed = (known & ~is_fixed).nonzero()[0], known.copy()
    needed[list(problem.findings.likelihoods)] = True
    sizes = np.add.reduceat(possible, net.state_start[:-1], dtype=np.int64)
    column = np.full(len(known), -1)
    column[faults] = np.arange(len(faults))
    scratch = np.zeros(2 * len(known), np.bool_), np.empty_like(column)
    members: dict[bytes, list[int]] = {}
    step, leaves = max(1, SLICE_SLOTS // (1 + len(net.slot_variable))), problem.packed.leaves
    for first in range(0, len(tests), step):
        if first:
            yield
        block = tests[first : first + step]
        rows = np.zeros((len(block), len(faults)), np.bool_)
        find_borders(net, leaves, known, needed, column, block, rows.ravel(), *scratch)
        count(border_work(net, len(block)))
        fits = rows @ np.log2(sizes[faults]) <= math.log2(most_states)
        for test, row in zip(block[fits].tolist(), rows[fits], strict=True):
            members.setdefault(row.tobytes(), []).append(test)
    widest: dict[int, tuple[Ints, list[int], int]] = {}
    for done, key in enumerate(sorted(members, reverse=True), 1):  # a set before its subsets
        mask, border = int.from_bytes(key), faults[np.frombuffer(key, np.bool_)]
        states = math.prod(sizes[border].tolist())
        most = max(few_states, FAR_LARGER * states)
        homes = (wide for wide in widest if wide & mask == mask and widest[wide][2] <= most)
        widest.setdefault(next(homes, mask), (border, [], states))[1].extend(members[key])
        if not done % BORDERS_PER_SLICE:
            yield
    groups = [
        BorderGroup(border, np.array(its), states, possible)
        for border, its, states in widest.values()
    ]
    groups.sort(key=lambda group: group.states)
    return groups[: np.searchsorted(np.cumsum([g.states for g in groups]), most_states, "right")]


def border_work(net: Network, tests: int) -> int:
    return 5 * tests * len(net.slot_variable)


def enumerate_faults(
    part: Part, order: Ints, evidence: float, group: BorderGroup
) -> Sliced[Entropies | None]:
    """Exact, by a sum for each joint state of the border. ``evidence`` is the sum over all."""
    outcomes, border, states = Outcomes(part.net, group.tests), group.border, part.fixed.copy()
    states[border] = 0
    rest = order[states[order] < 0]
    flags = np.split(
        group.possible[positions_of(part.net, border)], part.net.sizes[border].cumsum()
    )
    for joint in itertools.product(*map(np.flatnonzero, flags[:-1])):
        states[border] = joint
        if (total := (yield from part.sum(rest, states))) > -math.inf:
            marginals = yield from part.marginals(states)
            part.add_hanging(marginals, states)
            outcomes.add(group.tests, marginals, np.array([10 ** (total - evidence)]))
        yield
    return Entropies(*outcomes.means())


class _Blocks:
    """Random blocks of variables, each narrow enough to be summed exactly and redrawn at once.

    The variables of chains are in every block, since a fixed one would hold its causes in place.
    """

    def __init__(
        self, part: Part, free: Flags, bits: float, memory: MemoryBudget, seed: int
    ) -> None:
        unchained = part.problem.packed.unchained
        self._free = (free & part.inner).nonzero()[0]
        self._is_auxiliary = self._free >= len(unchained.net.sizes if unchained else free)
        self._orderer, self._rng = Orderer(part.net, memory, seed), np.random.default_rng(seed)
        sizes = np.log2(part.net.sizes[self._free])
        self._allowance = np.full(len(sizes), bits + sizes.sum() / max(1, len(sizes)))
        self._sweeps: deque[list[Ints]] = deque(maxlen=KEPT_SWEEPS)
        self._room = memory.reserve(8 * KEPT_SWEEPS * MOST_BLOCKS * len(sizes))
        self._calls = self._made = 0
        self._least_blocks = 1
        self.is_whole = False

    def sweep(self) -> Sliced[list[Ints]]:
        """The orders of a few blocks that have most variables between them. They are used often."""
        self._calls += 1
        if not self.is_whole and self._calls > self._made**2:
            self._sweeps.append((yield from self._new_sweep()))
            self._made += 1
        return self._sweeps[-1 if self.is_whole else self._calls % len(self._sweeps)]

    def _new_sweep(self) -> Sliced[list[Ints]]:
        # A cutset takes the variables with many neighbours, unless others are fixed for them.
        blocks, orders = max(self._least_blocks, 1 + self._made % 2), list[Ints]()
        block_of = self._rng.integers(blocks, size=len(self._free))
        for block in range(blocks):
            free = self._free[(block_of == block) | self._is_auxiliary]
            order = yield from self._orderer.order(free, self._allowance[: len(free)], _CUTSET)
            assert order is not None
            if len(order) < len(free) and self._is_auxiliary.any() and blocks < MOST_BLOCKS:
                self._least_blocks = blocks + 1
                return (yield from self._new_sweep())
            orders.append(order)
        self.is_whole = blocks == 1 and len(orders[0]) == len(self._free)
        return orders


def sample_faults(
    part: Part, question: Information, start: Ints, memory: MemoryBudget, seed: int
) -> Generator[Beliefs | None, None, None]:
    """Estimates that improve for ever, by block Gibbs sampling from the possible ``start``."""
    problem, net, nothing = part.problem, part.problem.net, question.faults[:0]
    unary = net.unary.copy()
    yield from propagate_zeros(net, unary, zero_tables(problem))
    free = np.add.reduceat(unary > -np.inf, net.state_start[:-1]) > 1
    above = Part(problem, nothing, nothing, memory)
    below = leaves_among(problem.packed.leaves, part.inner & ~above.inner)
    yield None
    outer = _Blocks(above, free, OUTER_BITS, memory, seed)
    inner = _Blocks(part, free & ~part.known, INNER_BITS, memory, seed + 1)
    states, rng, row = start.copy(), random_state(seed), np.empty(net.sizes.max())
    outcomes, due = Outcomes(net, question.targets), 4.0
    for samples in itertools.count(1 - BURN_IN):
        for order in (yield from outer.sweep()):
            yield from above.send_messages(order, states)
            above.draw(states, rng)
        yield None
        if samples < 1:
            continue
        draw_leaves(net, below, states, row, rng)
        # With a cutset, more sums as time goes on keep the entropies from staying too low.
        orders = list((yield from inner.sweep()))
        while not inner.is_whole and len(orders) < INNER_SUMS * max(1, math.log(samples, 64) ** 2):
            orders += yield from inner.sweep()
        marginals = np.zeros(len(net.unary))
        for order in orders:
            yield from part.send_messages(order, states)
            part.draw(states, rng)
            marginals += yield from part.marginals(states, 1.0 if inner.is_whole else FIXED_WEIGHT)
        if not inner.is_whole or len(orders) > 1:
            marginals = part.normalised(marginals)
        part.add_hanging(marginals, states)
        outcomes.add(question.targets, marginals, np.ones(1))
        if samples >= due:
            due = 1.15 * samples
            yield Beliefs(np.append(*outcomes.means()), None, samples**-0.5)
