"""Each test's outcomes, and its entropy given the faults: by enumeration, or from samples."""

import itertools
import math
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.ordering import Orderer
from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.questions import Information
from anytime_mpe.inference.simplify.pipeline import propagate_zeros, zero_tables
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.sums.repeated import Part, cases_at_once, leaves_among
from anytime_mpe.inference.task import Beliefs, Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.elimination.min_fill import Rule
from anytime_mpe.kernels.network import Network, positions_of
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.diagnosis import add_outcomes, find_borders
from anytime_mpe.kernels.sums.sampling import draw_leaves

SLICE_SLOTS = 100_000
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
    states: int  # joint states of the border


class Outcomes:
    """Weighted sums of the tests' probabilities and entropies, over states of the faults."""

    def __init__(self, net: Network, tests: Ints) -> None:
        self._net, self._tests, self._positions = net, tests, positions_of(net, tests)
        self._sums, self._bits = np.zeros(len(net.unary)), np.zeros(len(net.sizes))

    def add(self, tests: Ints, marginals: Floats, weights: Floats) -> None:
        """``marginals`` has a row for each of ``weights``, end to end."""
        add_outcomes(self._net, tests, marginals, weights, self._sums, self._bits)

    def beliefs(self, doubt: float) -> Beliefs:
        net, tests = self._net, self._tests
        totals = scaling.sums(net, self._sums)[tests]
        outcomes = self._sums[self._positions] / totals.repeat(net.sizes[tests])
        return Beliefs(np.append(outcomes, self._bits[tests] / totals), None, doubt)


def group_tests(
    problem: Problem, question: Information, most_states: float
) -> Sliced[list[BorderGroup] | None]:
    """None if the borders have more than ``most_states`` joint states in all."""
    net, tests = problem.net, question.targets
    is_fixed = (problem.observed >= 0) | (net.sizes == 1)
    known = is_fixed.copy()
    known[question.faults] = True
    faults, needed = (known & ~is_fixed).nonzero()[0], known.copy()
    needed[list(problem.findings.likelihoods)] = True
    column = np.full(len(known), -1)
    column[faults] = np.arange(len(faults))
    scratch = np.zeros(2 * len(known), np.bool_), np.empty_like(column)
    members: dict[bytes, list[int]] = {}
    step, leaves = max(1, SLICE_SLOTS // (1 + len(net.slot_variable))), problem.packed.leaves
    for first in range(0, len(tests), step):
        if first:
            yield
        own = tests[first : first + step]
        rows = np.zeros((len(own), len(faults)), np.bool_)
        find_borders(net, leaves, known, needed, column, own, rows.ravel(), *scratch)
        count(5 * len(own) * len(net.slot_variable))
        if (rows @ np.log2(net.sizes[faults])).max() > math.log2(most_states):
            return None
        for test, row in zip(own.tolist(), rows, strict=True):
            members.setdefault(row.tobytes(), []).append(test)
    widest: dict[int, tuple[Ints, list[int]]] = {}
    for key in sorted(members, reverse=True):  # a set of faults comes before its subsets
        mask = int.from_bytes(key)
        if (home := next((wide for wide in widest if wide & mask == mask), None)) is None:
            widest[mask] = faults[np.frombuffer(key, np.bool_)], members[key]
        else:
            widest[home][1].extend(members[key])
    groups = [BorderGroup(b, np.array(own), int(net.sizes[b].prod())) for b, own in widest.values()]
    return groups if sum(group.states for group in groups) <= most_states else None


def enumerate_faults(
    part: Part, order: Ints, groups: list[BorderGroup], tests: Ints
) -> Sliced[Beliefs | None]:
    """Exact, by a sum for each joint state of each border. None if the evidence is impossible."""
    if (evidence := (yield from part.sum(order, part.fixed))) == -math.inf:
        return None
    outcomes = Outcomes(part.net, tests)
    for border, own, _ in groups:
        states = part.fixed.copy()
        states[border] = 0
        rest = order[states[order] < 0]
        for joint in itertools.product(*map(range, part.net.sizes[border].tolist())):
            states[border] = joint
            if (total := (yield from part.sum(rest, states))) > -math.inf:
                marginals = yield from part.marginals(states)
                part.add_hanging(marginals, states)
                outcomes.add(own, marginals, np.array([10 ** (total - evidence)]))
            yield
    return outcomes.beliefs(0.0)


def enumerate_by_circuit(
    circuit: CompiledModel, problem: Problem, groups: list[BorderGroup], tests: Ints
) -> Sliced[Beliefs | None]:
    """As `enumerate_faults`, but None also if the findings are too extreme for the circuit."""
    net, findings, step = problem.net, problem.findings, cases_at_once(circuit)
    if not math.isfinite(evidence := circuit.log10_evidence(findings)):
        return None
    outcomes, done = Outcomes(net, tests), 0
    for border, own, states in groups:
        shape = [*net.sizes[border].tolist(), 1]
        for first in range(0, states, step):
            cases = np.arange(first, min(first + step, states))
            observed, weights = findings.observed[None].repeat(len(cases), axis=0), None
            observed[:, border] = np.transpose(np.unravel_index(cases, shape)[:-1])
            if findings.likelihoods:
                weights = circuit.weights_of(findings)[None].repeat(len(cases), axis=0)
            values, scores = circuit.posteriors_of_many(observed, weights)
            count(len(cases) * circuit.terms + 50_000)
            if np.isnan(scores).any():
                return None
            outcomes.add(own, values.ravel(), 10 ** (scores - evidence))
            if (done := done + len(cases)) >= step:
                done = 0
                yield
    return outcomes.beliefs(0.0)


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
            yield outcomes.beliefs(samples**-0.5)
