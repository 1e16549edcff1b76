"""Greedy elimination orders by weighted minimum fill, kept up to date edge by edge."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.jit import (
    Floats,
    Ints,
    ReadFlags,
    ReadFloats,
    ReadInts,
    kernel,
    records,
    subroutine,
)
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.random import random_unit

UNFINISHED, FINISHED, OUT_OF_ROOM, TOO_COSTLY = range(4)
_LATER = 1e40  # more than the ratio of any two scores

NODE = np.dtype(
    [
        ("start", "i8"),  # of its neighbour list, which may still hold nodes that are gone
        ("length", "i8"),
        ("room", "i8"),
        ("weight", "f8"),
        ("weight_around", "f8"),
        ("bits", "f8"),  # log2 of its number of states
        ("bits_around", "f8"),
        ("fill", "f8"),  # over pairs of neighbours with no edge, the product of their weights
        ("noise", "f8"),
        ("delay", "f8"),  # a factor on its score
        ("mark", "i8"),
        ("gone", "?"),
        ("stale", "?"),
    ],
    align=True,
)
RUN = np.dtype(
    [
        ("step", "i8"),  # counts the nodes through each phase of the set-up
        ("used", "i8"),
        ("mark", "i8"),
        ("stale", "i8"),
        ("pivot", "i8"),  # the node being eliminated, plus one
        ("joined", "i8"),  # how many of its neighbours are joined to all the others
        ("eliminated", "i8"),
        ("cost", "f8"),  # entries in all cliques so far
    ],
    align=True,
)


class Graph(NamedTuple):
    """Node ``i`` stands for ``variables[i]``. An eliminated node keeps its last neighbours."""

    nodes: Annotated[NDArray[Any], records(NODE)]
    run: Annotated[NDArray[Any], records(RUN)]
    neighbours: Ints
    node_of: Ints  # by variable; trusted only where variables agrees
    stale: Ints
    keys: Floats  # a tournament tree with the nodes as leaves
    winners: Ints
    order: Ints  # of nodes
    rng: Ints


class Rule(NamedTuple):
    """How to choose the next variable."""

    weight_power: float  # a node weighs its number of states to this power
    size_penalty: float  # added to the fill for each unit of weight around a node
    noise: float  # the largest random factor on a node's score, less one
    cutoff: float  # give up at this cost
    condition: bool  # when the best node exceeds its allowance, drop a neighbour rather than stop
    lenient: bool = False  # a node that exceeds its allowance goes last, rather than never
    in_turn: bool = False  # take the nodes as they are numbered


@subroutine
def _places(graph: Graph, node: int) -> range:
    """Where the node's neighbours are listed."""
    start = graph.nodes[node]["start"]
    return range(start, start + graph.nodes[node]["length"])


@subroutine
def _mark_neighbours(graph: Graph, node: int) -> int:
    """Purge the node's list, and give those on it a new mark, which is returned."""
    graph.run[0]["mark"] += 1
    end = graph.nodes[node]["start"]
    for place in _places(graph, node):
        other = graph.neighbours[place]
        if not graph.nodes[other]["gone"]:
            graph.nodes[other]["mark"] = graph.run[0]["mark"]
            graph.neighbours[end] = other
            end += 1
    graph.nodes[node]["length"] = end - graph.nodes[node]["start"]
    return graph.run[0]["mark"]


@subroutine
def _touch(graph: Graph, node: int) -> None:
    if not graph.nodes[node]["stale"]:
        graph.nodes[node]["stale"] = True
        graph.stale[graph.run[0]["stale"]] = node
        graph.run[0]["stale"] += 1


@subroutine
def _shared_weight(graph: Graph, node: int, mark: int, saved_fill: float) -> float:
    """The weight of the node's marked neighbours, each of which loses ``saved_fill``."""
    shared = 0.0
    for place in _places(graph, node):
        other = graph.nodes[graph.neighbours[place]]
        if other["mark"] == mark:
            shared += other["weight"]
            if saved_fill:
                other["fill"] -= saved_fill
                _touch(graph, graph.neighbours[place])
    return shared


