"""Finds a clique tree: the model's own if that is cheap, else one that fits the evidence."""

import math
from typing import Literal, NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder, OrderSearch
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import CacheKey, PackedModel, Problem
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.network import score_fixed

MOST_ORDERING_WORK, THOROUGH_WORK = 3e9, 3e8
_MODEL_ORDER = CacheKey[EliminationOrder | Literal[False]]()  # False if it is too costly
_THOROUGH_ORDER = CacheKey[EliminationOrder]()


class CliqueLayout(NamedTuple):
    """An exact elimination, laid out but not run, and the way back from its choices."""

    eliminator: Eliminator
    reduction: Reduction
    fixed: Ints  # the states of the variables that are not eliminated; -1 for barren ones

    def lift(self, choices: Ints) -> Ints:
        states = np.maximum(self.fixed, 0)
        states[self.eliminator.order] = choices
        return self.reduction.lift(states)

    def total(self) -> float:
        """The result of the elimination, with all that it leaves out."""
        fixed = self.fixed.copy()
        fixed[self.eliminator.order] = -1
        return score_fixed(self.eliminator.net, fixed) + self.eliminator.total()


def shrinking_work(packed: PackedModel) -> float:
    """Roughly what it costs to shrink the model for one query, in elimination work."""
    return 1e6 + 6 * len(packed.net.values) + 1200 * len(packed.net.slot_variable)


def known_order(packed: PackedModel) -> EliminationOrder | None:
    """The model's own order, if some query has found one that is worth keeping."""
    return packed.cached(_THOROUGH_ORDER) or packed.cached(_MODEL_ORDER) or None


def thorough_order(packed: PackedModel, memory: MemoryBudget) -> Sliced[EliminationOrder]:
    """The model's order after a longer search, however wide it is. It becomes `known_order`."""
    if kept := packed.cached(_THOROUGH_ORDER):
        return kept
    order = yield from OrderSearch(packed.net, memory).improve(THOROUGH_WORK, share_of_cost=0.8)
    return packed.keep(_THOROUGH_ORDER, order._replace(contexts=order.contexts.copy()))


def model_order(packed: PackedModel, memory: MemoryBudget) -> Sliced[EliminationOrder | None]:
    """As `known_order`, but looks for one if no query has."""
    if not known_order(packed) and packed.cached(_MODEL_ORDER) is None:
        orders = OrderSearch(packed.net, memory)
        order = yield from orders.within(30 * shrinking_work(packed))
        if order is not None:
            order = yield from orders.improve(3 * shrinking_work(packed), share_of_cost=5)
        # The copy is the model's, and no longer counts against this query.
        kept = order and order._replace(contexts=order.contexts.copy())
        packed.keep(_MODEL_ORDER, kept or False)
    return known_order(packed)


def lay_out_by_model_order(
    problem: Problem, memory: MemoryBudget, summed: Flags | None = None, barren: Flags | None = None
) -> Sliced[CliqueLayout | None]:
    """The model's own tree, with any sums first, if that is quicker than finding another."""
    packed = problem.packed
    if not (order := (yield from model_order(packed, memory))):
        return None
    fixed, is_free = np.maximum(problem.observed, 0), problem.observed < 0
    if barren is not None:
        fixed[barren], is_free[barren] = -1, False
    variables = order.variables[is_free[order.variables]]
    if summed is not None:
        variables = np.concatenate((variables[summed[variables]], variables[~summed[variables]]))
    eliminator = Eliminator(problem.net, memory)
    yield from eliminator.lay_out(variables, fixed, summed=summed)
    is_cheap = eliminator.totals["work"] <= shrinking_work(packed)
    # Posteriors take as much memory again.
    if is_cheap and eliminator.message_bytes * (1 if summed is None else 2) <= memory.available:
        return CliqueLayout(eliminator, Reduction(problem.net), fixed)
    return None


def lay_out_exactly(
    problem: Problem, shrink: Sliced[Reduction | None], memory: MemoryBudget, seed: int = 0
) -> Sliced[CliqueLayout | None]:
    """None if ``shrink`` runs and finds the evidence impossible. No message is allocated yet."""
    if tree := (yield from lay_out_by_model_order(problem, memory)):
        return tree
    reduction = yield from shrink
    return None if reduction is None else (yield from lay_out_reduction(reduction, memory, seed))


def lay_out_reduction(
    reduction: Reduction, memory: MemoryBudget, seed: int, summing: bool = False
) -> Sliced[CliqueLayout]:
    """A tree of its own for a reduced network."""
    orders = OrderSearch(reduction.net, memory, seed)
    # An order far past the memory is not worth improving.
    if (yield from orders.reach((8.0 if summing else 1000.0) * memory.available)) is None:
        raise OverBudgetError("needs far more than the memory limit for its clique tree")
    order = yield from orders.improve(MOST_ORDERING_WORK, share_of_cost=2.0 if summing else 0.2)
    eliminator = Eliminator(reduction.net, memory)
    yield from eliminator.lay_out(order.variables, summed=np.full(len(order.variables), summing))
    if eliminator.totals["splits"]:
        raise OverBudgetError(f"needs a clique tree of 10^{math.log10(order.cost):.0f} entries")
    return CliqueLayout(eliminator, reduction, np.zeros(len(reduction.net.sizes), np.int64))
