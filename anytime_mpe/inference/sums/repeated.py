"""Many sums over one part of a network, which differ in the variables that they fix."""

import numpy as np

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import PLAIN_RULE, Orderer
from anytime_mpe.inference.exact.bucket_tree import thorough_order
from anytime_mpe.inference.exact.compiled import CompiledModel, compile_model
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats, Ints, read_only
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.kernels.network import Network, build_network, score_fixed, starts_of
from anytime_mpe.kernels.sums.diagnosis import mark_hanging, pass_down
from anytime_mpe.kernels.sums.sampling import Draw, draw_once
from anytime_mpe.kernels.tables.directed_graph import Leaves

QUICK_WORK = 1e8  # an exact answer that takes no more needs no estimate before it
MOST_EXACT_WORK = 3e10
WORK_PER_ENTRY, WORK_PER_SUM, WORK_PER_SLOT = 6, 100_000, 300
BYTES_PER_ENTRY = 16
MOST_TERMS, SLICE_TERMS = 400_000, 1_000_000


class Part:
    """The findings, ``given`` and their ancestors, with what the posteriors of ``targets`` need.

    It keeps the model's numbering. Once the findings and ``given`` are known, a variable below them
    with one unknown parent takes no sum: it is *hanging*, and all others are *inner*.
    """

    work_per_entry: float = WORK_PER_ENTRY
    bytes_per_entry: float = BYTES_PER_ENTRY

    def __init__(self, problem: Problem, given: Ints, targets: Ints, memory: MemoryBudget) -> None:
        model, leaves = problem.net, problem.packed.leaves
        self.problem, self._memory = problem, memory
        self._room = memory.reserve(array_bytes(model, variables=10, states=6, tables=2))
        self.fixed = np.where(model.sizes == 1, 0, problem.observed)
        self.known = self.fixed >= 0
        self.known[given] = True
        self.inner = ~problem.barren(given)
        wanted = ~problem.barren(np.append(given, targets))
        mark_hanging(model, leaves_among(leaves, wanted & ~self.inner), self.known, self.inner)
        self.hanging = leaves_among(leaves, wanted & ~self.inner)
        self.net = _among(model, self.inner, memory)
        self.eliminator = Eliminator(self.net, memory)
        self.cost = 0.0  # the entries in the cliques of the last `exact_order`
        self._scores = np.empty(model.sizes.max(initial=0))

    def exact_order(self, most_work: float) -> Sliced[tuple[Ints, float] | None]:
        """An order of the unobserved inner variables, and the work of a sum; if in reach."""
        orderer, free = (
            Orderer(self.net, self._memory),
            (self.inner & (self.fixed < 0)).nonzero()[0],
        )
        cutoff = min(most_work / self.work_per_entry, self._memory.available / self.bytes_per_entry)
        rule = PLAIN_RULE._replace(cutoff=float(cutoff))
        if (packed := self.problem.packed).has_rewritten_gates:  # where a greedy order is poor
            whole = (yield from thorough_order(packed, self._memory)).variables
            free, rule = whole[np.isin(whole, free)], rule._replace(in_turn=True)
        order = yield from orderer.order(free, np.full(len(free), np.inf), rule)
        overhead = WORK_PER_SUM + WORK_PER_SLOT * len(self.net.slot_variable)
        self.cost = orderer.cost
        return None if order is None else (order, self.work_per_entry * self.cost + overhead)

    def send_messages(self, order: Ints, states: Ints) -> Sliced[None]:
        """Sum over ``order``, with the other inner variables at ``states``."""
        yield from self.eliminator.lay_out(order, states, summed=self.inner)
        yield from self.eliminator.send_messages()

    def sum(self, order: Ints, states: Ints) -> Sliced[float]:
        """`send_messages`, and return log10 of the sum."""
        eliminator = self.eliminator
        yield from self.send_messages(order, states)
        fixed = np.where(self.inner, states, -1)
        fixed[order] = -1
        return score_fixed(eliminator.net, fixed) + eliminator.total()

    def draw(self, states: Ints, rng: Ints) -> None:
        """Redraw in ``states`` the variables of the last sum."""
        own, order = self.eliminator, self.eliminator.order
        draw = Draw(read_only(order.view()), np.zeros_like(order), states, self._scores, rng)
        draw_once(own.net, own.layout, own.messages, draw)
        count_pass(own.net, slots=15, calls=5)

    def marginals(self, states: Ints, fixed_weight: float = 1.0) -> Sliced[Floats]:
        """By state, the inner variables' posteriors in the last sum, which was above zero."""
        marginals = yield from self.eliminator.marginals()
        is_fixed = self.inner.copy()
        is_fixed[self.eliminator.order] = False
        fixed = is_fixed.nonzero()[0]
        count_pass(self.net, slots=5, calls=10)
        marginals[self.net.state_start[fixed] + states[fixed]] = fixed_weight
        return marginals

    def normalised(self, weights: Floats) -> Floats:
        """Weights by state as the inner variables' probabilities; zeros for the others."""
        totals = scaling.sums(self.net, weights)
        return weights * (self.inner / np.maximum(totals, 1e-300)).repeat(self.net.sizes)

    def add_hanging(self, marginals: Floats, states: Ints) -> None:
        """Complete ``marginals`` wherever ``states`` has the ``given`` variables that matter."""
        problem, known = self.problem, np.where(self.known, states, -1)
        pass_down(problem.net, problem.packed.probabilities, self.hanging, known, marginals)
        count_pass(problem.net, entries=2, slots=10, calls=3)


def small_circuit(problem: Problem, memory: MemoryBudget) -> CompiledModel | None:
    """The model's circuit, if a pass through it is quicker than setting up a sum."""
    circuit = compile_model(problem.packed, sums=True, memory=memory)
    if circuit:
        count(50 * circuit.terms)
    return circuit if circuit and circuit.terms <= MOST_TERMS else None


def cases_at_once(circuit: CompiledModel) -> int:
    """How many cases make a slice."""
    return LANES * max(1, SLICE_TERMS // (LANES * circuit.terms))


def leaves_among(leaves: Leaves, chosen: Flags) -> Leaves:
    kept = chosen[leaves.variables]
    return Leaves(leaves.variables[kept], leaves.tables[kept])


def _among(net: Network, inner: Flags, memory: MemoryBudget) -> Network:
    """The tables whose variables are all ``inner``."""
    slots, entries = np.diff(net.slot_start), np.diff(net.table_start)
    kept = (np.diff(starts_of(inner[net.slot_variable])[net.slot_start]) == slots) & (slots > 0)
    if kept.all():
        return net
    extra = len(net.values) + array_bytes(net, variables=2, tables=2, slots=4)
    values = memory.empty(entries[kept].sum(), extra=extra)
    np.compress(kept.repeat(entries), net.values, out=values)
    scopes = net.slot_variable[kept.repeat(slots)]
    starts = starts_of(slots[kept]), starts_of(entries[kept])
    return build_network(net.sizes, starts[0], scopes, starts[1], values, net.unary)
