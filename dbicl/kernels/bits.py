"""Bit counts that numba lacks. Each takes a uint64 and gives an int64."""

from typing import Any

from numba import types

from dbicl.kernels.jit import define


def popcount(word: Any) -> int:
    return int(word).bit_count()


def trailing_zeros(word: Any) -> int:
    """64 for a word of zeros."""
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


def _cttz(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], context.get_constant(types.boolean, False))


define(popcount, lambda word: types.int64, lambda context, builder, signature, args: builder.ctpop(args[0]))
define(trailing_zeros, lambda word: types.int64, _cttz)
