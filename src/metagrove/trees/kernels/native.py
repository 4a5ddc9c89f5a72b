"""Two things that numba lacks: bare pointers, and eight sums that add in one instruction.

A numba array is seven machine words, and is checked for negative indices at each access. The
search passes some forty buffers between small functions, so it borrows them as pointers. They
are indexed like flat arrays, and the Python caller keeps them alive.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _SumsType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Sums")


_SUMS = _SumsType()


@register_model(_SumsType)
class _SumsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)


@_intrinsic
def borrow(_: Any, record: Any) -> Any:
    """The same named tuple, with each contiguous array replaced by a pointer to its data."""
    kinds = [types.CPointer(k.dtype) if isinstance(k, types.Array) else k for k in record]
    borrowed = types.NamedTuple(kinds, record.instance_class)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [builder.extract_value(args[0], index) for index in range(len(kinds))]
        for index, kind in enumerate(record):
            if isinstance(kind, types.Array):
                values[index] = context.make_array(kind)(context, builder, values[index]).data
        return context.make_tuple(builder, borrowed, values)

    return borrowed(record), build


@_intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """`array[count:]` for a pointer."""
    return pointer(pointer, types.intp), lambda c, builder, s, args: builder.gep(args[0], args[1:])


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, _VECTOR.as_pointer()), [index])


@_intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """The sums at `pointer[8 * index : 8 * index + 8]`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(builder, *args), align=8)

    return _SUMS(pointer, types.intp), build


@_intrinsic
def store(_: Any, pointer: Any, index: Any, sums: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(pointer, types.intp, sums), build


@_intrinsic
def zeros(_: Any) -> Any:
    return _SUMS(), lambda *_: ir.Constant(_VECTOR, [0.0] * WIDTH)


@_intrinsic
def plus(_: Any, first: Any, second: Any) -> Any:
    return _SUMS(first, second), lambda context, builder, s, args: builder.fadd(*args)
