"""Lists of arrays of unequal length, held flat so that kernels and stores can take them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from dbicl.model.arrays import Array


def offsets(lengths: Sequence[int] | Array) -> Array:
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def flatten(pieces: Sequence[Array], dtype: DTypeLike) -> Array:
    return np.concatenate(pieces).astype(dtype, copy=False) if len(pieces) else np.empty(0, dtype)


def selection(indptr: Array, chosen: Array) -> tuple[Array, Array]:
    """The ``indptr`` of the chosen pieces, and where their values lie in the flat array."""
    lengths = indptr[chosen + 1] - indptr[chosen]
    taken = offsets(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(indptr[chosen] - taken[:-1], lengths)


class Ragged(NamedTuple):
    """Piece ``i`` is ``values[indptr[i]:indptr[i + 1]]``."""

    indptr: Array
    values: Array

    @classmethod
    def of(cls, pieces: Sequence[Array], dtype: DTypeLike = np.int64) -> Self:
        return cls(offsets([len(piece) for piece in pieces]), flatten(pieces, dtype))

    @property
    def n_pieces(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.indptr)

    @property
    def owners(self) -> Array:
        """The piece of each value."""
        return np.repeat(np.arange(self.n_pieces), self.lengths)

    def pieces(self) -> list[Array]:
        bounds = self.indptr.tolist()
        return [self.values[start:stop] for start, stop in pairwise(bounds)]

    def take(self, chosen: Array) -> "Ragged":
        indptr, places = selection(self.indptr, chosen)
        return Ragged(indptr, self.values[places])


def join_pieces(parts: list[list[tuple[Array, ...]]]) -> list[tuple[Array, ...]]:
    """Each part has a tuple of arrays for each item. Join them across the parts, item by item."""
    return [tuple(map(np.concatenate, zip(*pieces, strict=True))) for pieces in zip(*parts, strict=True)]
