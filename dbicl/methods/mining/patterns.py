"""Lists of patterns, as one array of tokens that is padded with -1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array


def padded(lengths: Array, tokens: Array) -> Array:
    table = np.full((len(lengths), lengths.max(initial=1)), -1, np.int32)
    table[np.arange(table.shape[1]) < lengths[:, None]] = tokens
    return table


def stacked(tables: Sequence[Array]) -> Array:
    table = np.full((sum(map(len, tables)), max((each.shape[1] for each in tables), default=1)), -1, np.int32)
    start = 0
    for each in tables:
        table[start : start + len(each), : each.shape[1]] = each
        start += len(each)
    return table


def steps_of(tokens: Array, n_cols: int) -> Array:
    """The step of each token, from 0."""
    return np.cumsum(tokens < n_cols, axis=1, dtype=np.int32) - 1


class Patterns(NamedTuple):
    tokens: Array
    supports: Array

    @property
    def lengths(self) -> Array:
        return np.asarray((self.tokens >= 0).sum(axis=1))

    def take(self, chosen: Array) -> "Patterns":
        return Patterns(self.tokens[chosen], self.supports[chosen])


def joined(parts: Sequence[Patterns]) -> Patterns:
    supports = np.concatenate([np.empty(0, np.int64), *(part.supports for part in parts)])
    return Patterns(stacked([part.tokens for part in parts]), supports)


def distinct(patterns: Patterns) -> Patterns:
    """Each pattern once, in the order of their tokens."""
    tokens, supports = patterns.take(np.lexsort(patterns.tokens.T[::-1]))
    first = np.ones(len(tokens), bool)
    first[1:] = (tokens[1:] != tokens[:-1]).any(axis=1)
    return Patterns(tokens[first], supports[first])
