"""Metropolis sweeps on many replicas of a glass at once, in 16-bit integers that lie side by side.

The couplings are rounded, which only blurs the temperature: the replicas are ranked by the true
ones. Numba won't vectorise a node's update itself, since it can't tell that nothing overlaps.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, ReadBytes, intrinsic, kernel
from anytime_mpe.kernels.random import random_below
from anytime_mpe.kernels.spins.glass import Glass

REPLICAS = 16
LARGEST = 2**15 - 1
NOISE = 2**11  # a power of two

Shorts = Annotated[NDArray[np.int16], types.int16[::1]]
Places = Annotated[NDArray[np.uint32], types.uint32[::1]]


class ReplicaGlass(NamedTuple):
    """As `Glass`. No node's field and couplings add up to more than `LARGEST`.

    Each node has a scale of its own, and an even number of links.
    """

    field: Shorts
    link_start: Places
    neighbour: Places  # where its spins start
    coupling: Places  # in both halves of the word, since a word is spread over a vector for free
    reaction: Floats  # how much of its pull a node owes to its own sway over its neighbours
    spins: Shorts  # by node and replica
    noise: Floats  # exponentially distributed
    thresholds: Shorts  # the noise at the present temperature
    discounts: Shorts  # the part of each reaction that is forgiven at present


class NodeSizes(NamedTuple):
    total: Floats  # of the sizes of a node's couplings
    usual: Floats  # its pull when its neighbours are at random


@kernel
def measure_nodes(glass: Glass, sizes: NodeSizes, first: int, end: int) -> None:
    for node in range(first, end):
        total = squares = 0.0
        for coupling in glass.coupling[glass.link_start[node] : glass.link_start[node + 1]]:
            total += abs(coupling)
            squares += coupling * coupling
        sizes.total[node], sizes.usual[node] = total, math.sqrt(squares) + 1e-100


@kernel
def round_links(
    glass: Glass,
    sizes: NodeSizes,
    scale: Floats,
    place: Ints,
    replicas: ReplicaGlass,
    first: int,
    end: int,
) -> None:
    """Fill in the links and reactions of these nodes, each at its ``place``."""
    for node in range(first, end):
        at, reaction = np.int64(replicas.link_start[place[node]]), 0.0
        for link in range(glass.link_start[node], glass.link_start[node + 1]):
            other, coupling = glass.neighbour[link], glass.coupling[link]
            reaction += coupling * coupling / sizes.usual[other]
            replicas.neighbour[at] = REPLICAS * place[other]
            replicas.coupling[at] = (np.int64(np.rint(coupling * scale[node])) & 0xFFFF) * 0x10001
            at += 1
        # That is Onsager's term. The root is empirical: hubs do better with more.
        reaction *= math.sqrt(reaction / sizes.usual[node])
        replicas.reaction[place[node]] = scale[node] * min(reaction, sizes.total[node])


@kernel
def tally_losses(glass: Glass, is_down: ReadBytes, losses: Floats, first: int, end: int) -> None:
    """Add up what the replicas lose against spins that are all 1, eight replicas at a time.

    ``is_down`` has a bit for each node and replica. ``losses`` has an entry for each set of the
    first eight replicas, and then of the rest: what those, and only those, lose.
    """
    for node in range(first, end):
        low, high = is_down[2 * node], is_down[2 * node + 1]
        losses[low] += 2 * glass.field[node]
        losses[np.uint64(256) + high] += 2 * glass.field[node]
        for link in range(glass.link_start[node], glass.link_start[node + 1]):
            other, coupling = 2 * glass.neighbour[link], glass.coupling[link]
            losses[low ^ is_down[other]] += coupling
            losses[np.uint64(256) + (high ^ is_down[other + 1])] += coupling


def _interpreted(replicas: Any, node: int, at: int) -> None:
    rows, links = replicas.spins.reshape(-1, REPLICAS), slice(*replicas.link_start[node : node + 2])
    couplings = replicas.coupling[links].astype(np.int16)
    pull = replicas.field[node] + couplings @ rows[replicas.neighbour[links] // REPLICAS]
    limit = replicas.thresholds[at : at + REPLICAS] + replicas.discounts[node]
    rows[node] = np.where(pull * rows[node] < limit, -rows[node], rows[node])


@extending.intrinsic
def _compiled(_: Any, replicas: Any, node: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector, (arrays, node, at) = ir.VectorType(ir.IntType(16), REPLICAS), given

        def address(name: str, index: Any) -> Any:
            place = ReplicaGlass._fields.index(name)
            array = context.make_array(signature.args[0][place])
            data = array(context, builder, builder.extract_value(arrays, place)).data
            return builder.gep(data, [index])

        def index(name: str, place: Any) -> Any:
            return builder.zext(builder.load(address(name, place)), cgutils.intp_t)

        def row(name: str, first: Any) -> Any:
            return builder.bitcast(address(name, first), vector.as_pointer())

        def spread(name: str, place: Any) -> Any:
            value = builder.load(address(name, place))
            lanes = 16 * REPLICAS // value.type.width
            one = builder.insert_element(
                ir.VectorType(value.type, lanes)(None), value, node.type(0)
            )
            zeros = ir.VectorType(ir.IntType(32), lanes)(None)
            return builder.bitcast(builder.shuffle_vector(one, one, zeros), vector)

        pull = cgutils.alloca_once_value(builder, spread("field", node))
        first, end = index("link_start", node), index("link_start", builder.add(node, node.type(1)))
        with cgutils.for_range_slice(builder, first, end, node.type(2)) as (pair, _):
            for link in (pair, builder.add(pair, node.type(1))):
                others = builder.load(row("spins", index("neighbour", link)), align=2)
                term = builder.mul(spread("coupling", link), others)
                builder.store(builder.add(builder.load(pull), term), pull)
        spins = row("spins", builder.mul(node, node.type(REPLICAS)))
        old = builder.load(spins, align=2)
        limit = builder.add(builder.load(row("thresholds", at), align=2), spread("discounts", node))
        flips = builder.icmp_signed("<", builder.mul(builder.load(pull), old), limit)
        builder.store(builder.select(flips, builder.sub(vector(None), old), old), spins, 2)

    return types.none(replicas, types.intp, types.intp), generate


_update = intrinsic(_compiled, _interpreted)


@kernel
def run_sweeps(
    replicas: ReplicaGlass, temperature: float, discount: float, sweeps: int, rng: Ints
) -> None:
    """A flip is taken if half its loss is under noise times ``temperature``, plus its discount."""
    for at in range(len(replicas.noise)):
        replicas.thresholds[at] = np.int16(min(replicas.noise[at] * temperature + 0.5, LARGEST / 2))
    for node in range(len(replicas.field)):
        replicas.discounts[node] = np.int16(min(replicas.reaction[node] * discount, LARGEST / 2))
    for _ in range(sweeps):
        at, step = random_below(rng, NOISE), REPLICAS + 1 + 2 * random_below(rng, NOISE // 4)
        for node in range(len(replicas.field)):
            at = (at + step) & (NOISE - 1)
            _update(replicas, node, at)
