"""Homogeneity, which is 1 − MSR, and Cheng and Church's greedy extension and filtering by it.

The mean squared residue is taken over each row's ranks, scaled to variance 1, so noise scores near 0.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.changes import Changes, Profile, viable
from dbicl.methods.members import on_members, over_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

MOST_ROUNDS = 8
DELETION_FACTOR = 1.2
"""Rows and columns go together if their residue is this many times the bicluster's."""


def _centred(codes: Array, present: Array, own: Array | slice) -> tuple[Array, Array]:
    """Scaled ranks less each row's mean over ``own``, 0 where missing, and which are present."""
    has = codes < present[:, None]
    scores = np.where(has, (codes + np.float32(0.5)) / np.maximum(present[:, None], 1), 0)
    means = scores[:, own].sum(axis=1, keepdims=True) / np.maximum(has[:, own].sum(axis=1, keepdims=True), 1)
    return np.where(has, (scores - means) * math.sqrt(12), 0), has


def profile(codes: Array, signs: Array, cols: Array) -> Profile:
    centred, has = _centred(codes, (codes < codes.shape[1]).sum(axis=1), cols)
    counts = has.sum(axis=0)
    means = signs @ centred / np.maximum(counts, 1)
    squares = (centred**2).sum(axis=0) - counts * means**2
    residues = np.where(2 * counts >= len(codes), squares / np.maximum(counts, 1), np.inf)
    return Profile(means, residues, float(squares[cols].sum() / max(1, counts[cols].sum())))


def row_residues(ranks: Ranks, cols: Array, means: Array, both_ways: bool) -> tuple[Array, Array]:
    """Every row's mean squared residue against the profile ``means`` of ``cols``, and its better sign."""
    centred, has = _centred(ranks.codes[:, cols], ranks.present, slice(None))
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
    fits: Sequence[tuple[Candidate, Profile, float]], ranks: Partitions[Ranks], changes: Changes
) -> list[Candidate]:
    """Columns, then rows, pass if their residue is within the limit that comes with the bicluster."""
    changed, tests = [], []
    for each, fit, limit in fits:
        cols = changes.columns(each.cols, np.flatnonzero(fit.residues <= limit), fit)
        same = np.array_equal(np.sort(cols), np.sort(each.cols))
        changed.append(each if same else replace(each, cols=cols, levels=None))
        tests.append((cols, fit.means[cols], changes.both_ways, limit))
    passing = over_rows(ranks, _rows_within, tests)
    return viable(changes.rows(each, *rows) for each, rows in zip(changed, passing, strict=True))


def extend_greedily(
    candidates: list[Candidate], ranks: Partitions[Ranks], changes: Changes, homogeneity: float
) -> list[Candidate]:
    """Add every column and row whose own homogeneity is enough, so the bicluster's cannot sink below it."""
    for _ in range(2):
        fits = zip(candidates, on_members(ranks, profile, candidates), strict=True)
        candidates = _step([(*fit, 1 - homogeneity) for fit in fits], ranks, changes._replace(drop=False))
    return candidates


def filter_greedily(
    candidates: list[Candidate], ranks: Partitions[Ranks], changes: Changes, homogeneity: float
) -> list[Candidate]:
    """Delete the worst columns and rows until each bicluster is homogeneous. Those that never are go."""
    done = []
    for _ in range(MOST_ROUNDS + 1):
        fits = list(zip(candidates, on_members(ranks, profile, candidates), strict=True))
        done += [each for each, fit in fits if fit.residue <= 1 - homogeneity]
        loose = [(each, fit, DELETION_FACTOR * fit.residue) for each, fit in fits if each not in done]
        candidates = _step(loose, ranks, changes._replace(add=False))
    return done
