"""Merging biclusters that overlap, which brings back the rows and columns that noise split off."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.homogeneity import profile
from dbicl.methods.members import on_members
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.model.ranks import Ranks

LEAST_VOTES = 0.25
"""A row or column joins a merger if this share of its biclusters hold it. Each has chance rows of its own."""
MOST_PASSES = 3
OVERLAP_TO_TRY = 0.5
"""Merging by homogeneity tries the biclusters that overlap this much."""


def overlapping(candidates: Sequence[Candidate], overlap: float) -> Iterator[list[Candidate]]:
    """Groups in which each shares ``overlap`` of the smaller's cells with the first. Give the best first."""
    rows, cols = Ragged.of([each.rows for each in candidates]), Ragged.of([each.cols for each in candidates])
    heights, areas, free = rows.lengths, rows.lengths * cols.lengths, np.ones(len(candidates), bool)
    for place, leader in enumerate(candidates):
        if free[place]:
            needed, n_cols = overlap * np.minimum(areas, areas[place]) - 1e-9, _n_shared(cols, leader.cols)
            # Rows are compared only where enough columns are shared.
            near = np.flatnonzero(free & (n_cols * np.minimum(heights, heights[place]) >= needed))
            near = near[_n_shared(rows.take(near), leader.rows) * n_cols[near] >= needed[near]]
            free[near] = False
            yield [candidates[at] for at in near]


def _n_shared(lists: Ragged, items: Array) -> Array:
    marked = np.bincount(items, minlength=lists.values.max() + 1)
    return np.asarray(np.add.reduceat(marked[lists.values], lists.indptr[:-1]))


def _voted_in(lists: list[Array]) -> tuple[Array, Array]:
    """What the first list holds, or enough of them do, and where each is first listed."""
    items, first, votes = np.unique(np.concatenate(lists), return_index=True, return_counts=True)
    kept = (first < len(lists[0])) | (votes >= LEAST_VOTES * len(lists))
    return items[kept], first[kept]


def _unite(group: Sequence[Candidate]) -> Candidate:
    """Its columns are not in their order yet."""
    rows, first = _voted_in([each.rows for each in group])
    signs = np.concatenate([_signs_facing(each, group[0]) for each in group])[first]
    return replace(group[0], rows=rows, signs=signs, cols=_voted_in([each.cols for each in group])[0])


def _signs_facing(candidate: Candidate, leader: Candidate) -> Array:
    """With symmetries, the same bicluster may come with its order and all its signs reversed."""
    if candidate.signs.min() > 0 and leader.signs.min() > 0:
        return candidate.signs
    _, mine, theirs = np.intersect1d(candidate.rows, leader.rows, assume_unique=True, return_indices=True)
    agrees = 2 * (candidate.signs[mine] == leader.signs[theirs]).sum() >= len(mine)
    return candidate.signs if agrees else -candidate.signs


def merge(
    merged: list[Candidate],
    ranks: Partitions[Ranks],
    overlap: float,
    homogeneity: float = -np.inf,
    mirror: int = 0,
) -> list[Candidate]:
    """Unite overlapping biclusters, best first, where the union has that much ``homogeneity``."""
    for _ in range(MOST_PASSES):
        groups = list(overlapping(merged, overlap))
        if not (several := [group for group in groups if len(group) > 1]):
            break
        unions = list(map(_unite, several))
        for group, union, fit in zip(several, unions, on_members(ranks, profile, unions), strict=True):
            if 1 - fit.residue >= homogeneity:
                cols, own = fit.in_order(union.cols, mirror), group[0].cols
                same = len(cols) == len(own)
                group[:] = [replace(union, cols=own) if same else replace(union, cols=cols, levels=None)]
        merged = [each for group in groups for each in group]
    return merged
