"""The statistical test of a column: does it keep one place in the order of a bicluster's rows?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.closing.rounds import evenly_spaced, sum_over_members
from dbicl.engine.partitions import Partitions
from dbicl.kernels.fit import compare_with_anchors
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

MOST_ANCHORS = 48
MOST_TESTED_ROWS = 2048
MOST_ERROR = 0.5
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


def _compare(ranks: Ranks, candidate: Candidate) -> tuple[Array, ...]:
    anchors, n_cols = np.array(evenly_spaced(candidate.cols, MOST_ANCHORS), np.int64), ranks.codes.shape[1]
    wins, heights = np.zeros((2, len(anchors), n_cols), np.int32), np.zeros((2, n_cols), np.int64)
    rows, signs = np.array(candidate.rows, np.int64), np.array(candidate.signs, np.int8)
    compare_with_anchors(ranks.codes, ranks.present, rows, signs, anchors, wins, heights)
    return wins, heights


def fit_columns(ranks: Partitions[Ranks], candidates: Sequence[Candidate]) -> list[ColumnFit]:
    thinned = []
    for each in candidates:
        kept = evenly_spaced(np.arange(len(each.rows)), MOST_TESTED_ROWS)
        thinned.append(Candidate(each.rows[kept], each.signs[kept], each.cols))
    sums = sum_over_members(ranks, _compare, thinned)
    return [_fit(each, *counts) for each, counts in zip(thinned, sums, strict=True)]


def _errors_by_slot(above: Array, counted: Array) -> Array:
    """Slots × columns: the anchors on the wrong side of a column that is put in that slot."""
    too_low = np.cumsum((1 - 2 * above) * counted, axis=0)
    return np.asarray(np.vstack([np.zeros(counted.shape[1]), too_low]) + (above * counted).sum(axis=0))


def _fit(candidate: Candidate, wins: Array, heights: Array) -> ColumnFit:
    anchors, n_cols = evenly_spaced(candidate.cols, MOST_ANCHORS), wins.shape[2]
    above = np.where(wins[1] > 0, wins[0] / np.maximum(wins[1], 1), 0.5)
    height, n_rows = heights[0] / np.maximum(heights[1], 1), heights[1] / 1024
    place = above.sum(axis=0) + height / len(anchors) if len(anchors) == len(candidate.cols) else height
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


def in_order(candidate: Candidate, cols: Array, fit: ColumnFit) -> Candidate:
    return replace(candidate, cols=cols[np.argsort(fit.place[cols], kind="stable")], levels=None)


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
