"""NumPy's array makers, for kernels. Numba compiles its own anew for every type, a third of a first run.

Arrays start on a cache line, since a vector that straddles two loads at half the speed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from dbicl.kernels.jit import define
from dbicl.model.arrays import Array

_CACHE_LINE = 64


def empty(shape: Any, dtype: Any = np.float64) -> Array:
    return np.empty(shape, dtype)


def zeros(shape: Any, dtype: Any = np.float64) -> Array:
    return np.zeros(shape, dtype)


def full(shape: Any, value: Any, dtype: Any) -> Array:
    return np.full(shape, value, dtype)


def fill(array: Array, value: Any) -> None:
    """``array`` is in C order."""
    array.fill(value)


def view(array: Array, dtype: Any) -> Array:
    """``array`` is in C order, and its lines hold a whole number of the new items."""
    return np.asarray(array.view(dtype))


def _new_type(shape: Any, dtype: Any = None) -> Any:
    n_dims = len(shape) if isinstance(shape, types.BaseTuple) else 1
    return types.Array(types.float64 if dtype is None else dtype.dtype, n_dims, "C")


def _array(context: Any, builder: Any, kind: Any, shape: Sequence[Any], of: Any = None) -> Any:
    """In new memory, or else in that ``of`` another array."""
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in reversed(shape):
        strides.insert(0, builder.mul(strides[0], size))
    owner = of.meminfo if of else context.nrt.meminfo_alloc_aligned(builder, strides[0], _CACHE_LINE)
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(of.data if of else context.nrt.meminfo_data(builder, owner), array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


def _empty(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    sizes = [(args[0], signature.args[0])]
    if isinstance(signature.args[0], types.BaseTuple):
        sizes = list(zip(cgutils.unpack_tuple(builder, args[0]), signature.args[0], strict=True))
    shape = [context.cast(builder, size, kind, types.intp) for size, kind in sizes]
    return _array(context, builder, signature.return_type, shape)


def _zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    made = _empty(context, builder, signature, args)
    array = context.make_array(signature.return_type)(context, builder, made)
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
    return made


def _full(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    made = _empty(context, builder, signature, args)
    _fill(context, builder, types.none(signature.return_type, signature.args[1]), [made, args[1]])
    return made


def _fill(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, given = signature.args
    array, value = context.make_array(kind)(context, builder, args[0]), args[1]
    value = context.cast(builder, value, given, kind.dtype)
    with cgutils.for_range(builder, array.nitems) as loop:
        context.pack_value(builder, kind.dtype, value, builder.gep(array.data, [loop.index]))
    return context.get_dummy_value()


def _view(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    *shape, width = cgutils.unpack_tuple(builder, array.shape)
    itemsize = width.type(signature.return_type.dtype.bitwidth // 8)
    shape.append(builder.udiv(builder.mul(width, array.itemsize), itemsize))
    context.nrt.incref(builder, signature.args[0], args[0])
    return _array(context, builder, signature.return_type, shape, array)


define(empty, _new_type, _empty)
define(zeros, _new_type, _zeros)
define(full, lambda shape, value, dtype: _new_type(shape, dtype), _full)
define(fill, lambda array, value: types.none if array.layout == "C" else None, _fill)
define(view, lambda array, dtype: array.copy(dtype=dtype.dtype) if array.layout == "C" else None, _view)
