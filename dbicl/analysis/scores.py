"""Agreement between two sets of biclusters. Every score runs from 0 to 1, and 1 is perfect.

A set is a :class:`~dbicl.Biclusters`, or any iterable of biclusters or of ``(rows, cols)`` positions.
Two empty sets agree perfectly. No score builds a mask of the matrix.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice
from dbicl.model.ragged import Ragged
from dbicl.result.bicluster import Bicluster

__all__ = ["ce", "consensus", "jaccard", "match_score", "recovery", "relevance", "rnia", "summary"]

Blocks: TypeAlias = Iterable[Bicluster | tuple[ArrayLike, ArrayLike]]
Over: TypeAlias = Literal["rows", "cols", "cells"]

_BATCH_CELLS = 1 << 22


def jaccard(first: Blocks, second: Blocks, *, over: Over = "cells") -> Array:
    """The Jaccard index of each bicluster of ``first`` (down) with each of ``second`` (across)."""
    check_choice("over", over, ("rows", "cols", "cells"))
    both = _Comparison(first, second)
    sizes, shared = both.overlaps[over]
    return np.asarray(shared / np.maximum(sizes[: both.split, None] + sizes[both.split :] - shared, 1))


def match_score(first: Blocks, second: Blocks, *, over: Over = "rows") -> float:
    """The mean, over ``first``, of the best Jaccard index in ``second`` (Prelić et al. 2006)."""
    index = jaccard(first, second, over=over)
    return float(index.max(axis=1).mean()) if index.size else float(index.shape == (0, 0))


def recovery(found: Blocks, truth: Blocks, *, over: Over = "cells") -> float:
    """How well each true bicluster was found."""
    return match_score(truth, found, over=over)


def relevance(found: Blocks, truth: Blocks, *, over: Over = "cells") -> float:
    """How well each found bicluster matches a true one."""
    return match_score(found, truth, over=over)


def ce(found: Blocks, truth: Blocks) -> float:
    """1 − clustering error: the cells shared by the best one-to-one pairing, over the cells of the union."""
    both = _Comparison(found, truth)
    return _best_pairing(both.overlaps["cells"][1]) / both.union if both.union else 1.0


def rnia(found: Blocks, truth: Blocks) -> float:
    """1 − relative non-intersecting area. Unlike :func:`ce`, it forgives a bicluster found in pieces."""
    both = _Comparison(found, truth)
    return 1 - both.unshared / both.union if both.union else 1.0


def consensus(found: Blocks, truth: Blocks) -> float:
    """The Jaccard indices of the best one-to-one pairing, summed, over the size of the larger set."""
    index = jaccard(found, truth)
    return _best_pairing(index) / int(max(index.shape)) if max(index.shape) else 1.0


def summary(found: Blocks, truth: Blocks) -> dict[str, float]:
    """Every score, by name."""
    found, truth = list(found), list(truth)
    by_cell = {score.__name__: score(found, truth) for score in (ce, rnia, consensus, recovery, relevance)}
    by_row = {f"row_{score.__name__}": score(found, truth, over="rows") for score in (recovery, relevance)}
    return by_cell | by_row


class _Comparison:
    """Both sets, stacked as sparse membership matrices of biclusters × rows and biclusters × columns."""

    def __init__(self, first: Blocks, second: Blocks) -> None:
        blocks = list(first)
        self.split = len(blocks)
        blocks += second
        pairs = [(each.rows, each.cols) if isinstance(each, Bicluster) else each for each in blocks]
        self.rows = _membership([rows for rows, _ in pairs])
        self.cols = _membership([cols for _, cols in pairs])

    @cached_property
    def overlaps(self) -> dict[str, tuple[Array, Array]]:
        """For rows, columns and cells: each bicluster's size, and how much each pair shares."""
        rows, cols = (
            (np.diff(members.indptr), (members[: self.split] @ members[self.split :].T).toarray())
            for members in (self.rows, self.cols)
        )
        cells = rows[0].astype(np.int64) * cols[0], rows[1] * cols[1]
        return {"rows": rows, "cols": cols, "cells": cells}

    @cached_property
    def unshared(self) -> int:
        """The sum over cells of |biclusters of the first set that hold it − those of the second|."""
        (rows, row_counts), (cols, col_counts) = _classes(self.rows), _classes(self.cols)
        side = np.where(np.arange(self.rows.shape[0]) < self.split, 1, -1)
        signed = cols.T.multiply(side[:, None]).tocsr()
        step = max(1, _BATCH_CELLS // max(1, len(col_counts)))
        return sum(
            int(row_counts[start : start + step] @ (abs(rows[start : start + step] @ signed) @ col_counts))
            for start in range(0, len(row_counts), step)
        )

    @property
    def union(self) -> int:
        """A cell counts as often as the set that holds it more often does (Patrikainen and Meilă 2006)."""
        return (int(self.overlaps["cells"][0].sum()) + self.unshared) // 2


def _membership(pieces: list[ArrayLike]) -> sparse.csr_array:
    arrays = [np.asarray(piece) for piece in pieces]
    for each in arrays:
        if each.ndim != 1 or (each.size and (each.dtype.kind not in "iu" or each.min() < 0)):
            raise InputError("Scores take lists of positions from 0, not labels or masks.")
    indptr, positions = Ragged.of([np.unique(each) for each in arrays])
    shape = len(arrays), int(positions.max(initial=0)) + 1
    return sparse.csr_array((np.ones(len(positions), np.int64), positions, indptr), shape)


def _classes(members: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    """Collapse the positions that lie in the same biclusters: classes × biclusters, and the class sizes."""
    # Sums of random 64-bit keys tell the classes apart without sorting whole membership vectors.
    keys = np.random.default_rng(0).integers(1 << 64, size=members.shape[0], dtype=np.uint64)
    by_position = members.T.tocsr()
    _, first, counts = np.unique(by_position.astype(np.uint64) @ keys, return_index=True, return_counts=True)
    return by_position[first], counts


def _best_pairing(gains: Array) -> float:
    from scipy.optimize import linear_sum_assignment

    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())
