"""Metropolis sweeps on many replicas of a glass at once, in 16-bit integers that lie side by side.

The couplings are rounded, which only blurs the temperature: whoever takes the replicas scores them
again. Numba won't vectorise a node's update itself, since it can't tell that nothing overlaps.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from anytime_mpe.jit import Floats, Ints, intrinsic, kernel, subroutine
from anytime_mpe.kernels.random import random_below

REPLICAS = 16
LARGEST = 2**15 - 1
NOISE = 2**11  # a power of two

Shorts = Annotated[NDArray[np.int16], types.int16[::1]]
Places = Annotated[NDArray[np.uint32], types.uint32[::1]]


class ReplicaGlass(NamedTuple):
    """As `Glass`. No node's field and couplings add up to more than `LARGEST`."""

    field: Shorts
    link_start: Places
    neighbour: Places
    coupling: Shorts
    spins: Shorts  # by node and replica
    noise: Floats  # exponentially distributed
    thresholds: Shorts  # the noise at the present temperature


def _interpreted(
    spins: Any, node: int, field: int, neighbours: Any, couplings: Any, thresholds: Any
) -> None:
    rows = spins.reshape(-1, REPLICAS)
    pull = field + couplings @ rows[neighbours]
    rows[node] = np.where(pull * rows[node] < thresholds[:REPLICAS], -rows[node], rows[node])


@extending.intrinsic
def _compiled(
    _: Any, spins: Any, node: Any, field: Any, neighbours: Any, couplings: Any, thresholds: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = ir.VectorType(ir.IntType(16), REPLICAS)
        own, others, weights, limits = (
            context.make_array(signature.args[place])(context, builder, given[place])
            for place in (0, 3, 4, 5)
        )
        rows = builder.bitcast(own.data, vector.as_pointer())

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(
                first, first, ir.VectorType(ir.IntType(32), REPLICAS)(None)
            )

        pull = cgutils.alloca_once_value(builder, spread(given[2]))
        with cgutils.for_range(builder, others.nitems) as loop:
            other = builder.zext(
                builder.load(builder.gep(others.data, [loop.index])), cgutils.intp_t
            )
            weight = spread(builder.load(builder.gep(weights.data, [loop.index])))
            term = builder.mul(weight, builder.load(builder.gep(rows, [other]), align=2))
            builder.store(builder.add(builder.load(pull), term), pull)
        row = builder.gep(rows, [given[1]])
        old = builder.load(row, align=2)
        limit = builder.load(builder.bitcast(limits.data, vector.as_pointer()), align=2)
        flips = builder.icmp_signed("<", builder.mul(builder.load(pull), old), limit)
        builder.store(builder.select(flips, builder.sub(vector(None), old), old), row, 2)

    return types.none(spins, types.intp, types.int16, neighbours, couplings, thresholds), generate


_update = intrinsic(_compiled, _interpreted)


@subroutine
def _sweep(replicas: ReplicaGlass, rng: Ints) -> None:
    at, step = random_below(rng, NOISE), REPLICAS + 1 + 2 * random_below(rng, NOISE // 4)
    for node in range(len(replicas.field)):
        first, end = replicas.link_start[np.uint64(node)], replicas.link_start[np.uint64(node + 1)]
        at = (at + step) & (NOISE - 1)
        _update(
            replicas.spins,
            node,
            replicas.field[np.uint64(node)],
            replicas.neighbour[first:end],
            replicas.coupling[first:end],
            replicas.thresholds[at:],
        )


@kernel
def run_sweeps(replicas: ReplicaGlass, temperature: float, sweeps: int, rng: Ints) -> None:
    """A flip is taken if half its loss is under the noise times ``temperature``."""
    for at in range(len(replicas.noise)):
        replicas.thresholds[at] = np.int16(min(replicas.noise[at] * temperature + 0.5, LARGEST))
    for _ in range(sweeps):
        _sweep(replicas, rng)
