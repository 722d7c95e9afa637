"""Each row's nearest rows once the background is taken out. Both programmes and orders start from these."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from dbicl.kernels.neighbours import NEARNESS_SHIFT, NEARNESS_UNIT, nearest_rows
from dbicl.model.arrays import Array
from dbicl.prepare.profiles import Profiles, Space
from dbicl.seeds.coverage import N_NEIGHBOURS, Coverage, least_deviate

_TASK_PRODUCTS = 2**33
"""Keeps tasks short, so that a run can be interrupted and work can spread."""


class Neighbours(NamedTuple):
    """Rows × neighbours, the nearest first. An empty place has a cosine of 0."""

    rows: Array
    cosines: Array

    @classmethod
    def of(cls, keys: Array) -> Self:
        """From the kernels' lists."""
        sizes = ((keys >> NEARNESS_SHIFT) / NEARNESS_UNIT).astype(np.float32)
        return cls(keys % (1 << NEARNESS_SHIFT) >> 1, np.where(keys & 1, -sizes, sizes))


def nearest_of(lists: list[Array]) -> Array:
    """Merges lists of the kernels. Their order is total, so any sharing of the work gives the same."""
    return np.sort(np.hstack(lists), axis=1)[:, : -lists[0].shape[1] - 1 : -1]


def find_neighbours(space: Space, coverage: Coverage, seed: int) -> Neighbours:
    """Within the groups of ``coverage``."""
    profiles, width = space.profiles, space.width
    sizes, teams = np.diff(profiles.borders), np.array_split(np.arange(len(profiles)), coverage.n_teams)
    calls = []
    for team in teams:
        least = least_deviate(sizes[team].sum() / coverage.n_groups) / math.sqrt(width)
        # In few dimensions, cosines have shorter tails than a normal curve.
        least = math.sqrt(-math.expm1(-(least**2)))
        meetings = list(combinations_with_replacement(team.tolist(), 2))
        fewest_shares = len(profiles.batches(int(sizes.min()) // 256)) if len(profiles) == 1 else 1
        calls.append(
            [
                (profiles.held[first], profiles.held[second], coverage.n_groups, share, n_shares, least, seed)
                for first, second in meetings
                for products in [int(sizes[first]) * int(sizes[second]) * width // coverage.n_groups]
                for n_shares in [max(1, fewest_shares, products // _TASK_PRODUCTS)]
                for share in range(n_shares)
            ]
        )
    found = profiles.engine.reduce(_meet, calls, _merge)
    return Neighbours.of(np.concatenate([each[first_row] for each in found for first_row in sorted(each)]))


def _deal(profiles: Profiles, n_groups: int, seed: int) -> list[Array]:
    """Each row draws its group alone, so that the order of the file plays no part."""
    groups = np.random.default_rng([seed, profiles.first_row]).integers(n_groups, size=len(profiles.cells))
    rows = np.flatnonzero(profiles.scales)
    rows = rows[np.argsort(groups[rows].astype(np.min_scalar_type(n_groups)), kind="stable")]
    return np.split(rows, np.searchsorted(groups[rows], np.arange(1, n_groups)))


def _meet(
    profiles: Profiles, other: Profiles, n_groups: int, share: int, n_shares: int, least: float, seed: int
) -> dict[int, Array]:
    """The neighbours that two partitions, or one, hold for each other, by the partitions' first rows."""
    found = {
        each.first_row: np.zeros((len(each.cells), N_NEIGHBOURS), np.int64) for each in (profiles, other)
    }
    lists = found[profiles.first_row], found[other.first_row]
    for rows, others in zip(_deal(profiles, n_groups, seed), _deal(other, n_groups, seed), strict=True):
        nearest_rows(profiles, rows, other, others[share::n_shares].copy(), least, *lists)
    return found


def _merge(parts: list[dict[int, Array]]) -> dict[int, Array]:
    merged: dict[int, Array] = {}
    for part in parts:
        for first_row, lists in part.items():
            merged[first_row] = nearest_of([merged[first_row], lists]) if first_row in merged else lists
    return merged
