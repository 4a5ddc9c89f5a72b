"""Bare pointers to arrays, and to named tuples of arrays.

A numba array is seven machine words, and is checked for negative indices at each access. The
search passes some fifty buffers between small functions, so it borrows them instead. They are
indexed like flat arrays, and the Python caller keeps them alive.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from metagrove.jit import instruction


class _BorrowedType(types.Type):
    """The address of a named tuple."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(name=f"Borrowed({record.instance_class.__name__})")


register_model(_BorrowedType)(models.OpaqueModel)


class _Pointer:
    """In plain Python: unlike an array, it refuses a negative index."""

    def __init__(self, array: Any, start: int = 0) -> None:
        self.array, self.start = array, start

    def __getitem__(self, index: int) -> Any:
        value = self.array[self.place(index)]
        return value if self.array.dtype.kind == "f" else int(value)  # kernels widen integers

    def __setitem__(self, index: int, value: Any) -> None:
        self.array[self.place(index)] = value

    def place(self, index: int, count: int = 1) -> int:
        if index < 0 or self.start + index + count > len(self.array):
            raise IndexError(f"{index} is outside a buffer of {len(self.array) - self.start}")
        return self.start + index


def _plain_borrow(record: Any) -> Any:
    return record._make(
        _Pointer(v.reshape(-1)) if hasattr(v, "shape") and v.shape else v for v in record
    )


@instruction(_plain_borrow)
def borrow(_: Any, record: Any) -> Any:
    """A read-only handle on a named tuple, whose contiguous arrays it gives as pointers."""
    kinds = [types.CPointer(k.dtype) if isinstance(k, types.Array) else k for k in record]
    borrowed = types.NamedTuple(kinds, record.instance_class)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [builder.extract_value(args[0], index) for index in range(len(kinds))]
        for index, kind in enumerate(record):
            if isinstance(kind, types.Array):
                values[index] = context.make_array(kind)(context, builder, values[index]).data
        place = cgutils.alloca_once_value(builder, context.make_tuple(builder, borrowed, values))
        # An empty instruction hands the address on, so that no read moves above the writing.
        barrier = ir.FunctionType(cgutils.voidptr_t, [cgutils.voidptr_t])
        address = builder.bitcast(place, cgutils.voidptr_t)
        return builder.asm(barrier, "", "=r,0,~{memory}", [address], side_effect=True)

    return _BorrowedType(borrowed)(record), build


@infer_getattr
class _BorrowedFields(AttributeTemplate):
    key = _BorrowedType

    def generic_resolve(self, handle: _BorrowedType, name: str) -> Any:  # type: ignore[override]
        return handle.record[handle.record.fields.index(name)]


@lower_getattr_generic(_BorrowedType)
def _read_field(context: Any, builder: Any, handle: Any, address: Any, name: str) -> Any:
    record = builder.bitcast(address, context.get_value_type(handle.record).as_pointer())
    value = builder.load(cgutils.gep_inbounds(builder, record, 0, handle.record.fields.index(name)))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # lifts it out of loops
    return value


@instruction(lambda pointer, count: _Pointer(pointer.array, pointer.start + count))
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """`array[count:]` for a pointer."""
    return pointer(pointer, types.intp), lambda c, builder, s, args: builder.gep(args[0], args[1:])
