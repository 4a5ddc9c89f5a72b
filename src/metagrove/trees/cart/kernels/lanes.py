"""Eight numbers in vector registers, with ordinary arithmetic.

They hold either the eight sums of one set of rows, or one quantity of eight candidate splits.
A plain number beside them stands for eight copies. numba's own vectoriser gives up on these loops.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from metagrove.jit import instruction

WIDTH = 8
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pick(builder: Any, first: Any, second: Any, positions: Sequence[int]) -> Any:
    """These positions of two vectors laid end to end."""
    mask = ir.Constant(ir.VectorType(_INDEX, len(positions)), list(positions))
    return builder.shuffle_vector(first, second, mask)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The values as the signature's result type: all numbers, or all lanes."""
    operands = []
    for value, kind in zip(values, signature.args, strict=True):
        if kind != _LANES:
            value = context.cast(builder, value, kind, types.float64)
            if signature.return_type == _LANES:
                first = builder.insert_element(ir.Constant(_VECTOR, None), value, _INDEX(0))
                value = _pick(builder, first, first, [0] * WIDTH)
        operands.append(value)
    return operands


def _define(function: Callable[..., Any], name: str) -> None:
    @type_callable(function)
    def _result(_: Any) -> Any:
        return lambda first, second: _LANES if _LANES in (first, second) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def _build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(*_operands(context, builder, signature, values))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _stretch(pointer: Any, index: int, count: int = WIDTH) -> Any:
    return pointer.array[(start := pointer.place(count * index, count)) : start + count]


def _plain_if_less(first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    return np.where(first < second, then, otherwise)[()]


@instruction(_plain_if_less)
def if_less(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """`then if first < second else otherwise`, for numbers or lane by lane."""
    kinds = (first, second, then, otherwise)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second, then, otherwise = _operands(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", first, second), then, otherwise)

    return (_LANES if _LANES in kinds else types.float64)(*kinds), build


@instruction(lambda number: np.full(WIDTH, number))
def filled(_: Any, number: Any) -> Any:
    return _LANES(number), lambda *arguments: _operands(*arguments)[0]


@instruction(operator.getitem)
def lane(_: Any, lanes: Any, index: Any) -> Any:
    signature = types.float64(lanes, types.intp)
    return signature, lambda c, builder, s, args: builder.extract_element(*args)


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, _VECTOR.as_pointer()), [index])


@instruction(lambda pointer, index: _stretch(pointer, index).copy())
def load(_: Any, pointer: Any, index: Any) -> Any:
    """`pointer[8 * index : 8 * index + 8]`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(builder, *args), align=8)

    return _LANES(pointer, types.intp), build


@instruction(lambda pointer, index, lanes: np.copyto(_stretch(pointer, index), lanes))
def store(_: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(pointer, types.intp, lanes), build


@instruction(lambda pointer, block: _stretch(pointer, block, WIDTH**2).reshape(WIDTH, -1).T.copy())
def load_columns(_: Any, pointer: Any, block: Any) -> Any:
    """The columns of the 8 x 8 block at `pointer[64 * block :]`, as a tuple."""
    result = types.UniTuple(_LANES, WIDTH)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = builder.bitcast(args[0], ir.VectorType(ir.DoubleType(), 2).as_pointer())
        pairs = builder.gep(pairs, [builder.mul(args[1], args[1].type(WIDTH * WIDTH // 2))])

        join = partial(_pick, builder)

        def stack(rows: range, column: int) -> Any:
            """Two neighbouring columns of four rows."""
            places = (builder.gep(pairs, [_INDEX((WIDTH * row + column) // 2)]) for row in rows)
            a, b, c, d = (builder.load(place, align=8) for place in places)
            return join(join(a, b, range(4)), join(c, d, range(4)), range(WIDTH))

        columns = []
        for column in range(0, WIDTH, 2):
            even, odd = stack(range(0, WIDTH, 2), column), stack(range(1, WIDTH, 2), column)
            for side in range(2):
                columns.append(
                    join(even, odd, [side + i + half for i in (0, 2, 4, 6) for half in (0, WIDTH)])
                )
        return context.make_tuple(builder, result, columns)

    return result(pointer, types.intp), build
