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
    return _Comparison(first, second).jaccard(over)


def match_score(first: Blocks, second: Blocks, *, over: Over = "rows") -> float:
    """The mean, over ``first``, of the best Jaccard index in ``second`` (Prelić et al. 2006)."""
    return _mean_best(jaccard(first, second, over=over))


def recovery(found: Blocks, truth: Blocks, *, over: Over = "cells") -> float:
    """How well each true bicluster was found."""
    return match_score(truth, found, over=over)


def relevance(found: Blocks, truth: Blocks, *, over: Over = "cells") -> float:
    """How well each found bicluster matches a true one."""
    return match_score(found, truth, over=over)


def ce(found: Blocks, truth: Blocks) -> float:
    """1 − clustering error: the cells shared by the best one-to-one pairing, over the cells of the union."""
    return _Comparison(found, truth).ce()


def rnia(found: Blocks, truth: Blocks) -> float:
    """1 − relative non-intersecting area. Unlike :func:`ce`, it forgives a bicluster found in pieces."""
    return _Comparison(found, truth).rnia()


def consensus(found: Blocks, truth: Blocks) -> float:
    """The Jaccard indices of the best one-to-one pairing, summed, over the size of the larger set."""
    return _Comparison(found, truth).consensus()


def summary(found: Blocks, truth: Blocks) -> dict[str, float]:
    """Every score, by name."""
    comparison = _Comparison(found, truth)
    cells, rows = comparison.jaccard("cells"), comparison.jaccard("rows")
    return {
        "ce": comparison.ce(),
        "rnia": comparison.rnia(),
        "consensus": comparison.consensus(),
        "recovery": _mean_best(cells.T),
        "relevance": _mean_best(cells),
        "row_recovery": _mean_best(rows.T),
        "row_relevance": _mean_best(rows),
    }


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

    def jaccard(self, over: str) -> Array:
        check_choice("over", over, ("rows", "cols", "cells"))
        sizes, shared = self.overlaps[over]
        return np.asarray(shared / np.maximum(sizes[: self.split, None] + sizes[self.split :] - shared, 1))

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

    def ce(self) -> float:
        return _best_pairing(self.overlaps["cells"][1]) / self.union if self.union else 1.0

    def rnia(self) -> float:
        return 1 - self.unshared / self.union if self.union else 1.0

    def consensus(self) -> float:
        index = self.jaccard("cells")
        return _best_pairing(index) / int(max(index.shape)) if max(index.shape) else 1.0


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


def _mean_best(index: Array) -> float:
    return float(index.max(axis=1).mean()) if index.size else float(index.shape == (0, 0))


def _best_pairing(gains: Array) -> float:
    from scipy.optimize import linear_sum_assignment

    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())
