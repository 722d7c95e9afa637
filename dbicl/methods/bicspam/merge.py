"""Merging biclusters that overlap, which brings back the rows and columns that noise split off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.merging import follow_leaders
from dbicl.methods.bicspam.column_test import reorder, without_mirrors
from dbicl.methods.bicspam.homogeneity import homogeneities
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, offsets
from dbicl.model.ranks import Ranks

LEAST_VOTES = 0.25
"""A row or column joins a merger if this share of its biclusters hold it. Each has chance rows of its own."""
MOST_PASSES = 3
OVERLAP_TO_TRY = 0.5
"""Merging by homogeneity tries the biclusters that overlap this much."""


def overlapping(candidates: Sequence[Candidate], overlap: float) -> list[list[Candidate]]:
    """Groups in which each shares ``overlap`` of the smaller's cells with the first. Give the best first."""
    if not candidates:
        return []
    rows, cols = Ragged.of([each.rows for each in candidates]), Ragged.of([each.cols for each in candidates])
    owners = np.repeat(np.arange(len(candidates)), cols.lengths)
    holders = offsets(np.bincount(cols.values)), owners[np.argsort(cols.values, kind="stable")]
    leaders = np.full(len(candidates), -1)
    scratch = np.zeros(rows.values.max() + 1, np.int32), np.zeros(len(candidates), np.int32)
    follow_leaders((rows[0], rows[1]), (cols[0], cols[1]), holders, float(overlap), *scratch, leaders)
    groups: dict[int, list[Candidate]] = {}
    for candidate, leader in zip(candidates, leaders.tolist(), strict=True):
        groups.setdefault(leader, []).append(candidate)
    return list(groups.values())


def _elected(lists: list[Array]) -> tuple[Array, Array]:
    """What the first list holds, or enough of them do, and where each is first listed."""
    items, first, votes = np.unique(np.concatenate(lists), return_index=True, return_counts=True)
    kept = (first < len(lists[0])) | (votes >= LEAST_VOTES * len(lists))
    return items[kept], first[kept]


def unite(group: Sequence[Candidate], mirror: int) -> Candidate:
    """New columns come last, until :func:`reorder` places them."""
    leader = group[0]
    if len(group) == 1:
        return leader
    group = [_facing(each, leader) for each in group]
    rows, first = _elected([each.rows for each in group])
    signs = np.concatenate([each.signs for each in group])[first]
    added = np.setdiff1d(_elected([each.cols for each in group])[0], leader.cols)
    if mirror:
        added = without_mirrors(
            added[~np.isin(added % mirror, leader.cols % mirror)], np.zeros(2 * mirror), mirror
        )
    cols, levels = np.append(leader.cols, added), None if len(added) else leader.levels
    return replace(leader, rows=rows, signs=signs, cols=cols, levels=levels)


def _facing(candidate: Candidate, leader: Candidate) -> Candidate:
    """With symmetries, the same bicluster may come with its order and all its signs reversed."""
    if candidate.signs.min() > 0 and leader.signs.min() > 0:
        return candidate
    _, mine, theirs = np.intersect1d(candidate.rows, leader.rows, assume_unique=True, return_indices=True)
    agrees = 2 * (candidate.signs[mine] == leader.signs[theirs]).sum() >= len(mine)
    return candidate if agrees else replace(candidate, signs=-candidate.signs)


def merge(
    candidates: Sequence[Candidate],
    ranks: Partitions[Ranks],
    overlap: float,
    homogeneity: float | None = None,
    mirror: int = 0,
) -> list[Candidate]:
    """Unite overlapping biclusters, best first. With ``homogeneity``, only where the union has that much."""
    merged = list(candidates)
    for _ in range(MOST_PASSES):
        groups = overlapping(merged, overlap)
        if len(groups) == len(merged):
            break
        unions = {index: unite(group, mirror) for index, group in enumerate(groups) if len(group) > 1}
        if homogeneity is not None:
            fits = zip(unions.items(), homogeneities(list(unions.values()), ranks), strict=True)
            unions = {index: union for (index, union), fit in fits if fit >= homogeneity}
        widened = [index for index, union in unions.items() if len(union.cols) > len(groups[index][0].cols)]
        unions.update(zip(widened, reorder([unions[index] for index in widened], ranks), strict=True))
        merged = [
            each
            for index, group in enumerate(groups)
            for each in ([unions[index]] if index in unions else group)
        ]
    return merged
