"""The statistical test of a column: does it keep one place in the order of a bicluster's rows?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.fit import compare_with_anchors
from dbicl.methods.bicspam.rounds import evenly_spaced, sum_over_members
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

MOST_ANCHORS = 48
MOST_TESTED_ROWS = 2048
MOST_ERROR = 0.6
"""A column's pairs out of order, as a share of those of an unrelated column in its place."""
LENIENT_ERROR = 0.72
ERROR_ABOVE_OTHERS = 0.35
"""How far that share may exceed twice the median of the bicluster's own columns."""
ORDINARY_GAIN = 0.2
"""By this share a column must fit better than the typical outsider would in its place."""
FALSE_ADDITIONS = 0.01


class ColumnFit(NamedTuple):
    """One entry for each column of the matrix."""

    place: Array
    """Sorting by it gives the order."""
    error: Array
    proven: Array
    """Whether chance cannot explain so small an error."""
    ordinary: Array
    """Whether most other columns would fit in its place as well, as they do below a raised block."""


def _count_wins(ranks: Ranks, candidate: Candidate, codes: Array, own: Array) -> tuple[Array, ...]:
    """``codes`` has the candidate's rows, and its columns at the places ``own``."""
    anchors, n_cols = np.array(evenly_spaced(own, MOST_ANCHORS), np.int64), codes.shape[1]
    wins, heights = np.zeros((2, len(anchors), n_cols), np.int32), np.zeros((2, n_cols), np.int64)
    present, signs = ranks.present[candidate.rows], np.array(candidate.signs, np.int8)
    compare_with_anchors(np.ascontiguousarray(codes), present, signs, anchors, wins, heights)
    return wins, heights


def _compare_all(ranks: Ranks, candidate: Candidate) -> tuple[Array, ...]:
    return _count_wins(ranks, candidate, ranks.codes[candidate.rows], candidate.cols)


def _compare_own(ranks: Ranks, candidate: Candidate) -> tuple[Array, ...]:
    codes = ranks.codes[np.ix_(candidate.rows, candidate.cols)]
    return _count_wins(ranks, candidate, codes, np.arange(len(candidate.cols)))


def _thinned(candidate: Candidate) -> Candidate:
    kept = evenly_spaced(np.arange(len(candidate.rows)), MOST_TESTED_ROWS)
    return Candidate(candidate.rows[kept], candidate.signs[kept], candidate.cols)


def fit_columns(ranks: Partitions[Ranks], candidates: Sequence[Candidate]) -> list[ColumnFit]:
    thinned = list(map(_thinned, candidates))
    sums = sum_over_members(ranks, _compare_all, thinned)
    return [_fit(each, *counts) for each, counts in zip(thinned, sums, strict=True)]


def reorder(candidates: Sequence[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
    """Put each bicluster's columns in the order that its rows agree on best."""
    sums = sum_over_members(ranks, _compare_own, list(map(_thinned, candidates)))
    places = [_places(len(each.cols), *counts)[0] for each, counts in zip(candidates, sums, strict=True)]
    return [in_order(each, each.cols, place) for each, place in zip(candidates, places, strict=True)]


def _places(length: int, wins: Array, heights: Array) -> tuple[Array, Array, Array]:
    """Each column's place, its share of rows above each anchor, and its mean rank."""
    above = np.where(wins[1] > 0, wins[0] / np.maximum(wins[1], 1), 0.5)
    height = heights[0] / np.maximum(heights[1], 1)
    return above.sum(axis=0) + height / length if len(above) == length else height, above, height


def _errors_by_slot(above: Array, counted: Array) -> Array:
    """Slots × columns: the anchors on the wrong side of a column that is put in that slot."""
    too_low = np.cumsum((1 - 2 * above) * counted, axis=0)
    return np.asarray(np.vstack([np.zeros(counted.shape[1]), too_low]) + (above * counted).sum(axis=0))


def _fit(candidate: Candidate, wins: Array, heights: Array) -> ColumnFit:
    anchors, n_cols = evenly_spaced(candidate.cols, MOST_ANCHORS), wins.shape[2]
    (place, above, height), n_rows = _places(len(candidate.cols), wins, heights), heights[1] / 1024
    order = np.argsort(place[anchors], kind="stable")
    anchors, above = anchors[order], above[order]
    counted = np.ones(above.shape)
    counted[np.arange(len(anchors)), anchors] = 0
    errors = _errors_by_slot(above, counted)
    at_best = errors.argmin(axis=0), np.arange(n_cols)
    unrelated = 1 - np.arange(1, len(anchors) + 1)[:, None] / (len(anchors) + 1)
    expected = _errors_by_slot(unrelated, counted)[at_best]
    error = errors[at_best] / np.maximum(expected, 1e-9)
    error[2 * n_rows < len(candidate.rows)] = np.inf
    # −log chance of so small an error in one row: normal near the mean, and evenly spread near zero.
    capped = np.minimum(error, 1)
    surprise = np.maximum((1 - capped) ** 2, -np.log(1.4 * capped + 1 / (len(anchors) + 1)))
    proven = n_rows * surprise > math.log(errors.size / FALSE_ADDITIONS)
    outside = np.setdiff1d(np.flatnonzero(np.isfinite(error)), candidate.cols)
    ordinary = np.zeros(n_cols, bool)
    if len(outside) >= max(8, n_cols / 4):
        typical = _errors_by_slot(np.median(above[:, outside], axis=1, keepdims=True), counted)[at_best]
        alike = np.abs(height - np.median(height[outside])) < 0.05 + 1 / np.sqrt(np.maximum(n_rows, 1))
        ordinary = alike & (typical - errors[at_best] < ORDINARY_GAIN * expected)
    return ColumnFit(place, error, proven, ordinary)


def in_order(candidate: Candidate, cols: Array, places: Array) -> Candidate:
    return replace(candidate, cols=cols[np.argsort(places, kind="stable")], levels=None)


def passing_columns(candidate: Candidate, fit: ColumnFit, lenient: bool) -> Array:
    """A flag for each column. ``lenient`` is for a mined pattern, whose own columns fit by construction."""
    relative = ERROR_ABOVE_OTHERS + 2 * float(np.median(fit.error[candidate.cols]))
    limit = LENIENT_ERROR if lenient else min(MOST_ERROR, relative)
    trusted = fit.proven.copy()
    trusted[candidate.cols] = True
    return np.asarray(trusted & (fit.error <= limit) & ~fit.ordinary)


def without_mirrors(cols: Array, errors: Array, mirror: int) -> Array:
    """Of a column and its negated copy, only the one with the lower error. ``errors`` covers all columns."""
    if not mirror:
        return cols
    ranked = cols[np.argsort(errors[cols], kind="stable")]
    return ranked[np.unique(ranked % mirror, return_index=True)[1]]
