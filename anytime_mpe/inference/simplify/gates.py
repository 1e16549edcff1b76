"""Rewrites a network's Boolean gates as gates of two inputs, for a narrower clique tree.

Equal gates are merged, and inputs that several gates share get a gate of their own. What is left of
a wide gate is then split where its inputs meet in an elimination tree. Each new variable is a
function of the old ones, so no sum and no posterior changes.
"""

from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.elimination.ordering import EliminationOrder, OrderSearch
from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.logic import sharing
from anytime_mpe.kernels.logic.gates import FALSE, NO_GATE, find_gates, split_gates, write_tables
from anytime_mpe.kernels.network import Network, build_network, starts_of

LEAST_GATES = 4
SHARING_WORK = 2_000_000  # edges visited
WIDEST = 2.0**80  # no order past this cost is finished, since no sum could use it


class Gates(NamedTuple):
    """By table, the output literal, and by slot, the input literal. Else `NO_GATE`."""

    outputs: Ints
    inputs: Ints


class Rewritten(NamedTuple):
    """The tables that are no gates come first in ``net``. Its variables keep their order."""

    net: Network
    positions: Ints  # by old state: the new one with its marginal; -1 if it was not asked for
    copied: Flags  # by old entry: it is in a table that is no gate


def gates_of(net: Network) -> Gates | None:
    """None if there are too few to rewrite."""
    outputs = np.full(len(net.table_start) - 1, NO_GATE)
    find_gates(net, outputs, inputs := np.full(len(net.slot_variable), NO_GATE))
    count_pass(net, entries=2, slots=10, calls=4)
    return Gates(outputs, inputs) if np.count_nonzero(outputs != NO_GATE) >= LEAST_GATES else None


def rewrite(
    net: Network,
    gates: Gates,
    asked: Flags,
    kept: Flags,
    memory: MemoryBudget,
    seed: int = 0,
) -> Sliced[Rewritten | None]:
    """None if no order is in reach.

    The ``kept`` variables stay. Others that are ``asked`` for may give way to an equal one.
    """
    with memory.reserve(array_bytes(net, variables=30, states=6, tables=30, slots=90)):
        is_gate = gates.outputs != NO_GATE
        other_slots = ~is_gate.repeat(np.diff(net.slot_start))
        kept = kept.copy()
        kept[net.slot_variable[other_slots]] = True
        circuit, equals = _shared(net, gates, asked | kept)
        yield
        outputs, owners, inputs = _live_gates(circuit)
        sizes = np.append(net.sizes, np.full(circuit.counts[sharing.VARIABLES] - len(kept), 2))
        others = np.diff(net.slot_start)[~is_gate], net.slot_variable[other_slots]
        made = np.empty((0, 3), np.int64)
        if np.bincount(owners, minlength=1).max() > 2:
            graph = _incidence_graph(sizes, outputs, owners, inputs, others)
            if not (order := (yield from OrderSearch(graph, memory, seed).within(WIDEST))):
                return None
            made = _split(order, len(sizes), outputs, owners, inputs)
            yield
        aliases = (kept & (equals[::2] != 2 * np.arange(len(kept)))).nonzero()[0]
        copies = np.stack((2 * aliases, equals[2 * aliases], np.full(len(aliases), FALSE)), axis=1)
        rows = np.concatenate((_rows(outputs, owners, inputs), made, copies))
        stays = np.append(
            circuit.equals[: 2 * len(sizes) : 2], 2 * np.arange(len(made)) + 2 * len(sizes)
        )
        stays = stays == 2 * np.arange(len(stays))
        stays[aliases] = True
        count_pass(net, entries=3, slots=100, calls=60)
        rewritten = _assembled(net, is_gate, others, rows, stays, equals)
    memory.hold(rewritten.net.values, array_bytes(rewritten.net, 4, 2, 10, 5) + net.values.nbytes)
    return rewritten


def _shared(net: Network, gates: Gates, asked: Flags) -> tuple[sharing.Circuit, Ints]:
    """The rewritten circuit, and by old literal the one that stands for it."""
    variables, (tables,) = len(net.sizes), (gates.outputs != NO_GATE).nonzero()
    literals = gates.inputs[is_input := gates.inputs != NO_GATE]
    starts, edges = starts_of(is_input)[net.slot_start], len(literals)
    room = len(tables) + edges + 1
    circuit = sharing.Circuit(
        gates=np.full(3 * room, -1).view(sharing.GATE),
        edges=np.full(4 * 5 * edges, -1).view(sharing.EDGE),
        literals=np.zeros(2 * (variables + edges + 1), sharing.LITERAL),
        equals=np.arange(2 * (variables + edges + 1)),
        counts=np.array([len(tables), edges, variables, 0]),
        scratch=np.empty(2 << room.bit_length(), np.int64),
    )
    circuit.literals["first_use"] = -1
    circuit.gates["output"][: len(tables)] = gates.outputs[tables]
    circuit.gates["head"][: len(tables)] = starts[tables]
    given = circuit.edges[:edges]
    given["gate"] = np.arange(len(tables)).repeat(np.diff(starts)[tables])
    given["literal"], given["next"] = literals, np.arange(1, edges + 1)
    given["next"][starts[tables + 1] - 1] = -1
    is_needed = asked | np.logical_or.reduceat(net.unary != 0, net.state_start[:-1])
    # Chains go first. Merging their equal beginnings would keep better sets of inputs apart.
    sharing.sum_out(circuit, ~is_needed)
    sharing.merge_equals(circuit)
    equals = circuit.equals[: 2 * variables]
    equals = np.where(equals == NO_GATE, np.arange(len(equals)), equals)
    is_free = np.ones(variables, np.bool_)
    is_free[equals[::2][is_needed] >> 1] = False
    sharing.sum_out(circuit, is_free)
    left = sharing.share_inputs(circuit, SHARING_WORK)
    count(3 * (SHARING_WORK - left) + 150 * edges + 150_000)
    return circuit, equals


