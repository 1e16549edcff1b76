"""Exact simplification: propagate zeros, eliminate cheap variables, drop dominated states."""

import numpy as np

from anytime_mpe.inference.elimination.ordering import PLAIN_RULE, Orderer
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.problem import CacheKey, Problem
from anytime_mpe.inference.simplify.partial_elimination import cheap_allowance, eliminate
from anytime_mpe.inference.simplify.reduction import Reduction, restrict, without
from anytime_mpe.inference.task import Sliced, Task
from anytime_mpe.inference.work import count_part, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.simplify import consistency
from anytime_mpe.kernels.simplify.dominance import find_dominated

SLICE_WORK = 1_000_000
WORTHWHILE_SHRINKAGE = 0.9
HEAVY_ENTRIES_PER_SLOT = 50
SMALL_SLOTS, SMALL_ENTRIES = 4_000, 200_000
_ZERO_TABLES = CacheKey[Ints]()


def simplified(task: Task) -> Sliced[Reduction | None]:
    """The task's problem, simplified once for all solvers. None if it is impossible."""
    once, memory = task.workspace.once, task.memory
    if not _is_heavy(task.problem.net):
        return (yield from once("simplified", _simplify_problem(task)))
    trimmed = yield from _without_dominated(task)
    return trimmed and (yield from once("simplified", simplify(trimmed, memory)))


def for_local_search(task: Task) -> Sliced[Reduction | None]:
    """The problem for local search. On heavy tables, only the first round is worth its wait."""
    return _without_dominated(task) if _is_heavy(task.problem.net) else simplified(task)


def is_small(net: Network) -> bool:
    """Whether a copy takes little memory, and an order under a millisecond."""
    fits = len(net.slot_variable) <= SMALL_SLOTS and len(net.values) <= SMALL_ENTRIES
    return fits and not _is_heavy(net)


def conditioned_once(task: Task) -> Sliced[Reduction | None]:
    """The task's problem, `conditioned`. A small one is kept for all solvers."""
    work = conditioned(task.problem, task.memory)
    return task.workspace.once("conditioned", work) if is_small(task.problem.net) else work


def _simplify_problem(task: Task) -> Sliced[Reduction | None]:
    reduction, memory = (yield from conditioned_once(task)), task.memory
    return None if reduction is None else (yield from simplify(reduction, memory))


def _without_dominated(task: Task) -> Sliced[Reduction | None]:
    return task.workspace.once("trimmed", _drop_dominated(task.problem.net, task.memory))


def _drop_dominated(net: Network, memory: MemoryBudget) -> Sliced[Reduction | None]:
    with memory.reserve(_pruning_bytes(net)):
        if (survivors := (yield from _undominated(net))) is None:
            return None
        unary, replacement = survivors
        return (yield from restrict(Reduction(net), unary, memory, replacement))


def _pruning_bytes(net: Network) -> int:
    return array_bytes(net, variables=1.5, states=3.5, tables=2.5)


def _is_heavy(net: Network) -> bool:
    """Large pairwise tables are slow to copy, and dominance often halves them: so it goes first."""
    is_large = len(net.values) > HEAVY_ENTRIES_PER_SLOT * len(net.slot_variable)
    return is_large and np.diff(net.slot_start).max(initial=0) <= 2


def zero_tables(problem: Problem) -> Ints:
    """The model's tables that have a zero."""
    if (tables := problem.packed.cached(_ZERO_TABLES)) is None:
        tables = problem.packed.keep(_ZERO_TABLES, consistency.tables_with_zeros(problem.net))
    return tables


def conditioned(
    problem: Problem, memory: MemoryBudget, barren: Flags | None = None
) -> Sliced[Reduction | None]:
    """The problem without the states that evidence and zeros rule out; it loses no explanation.

    Without the ``barren`` variables too, it keeps the sums over them.
    """
    net, dropped = problem.net, None
    with memory.reserve(_pruning_bytes(net)):
        unary = net.unary.copy()
        if not (yield from propagate_zeros(net, unary, zero_tables(problem))):
            return None
        if barren is not None and barren.any():
            unary, dropped = without(net, unary, barren)
        return (yield from restrict(Reduction(net), unary, memory, dropped=dropped))


def has_live_states(net: Network, unary: Floats) -> bool:
    """Whether every variable has a state left."""
    return bool(np.logical_or.reduceat(unary > -np.inf, net.state_start[:-1]).all())


def propagate_zeros(net: Network, unary: Floats, tables: Ints) -> Sliced[bool]:
    """Kill in ``unary`` the states that ``tables`` don't support. False on a contradiction."""
    if not has_live_states(net, unary):
        return False
    propagation = consistency.start_propagation(net, unary, tables)
    while not (status := consistency.propagate(net, propagation, SLICE_WORK)):
        yield
    count_part(net, entries=2, slots=10)
    count_pass(net, calls=10)
    return status == consistency.CONSISTENT


def simplify(start: Reduction, memory: MemoryBudget) -> Sliced[Reduction | None]:
    """Shrink a restricted network for as long as that pays. None if it is impossible."""
    reduction: Reduction | None = start
    while reduction is not None and len(reduction.net.sizes):
        with memory.reserve(array_bytes(reduction.net, variables=8, states=2, tables=2, slots=2)):
            reduction = yield from _eliminate_cheap(reduction, memory)
        if reduction is None:
            break
        states = len(reduction.net.unary)
        with memory.reserve(_pruning_bytes(reduction.net)):
            reduction = yield from _drop_states(reduction, memory)
        if reduction is not None and len(reduction.net.unary) >= WORTHWHILE_SHRINKAGE * states:
            break
    return reduction


def _drop_states(reduction: Reduction, memory: MemoryBudget) -> Sliced[Reduction | None]:
    if (survivors := (yield from _undominated(reduction.net))) is None:
        return None
    unary, replacement = survivors
    if unary.min(initial=0.0) > -np.inf:
        return reduction
    return (yield from restrict(reduction, unary, memory, replacement))


def _undominated(net: Network) -> Sliced[tuple[Floats, Ints] | None]:
    """The unary scores without the dominated states, and what replaces each. None if impossible."""
    replacement = np.full(len(net.unary), -1)
    totals, terms = np.empty((2, net.sizes.max(initial=0)))
    variable = 0
    while variable < len(net.sizes):
        variable = find_dominated(net, replacement, totals, terms, variable, SLICE_WORK)
        count_part(net, entries=5, slots=30)
        yield
    unary = np.where(replacement < 0, net.unary, -np.inf)
    if not (yield from propagate_zeros(net, unary, consistency.tables_with_zeros(net))):
        return None
    return unary, replacement


def _eliminate_cheap(reduction: Reduction, memory: MemoryBudget) -> Sliced[Reduction | None]:
    net = reduction.net
    variables = np.arange(len(net.sizes))
    cheap = yield from Orderer(net, memory).order(variables, cheap_allowance(net), PLAIN_RULE)
    yield
    return reduction if cheap is None else (yield from eliminate(reduction, cheap, memory))
