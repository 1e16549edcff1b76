"""Elimination orders: one greedy pass, and a search for cheaper ones."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.annealing import OrderAnnealer
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.elimination import min_fill
from anytime_mpe.kernels.elimination.min_fill import Graph, Rule
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.random import random_state

SLICE_WORK = 600_000
LEAST_TRIES = 20
MIN_FILL_SHARE = 0.15  # of the work, where annealing can have the rest
FIRST_ANNEALING = 4  # times the least that is of use
MOST_FRUITLESS, FRUITFUL = 3, 0.95
# Annealing may take a min-fill order of this power of a cost down to that cost.
ANNEALING_REACH = 1.7
PLAIN_RULE = Rule(weight_power=1.0, size_penalty=0.0, noise=0.0, cutoff=math.inf, condition=False)
_NO_FLAGS = np.empty(0, np.bool_)


class EliminationOrder(NamedTuple):
    """A complete order. ``contexts`` lists, rank by rank, the ranks in each clique but its own."""

    variables: Ints
    cost: float  # entries in all cliques
    context_start: Ints
    contexts: Ints


def context_bits(net: Network, order: EliminationOrder) -> tuple[Floats, Floats]:
    """By rank, log2 of the variable's states, and of those of the rest of its clique."""
    own = np.log2(net.sizes[order.variables])
    return own, np.diff(np.append(0, own[order.contexts].cumsum())[order.context_start])


class Orderer:
    """Orders sets of one network's variables, reusing its buffers."""

    def __init__(self, net: Network, memory: MemoryBudget, seed: int = 0) -> None:
        nodes = len(net.sizes)
        self._net = net
        self._memory = memory
        self._graph = Graph(
            nodes=memory.empty(nodes, min_fill.NODE, extra=96 * nodes),
            run=np.zeros(1, min_fill.RUN),
            neighbours=memory.empty(40 * nodes + 8 * len(net.slot_variable), np.int64),
            node_of=np.zeros(nodes, np.int64),
            stale=np.empty(nodes, np.int64),
            keys=np.empty(2 * nodes),
            winners=np.zeros(2 * nodes, np.int64),
            order=np.empty(nodes, np.int64),
            rng=random_state(seed),
        )
        self.slices = 0
        count_pass(net, calls=20)

    @property
    def cost(self) -> float:
        """The entries in all cliques of the last order, as far as it got."""
        return float(self._graph.run["cost"][0])

    @property
    def eliminated(self) -> int:
        """How many variables the last order got through."""
        return int(self._graph.run["eliminated"][0])

    @property
    def work(self) -> int:
        """A measure of what the last order took, in the units of elimination work."""
        run = self._graph.run
        return 150 * int(run["mark"][0]) + 10 * int(run["used"][0]) + self.slices * 2 * SLICE_WORK

    def order(
        self,
        variables: Ints,
        allowance: Floats,
        rule: Rule,
        slice_work: int = SLICE_WORK,
        *,
        sizes: Ints | None = None,
        late: Flags | None = None,
    ) -> Sliced[Ints | None]:
        """Those of ``variables`` that could be eliminated, in order; None at the rule's cut-off.

        The other variables count as fixed. All of ``variables`` must have two or more states.
        ``sizes`` stand in for the network's, and the ``late`` variables wait for the others.
        """
        net, self.slices = self._net, 0
        sizes, late = net.sizes if sizes is None else sizes, _NO_FLAGS if late is None else late
        while True:
            graph = self._graph
            graph.run.view(np.int64).fill(0)
            while not (
                status := min_fill.build_graph(net, variables, sizes, late, graph, rule, slice_work)
            ):
                self.slices += 1
                yield
            if status == min_fill.FINISHED:
                while not (status := min_fill.eliminate_nodes(graph, allowance, rule, slice_work)):
                    self.slices += 1
                    yield
            count_pass(net, calls=5)
            count(1.5 * min(self.work, slice_work))
            if status == min_fill.FINISHED:
                return variables[graph.order[: self.eliminated]]
            if status == min_fill.TOO_COSTLY:
                return None
            room = self._memory.empty(4 * len(graph.neighbours), np.int64)
            self._graph = graph._replace(neighbours=room)

    def reseed(self, seed: int) -> None:
        self._graph.rng[:] = random_state(seed)

    def contexts(self) -> tuple[Ints, Ints]:
        """An `EliminationOrder`'s two context arrays for the last order, which must be complete."""
        order = self._graph.order[: self.eliminated]
        rank_of = np.empty_like(order)
        rank_of[order] = np.arange(len(order))
        starts, lengths = self._graph.nodes["start"][order], self._graph.nodes["length"][order]
        context_start = starts_of(lengths)
        total = int(context_start[-1])
        # The extra is for the order's other arrays, and for `context_bits`.
        contexts = self._memory.empty(total, np.int64, extra=16 * total + 48 * len(order))
        places = (starts - context_start[:-1]).repeat(lengths)
        places += np.arange(total)
        return context_start, rank_of.take(
            self._graph.neighbours[places], out=contexts, mode="clip"
        )


