"""Splits a sum that is too wide into one for each state of a variable, and shrinks each of them."""

import math
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.ordering import EliminationOrder, OrderSearch, context_bits
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.simplify.equal_gates import swept
from anytime_mpe.inference.simplify.gates import WIDEST, gates_of, rewrite
from anytime_mpe.inference.simplify.pipeline import propagate_zeros
from anytime_mpe.inference.simplify.reduction import Reduction, Restriction, restrict
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, pause
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.simplify.consistency import tables_with_zeros

NEVER, ALWAYS = -1, -2
REWRITE_COST = 2.0**28  # below this, finding another order for rewritten gates does not pay
ORDERING_SHARE, MOST_ORDERING_WORK = 0.5, 1e8
CANDIDATES = 48  # states that are propagated
WEIGHT_PER_BIT = 1.3  # of a clique, in the choice of those
SHRINKING_POWER = 0.6  # a new order wins back some of what the old one loses on a smaller network
FEW_TABLES = 10  # simplifying fewer makes little difference
TRIAL_COST, MOST_TRIALS = 2.0**30, 4  # summing so much takes as long as a few splits
GOOD_SPLIT = 0.9  # of the whole's cost


class Branch(NamedTuple):
    """A part of the sum, as a network without fixed variables."""

    net: Network
    order: EliminationOrder
    sources: Ints  # by state that is asked for: its position in ``net``, or NEVER or ALWAYS

    def lift(self, marginals: Floats) -> Floats:
        return np.append(marginals, (1.0, 0.0))[self.sources]


def restricted_sources(net: Network, step: Restriction, sources: Ints) -> Ints:
    """Where these positions of ``net`` are after ``step``."""
    positions = np.full(len(net.unary), NEVER)
    positions[net.state_start[:-1] + step.survivors.fixed_state] = ALWAYS
    positions[step.positions] = np.arange(len(step.positions))
    return _through(positions, sources)


def asked_variables(net: Network, sources: Ints) -> Flags:
    asked = np.zeros(len(net.sizes), np.bool_)
    asked[net.state_start.searchsorted(sources[sources >= 0], "right") - 1] = True
    return asked


def rewritten(
    net: Network, sources: Ints, work: float, memory: MemoryBudget, seed: int
) -> Sliced[Branch | None]:
    """The same sum with its gates rewritten. None if it has few, or if no order is in reach."""
    if not (gates := gates_of(net)):
        return None
    gates = yield from swept(net, gates, memory)
    asked, kept = asked_variables(net, sources), np.zeros(len(net.sizes), np.bool_)
    if not (new := (yield from rewrite(net, gates, asked, kept, memory, seed))):
        return None
    orders = OrderSearch(new.net, memory, seed)
    if not (order := (yield from orders.within(WIDEST))):
        return None
    order = yield from orders.refine(min(work, order.cost))
    return Branch(new.net, order, _through(new.positions, sources))


def split(branch: Branch, memory: MemoryBudget, seed: int) -> Sliced[list[Branch]]:
    """The parts that are not plainly zero. A costly branch may try several variables."""
    best: list[Branch] = []
    least, trials = math.inf, math.ceil(min(branch.order.cost / TRIAL_COST, MOST_TRIALS))
    for variable in (yield from _promising_variables(branch))[:trials]:
        parts, cost = [], 0.0
        for state in range(branch.net.sizes[variable]):
            if cost < least and (part := (yield from _part(branch, variable, state, memory, seed))):
                parts.append(part)
                cost += part.order.cost
        if cost < least:
            best, least = parts, cost
        if least < GOOD_SPLIT * branch.order.cost:
            break
    return best


def _promising_variables(branch: Branch) -> Sliced[list[int]]:
    """Of those in large cliques, first the ones whose states simplify the network most."""
    net, order = branch.net, branch.order
    bits = np.add(*context_bits(net, order))
    weights = WEIGHT_PER_BIT ** (bits - bits.max())
    weights += np.bincount(order.contexts, weights.repeat(np.diff(order.context_start)), len(bits))
    candidates = order.variables[(-weights).argsort(kind="stable")]
    if not len(tables_with_zeros(net)):
        return candidates[:1].tolist()
    scores = {}
    for variable in candidates[: 1 + net.sizes[candidates].cumsum().searchsorted(CANDIDATES)]:
        scores[int(variable)] = yield from _score(branch, variable)
    return sorted(scores, key=scores.__getitem__)


def _score(branch: Branch, variable: int) -> Sliced[float]:
    """What the variable's states leave of the cliques, over the tables that they simplify.

    Those tables stand for the gates that will turn out to be equal.
    """
    net, order, _ = branch
    entries, simplified = 0.0, 1.0
    for state in range(net.sizes[variable]):
        if (unary := (yield from _given(net, variable, state))) is not None:
            live = np.add.reduceat(unary > -np.inf, net.state_start[:-1])
            bits = np.add(*context_bits(net._replace(sizes=live), order))
            entries += np.exp2(SHRINKING_POWER * bits).sum()
            tables = np.diff(net.link_start)[live < net.sizes].sum()
            simplified *= (tables + FEW_TABLES) ** (1 / net.sizes[variable])
            count(10 * len(order.contexts) + 50_000)
        yield from pause()
    return entries / simplified


def _given(net: Network, variable: int, state: int) -> Sliced[Floats | None]:
    """The scores of the states that the zeros then leave. None if they leave no assignment."""
    unary, first = net.unary.copy(), net.state_start[variable]
    unary[first : first + net.sizes[variable]], unary[first + state] = -np.inf, unary[first + state]
    return unary if (yield from propagate_zeros(net, unary, tables_with_zeros(net))) else None


def _part(
    branch: Branch, variable: int, state: int, memory: MemoryBudget, seed: int
) -> Sliced[Branch | None]:
    if (unary := (yield from _given(branch.net, variable, state))) is None:
        return None
    if (reduction := (yield from restrict(Reduction(branch.net), unary, memory))) is None:
        return None
    net, (step,) = reduction.net, reduction.steps
    assert isinstance(step, Restriction)
    sources = restricted_sources(branch.net, step, branch.sources)
    orders = OrderSearch(net, memory, seed)
    order = yield from orders.follow(step.order_among_kept(branch.order.variables))
    work = min(ORDERING_SHARE * order.cost, MOST_ORDERING_WORK)
    if order.cost > REWRITE_COST:
        other = yield from rewritten(net, sources, work, memory, seed)
        if other and other.order.cost < 2 * order.cost:
            return other
    return Branch(net, (yield from orders.refine(work)), sources)


def _through(positions: Ints, sources: Ints) -> Ints:
    return np.append(positions, (ALWAYS, NEVER))[sources]