def _live_gates(circuit: sharing.Circuit) -> tuple[Ints, Ints, Ints]:
    """Each gate's output, and each input's gate and literal."""
    outputs = circuit.gates["output"][: circuit.counts[sharing.GATES]]
    edges = circuit.edges[: circuit.counts[sharing.EDGES]]
    is_live = np.append(outputs != NO_GATE, False)
    edges = edges[is_live[edges["gate"]]]
    return outputs[is_live[:-1]], starts_of(is_live)[edges["gate"]], edges["literal"].copy()


def _vertices(outputs: Ints, variables: int) -> Ints:
    """A gate's vertex is its output. Those of clauses follow the variables."""
    return np.where(outputs == FALSE, variables + starts_of(outputs == FALSE)[:-1], outputs >> 1)


def _incidence_graph(
    sizes: Ints, outputs: Ints, owners: Ints, inputs: Ints, others: tuple[Ints, Ints]
) -> Network:
    """A network without numbers, in which a gate is joined to each of its inputs."""
    pairs = np.stack((_vertices(outputs, len(sizes))[owners], inputs >> 1), axis=1)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    slot_start = starts_of(np.append(others[0], np.full(len(pairs), 2)))
    sizes = np.append(np.maximum(sizes, 2), np.full(np.count_nonzero(outputs == FALSE), 2))
    scopes = np.append(others[1], pairs)
    return build_network(sizes, slot_start, scopes, np.zeros_like(slot_start), np.empty(0))


def _split(
    order: EliminationOrder, variables: int, outputs: Ints, owners: Ints, inputs: Ints
) -> Ints:
    """The new gates. ``inputs`` is changed as by `split_gates`."""
    rank_of, parents = order.variables.argsort(), np.full(len(order.variables), -1)
    has_parent = np.diff(order.context_start) > 0
    if has_parent.any():
        parents[has_parent] = np.minimum.reduceat(
            order.contexts, order.context_start[:-1][has_parent]
        )
    turns = (-rank_of[inputs >> 1]).argsort(kind="stable")
    literals, gates = inputs[turns], owners[turns]
    ranks = np.minimum(rank_of[literals >> 1], rank_of[_vertices(outputs, variables)[gates]])
    scratch, made = np.full(len(parents) + 4 * len(inputs), -1), np.empty(3 * len(inputs), np.int64)
    made = made[: 3 * split_gates(ranks, gates, literals, parents, scratch, made, variables)]
    inputs[turns] = literals
    return made.reshape(-1, 3)


def _rows(outputs: Ints, owners: Ints, inputs: Ints) -> Ints:
    """Each gate's output and two inputs, which are the same if it has only one."""
    owners, inputs = owners[inputs != NO_GATE], inputs[inputs != NO_GATE]
    rows = np.stack((outputs, np.full_like(outputs, 2**62), np.full_like(outputs, -1)), axis=1)
    np.minimum.at(rows[:, 1], owners, inputs)
    np.maximum.at(rows[:, 2], owners, inputs)
    return rows


def _assembled(
    net: Network, is_gate: Flags, others: tuple[Ints, Ints], rows: Ints, stays: Flags, equals: Ints
) -> Rewritten:
    old, new_variable = len(net.sizes), starts_of(stays)
    sizes = np.append(net.sizes, np.full(len(stays) - old, 2))[stays]
    arities, scopes = np.empty(len(rows), np.int64), np.empty(3 * len(rows), np.int64)
    write_tables(rows.ravel(), arities, scopes, tables := np.empty(8 * len(rows)))
    lengths = np.diff(net.table_start)
    copied = ~is_gate.repeat(lengths)
    gate_values: Floats = np.where(tables[: (2**arities).sum()] > 0, 0.0, -np.inf)

    variables = np.arange(old).repeat(net.sizes)
    states = np.arange(len(variables)) - net.state_start[variables]
    literals = equals[2 * variables]
    variables = np.where(stays[variables], variables, literals >> 1)
    states ^= (literals & 1) * ~stays[:old].repeat(net.sizes)
    state_start = starts_of(sizes)
    positions = np.where(stays[variables], state_start[new_variable[variables]] + states, -1)
    unary = np.zeros(state_start[-1] + 1)
    np.add.at(unary, positions, net.unary)
    smaller = build_network(
        sizes,
        starts_of(np.append(others[0], arities)),
        new_variable[np.append(others[1], scopes[: arities.sum()])],
        starts_of(np.append(lengths[~is_gate], 2**arities)),
        np.append(net.values[copied], gate_values),
        unary[:-1],
        net.constant,
    )
    return Rewritten(smaller, positions, copied)