class OrderSearch:
    """Keeps the cheapest order: of randomised min-fill (Kask, Gelfand, Otten and Dechter, 2011),
    and of ever longer annealing from the best so far. With ``late`` variables, of min-fill alone.
    """

    def __init__(
        self, net: Network, memory: MemoryBudget, seed: int = 0, late: Flags | None = None
    ) -> None:
        self._orderer = Orderer(net, memory, seed)
        self._net, self._memory, self._seed, self._late = net, memory, seed, late
        self._variables = (net.sizes > 1).nonzero()[0]
        self._allowance = np.full(len(self._variables), np.inf)
        self._tries = self._annealings = self._fruitless = 0
        self._min_fill_work = 0.0
        self.best: EliminationOrder | None = None
        self.work = 0.0

    def within(self, cost: float) -> Sliced[EliminationOrder | None]:
        """Try one more order, giving up early past ``cost``. Returns the best, if there is one."""
        turn, self._tries, before = self._tries, self._tries + 1, self.work
        rule = Rule(
            weight_power=(1.0, 0.0, 0.5)[turn % 3],
            size_penalty=(0.0, 2.0)[turn % 2],
            noise=(0.0, 0.0, 0.1, 0.3, 0.6)[turn % 5],
            cutoff=float(cost),
            condition=False,
        )
        yield from self._try(self._variables, rule)
        self._min_fill_work += self.work - before
        return self.best

    def reach(self, cost: float) -> Sliced[EliminationOrder | None]:
        """A first order, briefly annealed. None if it shows that ``cost`` is out of reach."""
        if (order := (yield from self.within(cost**ANNEALING_REACH))) is not None:
            work = min(order.cost / 4, FIRST_ANNEALING * self._least_annealing(order.cost))
            if self._least_annealing(work) <= work:
                yield from self._anneal(order, work)
        return self.best if self.best and self.best.cost <= cost else None

    def improve(self, work: float, share_of_cost: float = 0.2) -> Sliced[EliminationOrder]:
        """Try orders until they have taken ``work`` in all, or that share of the best's cost.

        A small network has few orders to find, so it gets few tries.
        """
        most_tries = LEAST_TRIES + len(self._variables) ** 2 // 64
        while self.best is None:
            yield from self.within(math.inf)
        while (left := min(work, share_of_cost * self.best.cost) - self.work) > 0:
            least = self._least_annealing(self.work + left)
            is_due = least > self.work + left or self._min_fill_work < MIN_FILL_SHARE * self.work
            if is_due and self._tries < most_tries:
                yield from self.within(self.best.cost * (1 - 1e-9))
            elif least <= left:
                length = FIRST_ANNEALING * least * 2**self._annealings
                yield from self._anneal(self.best, left if left < 2 * length else length)
            else:
                break
            yield
        return self.best

    def follow(self, variables: Ints) -> Sliced[EliminationOrder]:
        """Take this order of all the variables as the best."""
        yield from self._try(variables, PLAIN_RULE._replace(in_turn=True))
        assert self.best is not None
        return self.best

    def refine(self, work: float) -> Sliced[EliminationOrder]:
        """Anneal the best order once, if ``work`` is enough for that."""
        assert self.best is not None
        if self._least_annealing(work) <= work:
            yield from self._anneal(self.best, work)
        return self.best

    @cached_property
    def _annealer(self) -> OrderAnnealer:
        return OrderAnnealer(self._net, self._memory, self._seed)

    def _least_annealing(self, available: float) -> float:
        is_useless = self._late is not None or self._fruitless >= MOST_FRUITLESS
        return math.inf if is_useless or available < SLICE_WORK else self._annealer.least_work

    def _anneal(self, start: EliminationOrder, work: float) -> Sliced[None]:
        variables = yield from self._annealer.anneal(
            start.variables, start.context_start, start.contexts, work
        )
        self.work += work
        self._annealings += 1
        yield from self._try(variables, PLAIN_RULE._replace(cutoff=start.cost, in_turn=True))
        has_gained = self.best is not None and self.best.cost < FRUITFUL * start.cost
        self._fruitless = 0 if has_gained else self._fruitless + 1

    def _try(self, variables: Ints, rule: Rule) -> Sliced[None]:
        orderer = self._orderer
        order = yield from orderer.order(variables, self._allowance, rule, late=self._late)
        self.work += orderer.work + 20_000
        if order is not None:
            self.best = EliminationOrder(order, orderer.cost, *orderer.contexts())
