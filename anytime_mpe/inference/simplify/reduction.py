"""A smaller network with the same best score, and the way to and from the original."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_part, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import Network, build_network, starts_of
from anytime_mpe.kernels.simplify import restriction
from anytime_mpe.kernels.simplify.restriction import Merging, Survivors

SLICE_WORK = 1_500_000


class Step(Protocol):
    def lift(self, states: Ints) -> Ints: ...

    def project(self, states: Ints) -> Ints: ...

    def select(self, flags: Flags) -> Flags: ...


@dataclass(frozen=True, slots=True)
class Reduction:
    """``net`` scores in true log10 probabilities.

    After `restrict`, each of its variables has two or more states, all live, and each of its tables
    has two or more variables, in ascending order. It may have no variables at all.
    """

    net: Network
    steps: tuple[Step, ...] = ()

    def lift(self, states: Ints) -> Ints:
        """A new assignment of the original network that scores what ``states`` scores here."""
        for step in reversed(self.steps):
            states = step.lift(states)
        return states

    def project(self, states: Ints) -> Ints:
        """A new assignment of ``net``. It is no worse, unless ``states`` was ruled out."""
        for step in self.steps:
            states = step.project(states)
        return states

    def select(self, flags: Flags) -> Flags:
        """Of flags on the original variables, those on the variables of ``net``."""
        for step in self.steps:
            flags = step.select(flags)
        return flags


@dataclass(frozen=True)
class Restriction:
    survivors: Survivors
    kept: Ints  # old variables
    kept_state_start: Ints
    new_state: Ints  # by old state

    def lift(self, states: Ints) -> Ints:
        count(15_000 + 60 * len(self.survivors.fixed_state))
        lifted = self.survivors.fixed_state.copy()
        lifted[self.kept] = self.survivors.old_state[self.survivors.state_start[:-1] + states]
        return lifted

    def project(self, states: Ints) -> Ints:
        return self.new_state[self.kept_state_start + states[self.kept]]

    def select(self, flags: Flags) -> Flags:
        return flags[self.kept]

    def order_among_kept(self, order: Ints) -> Ints:
        variables = self.survivors.new_variable[order]
        return variables[variables >= 0]

    def lift_marginals(self, net: Network, marginals: Floats, included: Flags) -> Floats:
        """By state of the old network. Fixed variables that are not ``included`` get zeros."""
        lifted = np.zeros(len(net.unary))
        lifted[net.state_start[:-1] + self.survivors.fixed_state] = included
        lifted[self.positions] = marginals
        return lifted

    @property
    def positions(self) -> Ints:
        """By new state, where it lies in a per-state array of the old network."""
        return self.kept_state_start.repeat(self.survivors.sizes) + self.survivors.old_state


def without(net: Network, unary: Floats, leaving: Flags) -> tuple[Floats, Flags]:
    """What `restrict` needs to take out the ``leaving`` variables with all their tables."""
    unary = np.where(leaving.repeat(net.sizes), -np.inf, unary)
    unary[net.state_start[:-1][leaving]] = 0.0
    return unary, np.diff(starts_of(leaving[net.slot_variable])[net.slot_start]) > 0


def restrict(
    reduction: Reduction,
    unary: Floats,
    memory: MemoryBudget,
    replacement: Ints | None = None,
    dropped: Flags | None = None,
) -> Sliced[Reduction | None]:
    """Keep the states that are live in ``unary``, which replaces the network's own.

    ``replacement`` gives, by state, the state that it projects to, or -1. ``dropped`` marks tables
    to leave out. Returns None if that leaves no assignment above zero.
    """
    net = reduction.net
    with memory.reserve(array_bytes(net, variables=10, states=6, tables=13, slots=6)):
        restricted = yield from _restrict(reduction, unary, memory, replacement, dropped)
    if restricted is not None:
        # The tables count apart, since a copy with other scores shares the rest.
        smaller = restricted.net
        memory.hold(smaller.link_start, array_bytes(smaller, 2, 1, 2, 4))
        way_back = array_bytes(net, variables=3, states=1) + array_bytes(smaller, 6, 1)
        memory.hold(restricted.steps[-1], way_back)
    return restricted


def _restrict(
    reduction: Reduction,
    unary: Floats,
    memory: MemoryBudget,
    replacement: Ints | None,
    dropped: Flags | None,
) -> Sliced[Reduction | None]:
    net = reduction.net
    step = _find_survivors(net, unary > -np.inf, replacement)
    if step is None:
        return None
    survivors = step.survivors
    count_pass(net, slots=30, calls=50)
    tables = len(net.table_start) - 1
    merging = restriction.start_merging(net)
    entries = restriction.choose_hosts(
        net,
        survivors,
        np.zeros(tables, np.bool_) if dropped is None else dropped,
        merging,
        np.zeros(2 << tables.bit_length(), np.int64),
    )
    yield
    values = memory.zeros(entries)
    new_unary = np.zeros(len(survivors.old_state) + 1)
    scratch, table = np.empty(2 * len(step.kept), np.int64), 0
    while table < tables:
        table = restriction.copy_tables(
            net, survivors, merging, values, new_unary, scratch, table, SLICE_WORK
        )
        count_part(net, entries=2, slots=30)
        yield
    fixed = (net.state_start[:-1] + survivors.fixed_state)[survivors.new_variable < 0]
    constant = net.constant + new_unary[-1] + unary[fixed].sum()
    if constant == -np.inf:
        return None
    count_pass(net, slots=15, calls=30)
    slot_start, slot_variable, table_start = _host_tables(merging, entries)
    smaller = build_network(
        survivors.sizes,
        slot_start,
        slot_variable,
        table_start,
        values,
        new_unary[:-1] + unary[step.positions],
        constant,
    )
    return Reduction(smaller, (*reduction.steps, step))


def _find_survivors(net: Network, live: Flags, replacement: Ints | None) -> Restriction | None:
    live_before = starts_of(live)
    live_start = live_before[net.state_start]
    counts = live_start[1:] - live_start[:-1]
    if not counts.all():
        return None
    first_of_own = net.state_start[:-1].repeat(net.sizes)
    positions = live.nonzero()[0]
    live_states = positions - first_of_own[positions]
    is_kept = counts > 1
    kept = is_kept.nonzero()[0]
    survivors = Survivors(
        new_variable=np.where(is_kept, is_kept.cumsum() - 1, -1),
        fixed_state=live_states[live_start[:-1]],
        sizes=counts[kept],
        state_start=starts_of(counts[kept]),
        old_state=live_states[is_kept.repeat(counts)],
    )
    new_state = (live_before[:-1] - live_start[:-1].repeat(net.sizes)) * live
    if replacement is not None:
        new_state = np.where(replacement < 0, new_state, new_state[first_of_own + replacement])
    return Restriction(survivors, kept, net.state_start[kept], new_state)


def _host_tables(merging: Merging, entries: int) -> tuple[Ints, Ints, Ints]:
    arity = merging.scope_start[1:] - merging.scope_start[:-1]
    is_host = (merging.host[:-1] == np.arange(len(arity))) & (arity > 1)
    slot_variable = merging.scopes[: merging.scope_start[-1]][is_host.repeat(arity)]
    return (
        starts_of(arity[is_host]),
        slot_variable,
        np.append(merging.offset[:-1][is_host], entries),
    )
