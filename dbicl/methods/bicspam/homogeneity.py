"""Homogeneity, which is 1 − MSR, and Cheng and Church's greedy extension and filtering by it.

The mean squared residue is taken over each row's ranks, scaled to variance 1, so noise scores near 0.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.rounds import join_over_rows, sum_over_members
from dbicl.methods.bicspam.statistical import Changes, is_viable
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

MOST_ROUNDS = 8
DELETION_FACTOR = 1.2
"""Rows and columns go together if their residue is this many times the bicluster's."""


class Profile(NamedTuple):
    """For each column of the matrix, over a bicluster's rows, less each row's mean in the bicluster."""

    means: Array
    residues: Array


def _centred(ranks: Ranks, rows: Array, cols: Array, own: Array | slice) -> tuple[Array, Array]:
    """Scaled ranks less each row's mean over ``own``, 0 where missing, and which are present."""
    codes = ranks.codes[np.ix_(rows, cols)]
    has = codes != ranks.missing
    scores = np.where(has, (codes + np.float32(0.5)) / np.maximum(ranks.present[rows, None], 1), 0)
    means = scores[:, own].sum(axis=1, keepdims=True) / np.maximum(has[:, own].sum(axis=1, keepdims=True), 1)
    return np.where(has, (scores - means) * math.sqrt(12), 0), has


def _sums(centred: Array, has: Array, signs: Array) -> tuple[Array, ...]:
    return has.sum(axis=0), (centred * signs[:, None]).sum(axis=0), (centred**2).sum(axis=0)


def _sums_of_all(ranks: Ranks, candidate: Candidate) -> tuple[Array, ...]:
    return _sums(
        *_centred(ranks, candidate.rows, np.arange(ranks.codes.shape[1]), candidate.cols), candidate.signs
    )


def _sums_of_own(ranks: Ranks, candidate: Candidate) -> tuple[Array, ...]:
    return _sums(*_centred(ranks, candidate.rows, candidate.cols, slice(None)), candidate.signs)


def profiles(candidates: Sequence[Candidate], ranks: Partitions[Ranks]) -> list[Profile]:
    found = []
    sums = sum_over_members(ranks, _sums_of_all, candidates)
    for each, (counts, totals, squares) in zip(candidates, sums, strict=True):
        means = totals / np.maximum(counts, 1)
        residues = squares / np.maximum(counts, 1) - means**2
        found.append(Profile(means, np.where(2 * counts >= len(each.rows), residues, np.inf)))
    return found


def homogeneities(candidates: Sequence[Candidate], ranks: Partitions[Ranks]) -> list[float]:
    return [
        1 - float((squares - totals**2 / np.maximum(counts, 1)).sum() / max(1, counts.sum()))
        for counts, totals, squares in sum_over_members(ranks, _sums_of_own, candidates)
    ]


def row_residues(ranks: Ranks, cols: Array, means: Array, both_ways: bool) -> tuple[Array, Array]:
    """Every row's mean squared residue against the profile ``means`` of ``cols``, and its better sign."""
    centred, has = _centred(ranks, np.arange(ranks.n_rows), cols, slice(None))
    n_present = has.sum(axis=1)
    expected = np.where(has, means - ((has * means).sum(axis=1) / np.maximum(n_present, 1))[:, None], 0)
    signs = np.where(both_ways & ((centred * expected).sum(axis=1) < 0), -1, 1).astype(np.int8)
    residues = ((centred * signs[:, None] - expected) ** 2).sum(axis=1) / np.maximum(n_present, 1)
    return np.where(n_present > max(1, len(cols) // 2), residues, np.inf), signs


def _rows_within(ranks: Ranks, cols: Array, means: Array, both_ways: bool, most: float) -> tuple[Array, ...]:
    residues, signs = row_residues(ranks, cols, means, both_ways)
    rows = np.flatnonzero(residues <= most)
    return rows + ranks.first_row, signs[rows]


def _step(
    candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes, limits: Sequence[float]
) -> list[Candidate]:
    """Columns, then rows, pass if their residue is within the bicluster's limit."""
    narrowed, tests = [], []
    for each, profile, limit in zip(candidates, profiles(candidates, ranks), limits, strict=True):
        cols = changes.columns(each.cols, profile.residues <= limit, profile.residues)
        cols = cols[np.argsort(profile.means[cols], kind="stable")]
        same = np.array_equal(np.sort(cols), np.sort(each.cols))
        narrowed.append(each if same else replace(each, cols=cols, levels=None))
        tests.append((cols, profile.means[cols], changes.both_ways, limit))
    passing = join_over_rows(ranks, _rows_within, tests)
    return [changes.rows(each, *rows) for each, rows in zip(narrowed, passing, strict=True)]


def extend_greedily(
    candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes, homogeneity: float
) -> list[Candidate]:
    """Add every column and row whose own homogeneity is enough, so the bicluster's cannot sink below it."""
    adding, extended = replace(changes, add=True, drop=False), list(candidates)
    for _ in range(2):
        extended = _step(extended, ranks, adding, [1 - homogeneity] * len(extended))
    return extended


def filter_greedily(
    candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes, homogeneity: float
) -> list[Candidate]:
    """Delete the worst columns and rows until each bicluster is homogeneous. Those that never are go."""
    dropping, done, moving = replace(changes, add=False, drop=True), [], list(candidates)
    for round_ in range(MOST_ROUNDS + 1):
        residues = {each: 1 - fit for each, fit in zip(moving, homogeneities(moving, ranks), strict=True)}
        done += [each for each in moving if residues[each] <= 1 - homogeneity]
        moving = [each for each in moving if residues[each] > 1 - homogeneity and round_ < MOST_ROUNDS]
        limits = [DELETION_FACTOR * residues[each] for each in moving]
        moving = list(filter(is_viable, _step(moving, ranks, dropping, limits)))
    return done
