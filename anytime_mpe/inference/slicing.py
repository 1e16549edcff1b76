"""Copies of whole tables, made in slices: fresh memory can take a millisecond per megabyte."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, read_only
from anytime_mpe.kernels.network import Network

SLICE_ENTRIES = 2**18


def copy_into(out: Floats, source: Floats, floor: float = -math.inf) -> Sliced[None]:
    """Copy ``source`` to the start of ``out``, raising entries to ``floor``."""
    for start in range(0, len(source), SLICE_ENTRIES):
        if start:
            yield
        part = source[start : start + SLICE_ENTRIES]
        np.maximum(part, floor, out=out[start : start + len(part)])
        count(2 * len(part))


def with_finite_zeros(net: Network, memory: MemoryBudget) -> Sliced[Network]:
    """The network with each zero costing more than all other scores together can differ."""
    if min(net.values.min(initial=0.0), net.unary.min(initial=0.0)) > -np.inf:
        return net
    largest = _largest_magnitude(net.unary)
    for start in range(0, len(net.values), SLICE_ENTRIES):
        largest = max(largest, _largest_magnitude(net.values[start : start + SLICE_ENTRIES]))
        count(3 * min(SLICE_ENTRIES, len(net.values) - start))
        yield
    floor = -1.0 - 2 * largest * (len(net.sizes) + len(net.table_start))
    values = memory.empty(len(net.values), extra=net.unary.nbytes)
    yield from copy_into(values, net.values, floor)
    return net._replace(values=read_only(values), unary=read_only(np.maximum(net.unary, floor)))


def _largest_magnitude(scores: Floats) -> float:
    return float(np.abs(scores[scores > -np.inf]).max(initial=0.0))
