"""A vector of 32-bit words that kernels keep in registers, one lane for each row.

LLVM maps it to whatever vector unit the machine has. Without the JIT it is a plain uint32 array.
"""

import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model

from dbicl.kernels.jit import define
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


def lanes_less(left: Array, right: Array) -> np.uint64:
    """A bit for each lane in which ``left`` is less."""
    return np.uint64(((left < right) << np.arange(LANES)).sum())


def add_products(totals: Array, left: Array, right: Array, next_left: Array, next_right: Array) -> Array:
    """Adds eight products of bytes to each lane. Left bytes are 0 to 127, and right ones -63 to 63.

    Four such products fit in 16 bits, which doubles the speed of processors that cannot sum bytes' products.
    """
    pairs = (left, right), (next_left, next_right)
    products = np.array([one.view(np.uint8).astype(np.int32) * other.view(np.int8) for one, other in pairs])
    return np.asarray(totals + products.reshape(2, LANES, 4).sum(axis=(0, 2), dtype=np.int32).view(np.uint32))


def float_sizes(totals: Array, scales: Array, scale: Any) -> Array:
    """The sizes of int32 ``totals`` times both scales. Lanes of floats hold the bits of float32."""
    sizes = np.abs(totals.view(np.int32).astype(np.float32) * scales.view(np.float32) * scale)
    return np.asarray(sizes.view(np.uint32))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="lanes")


_LANES = _LanesType()
_VECTOR, _HALVES = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.IntType(16), 2 * LANES)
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


def _lanes_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.zext(builder.bitcast(builder.icmp_unsigned("<", *args), ir.IntType(LANES)), ir.IntType(64))


def _any_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.icmp_unsigned("!=", _lanes_less(context, builder, signature, args), ir.IntType(64)(0))


def _has(feature: str) -> bool:
    return not (config.CPU_NAME or config.CPU_FEATURES) and bool(llvm.get_host_cpu_features().get(feature))


def _pick(builder: Any, left: Any, right: Any, places: range) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places))
    return builder.shuffle_vector(left, right, mask)


def _by_register(builder: Any, name: str, result: Any, *vectors: Any) -> Any:
    """Apply an x86 instruction, which LLVM infers from no portable spelling, to longer vectors."""
    count, n_registers = vectors[0].type.count, 32 * LANES // (result.count * result.element.width)
    kind = ir.FunctionType(
        result, [ir.VectorType(vectors[0].type.element, count // n_registers)] * len(vectors)
    )
    instruction = builder.module.declare_intrinsic(f"llvm.x86.{name}", fnty=kind)
    spans = [range(first, first + count // n_registers) for first in range(0, count, count // n_registers)]
    parts = [
        builder.call(instruction, [_pick(builder, each, each, span) for each in vectors]) for span in spans
    ]
    while len(parts) > 1:
        parts = [
            _pick(builder, *pair, range(2 * pair[0].type.count))
            for pair in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def _pair_sums(builder: Any, left: Any, right: Any) -> Any:
    """In 16 bits, the sum of each two neighbouring bytes' products."""
    if _has("avx2"):
        single = (builder.bitcast(each, ir.VectorType(ir.IntType(8), 4 * LANES)) for each in (left, right))
        return _by_register(builder, "avx2.pmadd.ub.sw", ir.VectorType(ir.IntType(16), 16), *single)
    left, right, eight = (
        builder.bitcast(left, _HALVES),
        builder.bitcast(right, _HALVES),
        _HALVES([8] * 2 * LANES),
    )
    lower = builder.shl(left, eight), builder.shl(right, eight)
    products = (
        builder.mul(builder.ashr(a, eight), builder.ashr(b, eight)) for a, b in ((left, right), lower)
    )
    return builder.add(*products)


def _add_products(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    total, pairs = args[0], (args[1:3], args[3:5])
    if _has("avx512vnni"):
        for pair in pairs:
            total = _by_register(
                builder, "avx512.vpdpbusd.512", ir.VectorType(ir.IntType(32), 16), total, *pair
            )
        return total
    halves = builder.add(*(_pair_sums(builder, *pair) for pair in pairs))
    words = builder.sext(halves, ir.VectorType(ir.IntType(32), 2 * LANES))
    return builder.add(
        total, builder.add(*(_pick(builder, words, words, range(at, 2 * LANES, 2)) for at in (0, 1)))
    )


def _float_sizes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    floats = ir.VectorType(ir.FloatType(), LANES)
    scale = builder.insert_element(ir.Constant(floats, None), args[2], ir.IntType(32)(0))
    product = builder.fmul(builder.sitofp(args[0], floats), builder.bitcast(args[1], floats))
    product = builder.fmul(product, builder.shuffle_vector(scale, scale, _constant(0)))
    return builder.and_(builder.bitcast(product, _VECTOR), _constant(2**31 - 1))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    native = intrinsic(lambda typing_context, left, right: (_LANES(_LANES, _LANES), emit))
    overload(function)(
        lambda left, right: (lambda left, right: native(left, right)) if left == right == _LANES else None
    )


define(spread, lambda word: _LANES, _spread)
define(load, lambda table, line: _LANES, _load)
define(store, lambda table, line, lanes: types.none, _store)
define(bit_at, lambda places: _LANES, _bit_at)
define(count_bits, lambda lanes: _LANES, _count_bits)
define(if_less, lambda left, right, then, otherwise: _LANES, _if_less)
define(any_less, lambda left, right: types.boolean, _any_less)
define(lanes_less, lambda left, right: types.uint64, _lanes_less)
define(float_sizes, lambda totals, scales, scale: _LANES, _float_sizes)
define(add_products, lambda totals, left, right, next_left, next_right: _LANES, _add_products)
_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.rshift, "lshr")
