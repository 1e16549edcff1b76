"""Arithmetic on a block of `WIDTH` scores at once, which stays in the processor's registers.

Numba won't vectorise loops as short as a variable's states.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import datamodel

from anytime_mpe.jit import intrinsic

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LANE = ir.IntType(32)


class _BlockType(types.Type):
    pass


@extending.register_model(_BlockType)
class _BlockModel(datamodel.models.PrimitiveModel):
    def __init__(self, manager: Any, block: Any) -> None:
        super().__init__(manager, block, _VECTOR)


_BLOCK = _BlockType("Block")


def _operation(result: Any, emit: Callable[..., Any], interpreted: Callable[..., Any]) -> Any:
    """``emit`` gets LLVM's builder and the arguments, with an array as a pointer to its data."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, given, strict=True)
        ]
        return emit(builder, *values)

    typers = (
        lambda _, a: (result(a), generate),
        lambda _, a, b: (result(a, b), generate),
        lambda _, a, b, c: (result(a, b, c), generate),
    )
    return intrinsic(extending.intrinsic(typers[interpreted.__code__.co_argcount - 1]), interpreted)


def _pointer(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _emit_store(builder: Any, data: Any, start: Any, block: Any) -> None:
    builder.store(block, _pointer(builder, data, start), align=8)


def _shuffled(builder: Any, block: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(block, block, ir.VectorType(_LANE, WIDTH)(lanes))


def _emit_spread(builder: Any, score: Any) -> Any:
    return _shuffled(builder, builder.insert_element(_VECTOR(None), score, _LANE(0)), [0] * WIDTH)


def _emit_larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _emit_top(builder: Any, block: Any) -> Any:
    for bit in range(WIDTH.bit_length() - 1):
        swapped = _shuffled(builder, block, [lane ^ 1 << bit for lane in range(WIDTH)])
        block = _emit_larger(builder, block, swapped)
    return builder.extract_element(block, _LANE(0))


def _emit_above(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _emit_where_live(builder: Any, test: Any, block: Any) -> Any:
    is_live = builder.fcmp_ordered(">", test, _VECTOR([-np.inf] * WIDTH))
    return builder.select(is_live, block, _VECTOR(None))


load = _operation(
    _BLOCK,
    lambda builder, data, start: builder.load(_pointer(builder, data, start), align=8),
    lambda scores, start: scores[start : start + WIDTH].copy(),
)
store = _operation(
    types.none,
    _emit_store,
    lambda scores, start, block: np.copyto(scores[start : start + WIDTH], block),
)
spread = _operation(_BLOCK, _emit_spread, lambda score: np.full(WIDTH, score))
plus = _operation(_BLOCK, lambda builder, a, b: builder.fadd(a, b), lambda a, b: a + b)
minus = _operation(_BLOCK, lambda builder, a, b: builder.fsub(a, b), lambda a, b: a - b)
larger = _operation(_BLOCK, _emit_larger, lambda a, b: np.where(a > b, a, b))
top_of = _operation(types.float64, _emit_top, lambda block: block.max())
# A bit for each place in which the first is above the second.
above = _operation(types.int64, _emit_above, lambda a, b: int((a > b) @ (1 << np.arange(WIDTH))))
# The second where the first is above -inf, and elsewhere 0.
where_live = _operation(_BLOCK, _emit_where_live, lambda a, b: np.where(a > -np.inf, b, 0.0))
