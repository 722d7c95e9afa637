"""Bit counts that numba lacks. Each takes a uint64 and gives an int64."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload


def popcount(word: Any) -> int:
    return int(word).bit_count()


def trailing_zeros(word: Any) -> int:
    """64 for a word of zeros."""
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


def _ctpop(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _cttz(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), emit


def _compile_as(function: Any, instruction: Any) -> None:
    native = intrinsic(instruction)
    overload(function)(lambda word: lambda word: native(word))


_compile_as(popcount, _ctpop)
_compile_as(trailing_zeros, _cttz)
