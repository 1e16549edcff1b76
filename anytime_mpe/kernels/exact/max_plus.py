"""The inner loop of a product of matrices of logarithms, with maxima in place of sums.

Numba would keep the maxima in memory, since it can't tell that the rows don't overlap.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from anytime_mpe.jit import Floats, intrinsic

ROW = 16  # entries


def _interpreted(
    values: Floats, starts: tuple[int, int, int], strides: tuple[int, int], terms: int
) -> None:
    """Set the row at the first start to the largest of so many sums of a number and a row.

    The numbers and the rows begin at the other two starts, and lie ``strides`` apart.
    """
    target, numbers, rows = starts
    term = np.arange(terms)[:, None]
    sums = values[numbers + term * strides[0]] + values[rows + term * strides[1] + np.arange(ROW)]
    values[target : target + ROW] = sums.max(axis=0)


@extending.intrinsic
def _compiled(_: Any, values: Any, starts: Any, strides: Any, terms: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        row, index = ir.VectorType(ir.DoubleType(), ROW), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, given[0]).data
        places, steps = (cgutils.unpack_tuple(builder, own) for own in given[1:3])
        target, *sources = (builder.gep(data, [place]) for place in places)
        best = cgutils.alloca_once_value(builder, row([-np.inf] * ROW))
        with cgutils.for_range(builder, given[3]) as loop:
            number, entries = (
                builder.gep(source, [builder.mul(loop.index, step)])
                for source, step in zip(sources, steps, strict=True)
            )
            number = builder.insert_element(row(None), builder.load(number), index(0))
            number = builder.shuffle_vector(number, number, ir.VectorType(index, ROW)(None))
            entries = builder.load(builder.bitcast(entries, row.as_pointer()), align=8)
            new = builder.fadd(number, entries)
            old = builder.load(best)
            builder.store(builder.select(builder.fcmp_ordered(">", old, new), old, new), best)
        builder.store(builder.load(best), builder.bitcast(target, row.as_pointer()), 8)

    return types.none(values, starts, strides, terms), generate


maximise_row = intrinsic(_compiled, _interpreted)