@subroutine
def _append(graph: Graph, node: int, neighbour: int) -> bool:
    """Add one direction of an edge. False if there is no room."""
    own, run = graph.nodes[node], graph.run[0]
    if own["length"] == own["room"]:
        room = 2 * own["room"] + 8
        if run["used"] + room > len(graph.neighbours):
            return False
        for place in range(own["length"]):
            graph.neighbours[run["used"] + place] = graph.neighbours[own["start"] + place]
        own["start"], own["room"] = run["used"], room
        run["used"] += room
    graph.neighbours[own["start"] + own["length"]] = neighbour
    own["length"] += 1
    own["weight_around"] += graph.nodes[neighbour]["weight"]
    own["bits_around"] += graph.nodes[neighbour]["bits"]
    return True


@subroutine
def _create(graph: Graph, node: int, size: int, is_late: bool, rule: Rule) -> None:
    own = graph.nodes[node]
    own["delay"] = _LATER if is_late else 1.0
    own["start"] = own["length"] = own["room"] = own["mark"] = 0
    own["weight_around"] = own["bits_around"] = own["fill"] = 0.0
    own["gone"] = own["stale"] = False
    own["bits"] = np.log2(float(size))
    # Whole numbers keep the running sums exact.
    own["weight"] = np.rint(4.0 * np.exp2(rule.weight_power * own["bits"]))
    own["noise"] = random_unit(graph.rng)
    _touch(graph, node)


@subroutine
def _connect(net: Network, variables: ReadInts, graph: Graph, node: int) -> int:
    """List the node's neighbours. Returns the work done, or -1 if there is no room."""
    graph.run[0]["mark"] += 1
    mark = graph.nodes[node]["mark"] = graph.run[0]["mark"]
    work, squares = 0, 0.0
    for link in range(net.link_start[variables[node]], net.link_start[variables[node] + 1]):
        table = net.link_table[link]
        for slot in range(net.slot_start[table], net.slot_start[table + 1]):
            other = graph.node_of[net.slot_variable[slot]]
            work += 4
            present = other < len(variables) and variables[other] == net.slot_variable[slot]
            if present and graph.nodes[other]["mark"] != mark:
                graph.nodes[other]["mark"] = mark
                squares += graph.nodes[other]["weight"] ** 2
                if not _append(graph, node, other):
                    return -1
    graph.nodes[node]["fill"] = (graph.nodes[node]["weight_around"] ** 2 - squares) / 2
    return work


@subroutine
def _discount_triangles(graph: Graph, node: int) -> int:
    """Each edge is scanned from its end with the shorter list, so that hubs stay cheap."""
    mark, work = _mark_neighbours(graph, node), 0
    own = graph.nodes[node]
    for place in _places(graph, node):
        other = graph.nodes[graph.neighbours[place]]
        if other["length"] < own["length"] or (
            other["length"] == own["length"] and graph.neighbours[place] < node
        ):
            shared = _shared_weight(graph, graph.neighbours[place], mark, 0.0) / 2
            own["fill"] -= shared * other["weight"]
            other["fill"] -= shared * own["weight"]
            work += other["length"]
    return work + own["length"]


@subroutine
def _refresh_keys(graph: Graph, count: int, allowance: ReadFloats, rule: Rule) -> int:
    run = graph.run[0]
    work = 12 * run["stale"]
    while run["stale"]:
        run["stale"] -= 1
        node = graph.stale[run["stale"]]
        own = graph.nodes[node]
        own["stale"] = False
        key = own["fill"] + rule.size_penalty * own["weight_around"]
        key = (key * (1 + rule.noise * own["noise"]) + own["noise"]) * own["delay"]
        if own["gone"]:
            key = np.inf
        elif rule.in_turn:
            key = float(node)
        elif own["bits_around"] > allowance[node] and not rule.condition:
            key = key * _LATER**2 / own["delay"] if rule.lenient else np.inf
        place, winner = count + node, node
        while place and (graph.keys[place] != key or graph.winners[place] != winner):
            graph.keys[place], graph.winners[place] = key, winner
            if place > 1 and graph.keys[place ^ 1] < key:
                key, winner = graph.keys[place ^ 1], graph.winners[place ^ 1]
            place >>= 1
    return work


