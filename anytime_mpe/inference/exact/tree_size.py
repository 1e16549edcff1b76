"""The size of the simplified network's clique tree, by its first order."""

import math
from contextlib import closing, suppress

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch, context_bits
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.pipeline import simplified
from anytime_mpe.inference.task import Sliced, Task, TreeSize, Workspace
from anytime_mpe.kernels.network import Network

HOPELESS_ENTRIES = 1e13
NO_TREE = TreeSize(variables=0, width=0.0, entries=0.0)


def first_tree(net: Network, orders: OrderSearch) -> Sliced[TreeSize]:
    """Try the first of ``orders``. A hopeless one is cut short, and counts as just so large."""
    order = yield from orders.reach(HOPELESS_ENTRIES)
    if order is None:
        return TreeSize(len(net.sizes), math.log2(HOPELESS_ENTRIES), HOPELESS_ENTRIES)
    own, around = context_bits(net, order)
    return TreeSize(len(net.sizes), float((own + around).max(initial=0)), order.cost)


def simplified_tree(problem: Problem, memory_limit: int) -> TreeSize | None:
    """What branch and bound reports in a query; None if the memory is too small to find out."""
    memory = MemoryBudget(memory_limit)
    with closing(Workspace(problem, memory)) as workspace, suppress(OverBudgetError):
        if (reduction := finish(simplified(Task(workspace)))) is None:
            return NO_TREE
        return finish(first_tree(reduction.net, OrderSearch(reduction.net, memory)))
    return None
