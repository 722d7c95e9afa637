"""Which patterns could be significant, judged before their rows are known."""

import math

import numpy as np

from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.select.significance import log_choose


def promise(support: int, length: int, shape: tuple[int, int]) -> float:
    """−log of the number of such patterns that noise would hold. A significant one has more than 0."""
    n_rows, n_cols = shape
    orders = math.lgamma(length + 1)
    return (support - 1) * orders - log_choose(n_rows, min(support, n_rows)) - log_choose(n_cols, length)


def shortest_promising(support: int, least: int, most: int, shape: tuple[int, int]) -> int | None:
    return next((length for length in range(least, most + 1) if promise(support, length, shape) > 0), None)


def promises(patterns: Patterns, shape: tuple[int, int]) -> Array:
    sizes, which = np.unique(patterns.supports.astype(np.int64) << 20 | patterns.lengths, return_inverse=True)
    return np.array([promise(size >> 20, size & (2**20 - 1), shape) for size in sizes.tolist()])[which]


def beyond_chance(chance: float, n_rows: int, n_patterns: int) -> int:
    """A support that about one of so many patterns reaches, if each row holds each with this chance."""
    mean, surprise = chance * n_rows, math.log(n_patterns)
    return math.ceil(mean + math.sqrt(2 * mean * (1 - chance) * surprise) + surprise / 6)