@subroutine
def _join_to_later(graph: Graph, clique: Ints, place: int) -> int:
    """Add the missing edges from one member of a clique. Returns the work, or -1 for no room."""
    node = clique[place]
    mark, own = _mark_neighbours(graph, node), graph.nodes[node]
    work = own["length"] + len(clique)
    for later in range(place + 1, len(clique)):
        other = graph.nodes[clique[later]]
        if other["mark"] != mark:
            shared = _shared_weight(graph, clique[later], mark, own["weight"] * other["weight"])
            own["fill"] += other["weight"] * (own["weight_around"] - shared)
            other["fill"] += own["weight"] * (other["weight_around"] - shared)
            if not (_append(graph, node, clique[later]) and _append(graph, clique[later], node)):
                return -1
            other["mark"] = mark
            work += 2 * other["length"]
    return work


@subroutine
def _remove(graph: Graph, node: int) -> int:
    mark, own = _mark_neighbours(graph, node), graph.nodes[node]
    work = 20
    for place in _places(graph, node):
        other = graph.nodes[graph.neighbours[place]]
        shared = own["weight_around"] - other["weight"]
        if own["fill"] > 0:
            shared = _shared_weight(graph, graph.neighbours[place], mark, 0.0)
            work += other["length"]
        other["weight_around"] -= own["weight"]
        other["bits_around"] -= own["bits"]
        other["fill"] -= own["weight"] * (other["weight_around"] - shared)
        _touch(graph, graph.neighbours[place])
    own["gone"] = True
    _touch(graph, node)
    return work + own["length"]


@subroutine
def _busiest_neighbour(graph: Graph, node: int) -> int:
    """A late one, if there is any."""
    busiest, most = node, -1.0
    for place in _places(graph, node):
        other = graph.nodes[graph.neighbours[place]]
        load = other["bits_around"] * (1.5 - other["noise"]) * other["delay"]
        if load > most:
            busiest, most = graph.neighbours[place], load
    return busiest


@kernel
def build_graph(
    net: Network,
    variables: ReadInts,
    sizes: ReadInts,
    late: ReadFlags,
    graph: Graph,
    rule: Rule,
    work: int,
) -> int:
    """Set up the graph of ``variables`` and each node's fill. ``graph.run`` starts as zeros.

    ``sizes`` and ``late`` go by variable. A late one waits for all others; ``late`` may be empty.
    """
    run, count = graph.run[0], len(variables)
    while run["step"] < 3 * count:
        if work <= 0:
            return UNFINISHED
        node, spent = run["step"], 30
        if node < count:
            graph.node_of[variables[node]] = node
            graph.keys[2 * node] = graph.keys[2 * node + 1] = np.inf
            is_late = len(late) > 0 and late[variables[node]]
            _create(graph, node, sizes[variables[node]], is_late, rule)
        elif node < 2 * count:
            spent = _connect(net, variables, graph, node - count)
        else:
            spent = _discount_triangles(graph, node - 2 * count)
        if spent < 0:
            return OUT_OF_ROOM
        work -= spent
        run["step"] += 1
    return FINISHED


@kernel
def eliminate_nodes(graph: Graph, allowance: ReadFloats, rule: Rule, work: int) -> int:
    """Extend ``graph.order`` while some node's neighbours fit its ``allowance`` of bits."""
    run, count = graph.run[0], len(allowance)
    while work > 0:
        if not run["pivot"]:
            work -= _refresh_keys(graph, count, allowance, rule)
            if count == 0 or graph.keys[1] == np.inf:
                return FINISHED
            run["pivot"], run["joined"] = graph.winners[1] + 1, 0
            _mark_neighbours(graph, graph.winners[1])
        node = run["pivot"] - 1
        pivot = graph.nodes[node]
        if pivot["bits_around"] > allowance[node] and rule.condition:
            node = _busiest_neighbour(graph, node)
        else:
            cost = run["cost"] + np.exp2(min(pivot["bits"] + pivot["bits_around"], 900.0))
            if cost > rule.cutoff:
                return TOO_COSTLY
            if pivot["fill"] > 0 and run["joined"] < pivot["length"]:
                clique = graph.neighbours[pivot["start"] : pivot["start"] + pivot["length"]]
                spent = _join_to_later(graph, clique, run["joined"])
                if spent < 0:
                    return OUT_OF_ROOM
                work -= spent
                run["joined"] += 1
                continue
            graph.order[run["eliminated"]] = node
            run["eliminated"] += 1
            run["cost"] = cost
        work -= _remove(graph, node)
        run["pivot"] = 0
    return UNFINISHED
