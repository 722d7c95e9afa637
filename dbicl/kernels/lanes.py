"""A vector of 32-bit words that kernels keep in registers, one lane for each row.

LLVM maps it to whatever vector unit the machine has. Without the JIT it is a plain uint32 array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

from dbicl.model.arrays import Array

LANES = 32


def spread(word: Any) -> Array:
    """The same word in every lane."""
    return np.full(LANES, word, np.uint32)


def load(table: Array, line: Any) -> Array:
    """``table`` is uint32, C order, and ``LANES`` wide."""
    return np.array(table[line])


def store(table: Array, line: Any, lanes: Array) -> None:
    table[line] = lanes


def bit_at(places: Array) -> Array:
    """One bit in each lane, and none where the place is past the word."""
    return np.where(places < 32, np.uint32(1) << (places % 32), np.uint32(0))


def count_bits(lanes: Array) -> Array:
    return np.bitwise_count(lanes).astype(np.uint32)


def if_less(left: Array, right: Array, then: Array, otherwise: Array) -> Array:
    return np.where(left < right, then, otherwise)


def any_less(left: Array, right: Array) -> bool:
    return bool((left < right).any())


def add_products(totals: Array, left: Array, right: Array) -> Array:
    """Each word of ``left`` and ``right`` is two int16. Adds their two products to the lane's total."""
    products = left.view(np.int16).astype(np.int32) * right.view(np.int16)
    return np.asarray(totals + (products[::2] + products[1::2]).view(np.uint32))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="lanes")


_LANES = _LanesType()
_VECTOR = ir.VectorType(ir.IntType(32), LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _constant(word: int) -> Any:
    return ir.Constant(_VECTOR, [word] * LANES)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, args[0])
    line = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(table.data, _VECTOR.as_pointer()), [line])


def _spread(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    word = context.cast(builder, args[0], signature.args[0], types.uint32)
    first = builder.insert_element(_constant(0), word, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(0))


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=4)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _address(context, builder, signature, args), align=4)
    return context.get_dummy_value()


def _bit_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    inside = builder.icmp_unsigned("<", args[0], _constant(32))
    return builder.select(inside, builder.shl(_constant(1), args[0]), _constant(0))


def _count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(builder.module.declare_intrinsic(f"llvm.ctpop.v{LANES}i32", fnty=kind), args)


def _if_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", args[0], args[1]), args[2], args[3])


def _any_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    less = builder.bitcast(builder.icmp_unsigned("<", *args), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", less, less.type(0))


def _add_products(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    # LLVM knows this spelling as one instruction, where the processor has it.
    halves, words = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), words) for each in args[1:]))
    even, odd = (
        builder.shuffle_vector(products, products, ir.Constant(_VECTOR, list(range(first, 2 * LANES, 2))))
        for first in (0, 1)
    )
    return builder.add(args[0], builder.add(even, odd))


def _define(function: Callable[..., Any], typer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    native = intrinsic(lambda typing_context, left, right: (_LANES(_LANES, _LANES), emit))
    overload(function)(
        lambda left, right: (lambda left, right: native(left, right)) if left == right == _LANES else None
    )


_define(spread, lambda word: _LANES, _spread)
_define(load, lambda table, line: _LANES, _load)
_define(store, lambda table, line, lanes: types.none, _store)
_define(bit_at, lambda places: _LANES, _bit_at)
_define(count_bits, lambda lanes: _LANES, _count_bits)
_define(if_less, lambda left, right, then, otherwise: _LANES, _if_less)
_define(any_less, lambda left, right: types.boolean, _any_less)
_define(add_products, lambda totals, left, right: _LANES, _add_products)
_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.rshift, "lshr")
