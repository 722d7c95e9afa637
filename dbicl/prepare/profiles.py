"""Rows as directions among the samples: their sums, and which of them lie along a given direction."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.neighbours import rows_along
from dbicl.kernels.profiles import LARGEST_FACTOR, quantise_rows, sum_rows
from dbicl.model.arrays import Array
from dbicl.model.ragged import flatten
from dbicl.prepare.scales import SD_PER_MAD

SECONDS_A_PAIR, SECONDS_A_PRODUCT = 3e-10, 5e-12
"""Of one core, for a cosine and for each of its columns."""
_DIRECTIONS_AT_ONCE, _DIRECTIONS_A_COUNT = 2**12, 2**8
_DEVIATES = np.geomspace(4, 1 / 64, 256)
_BEYOND = np.array([2 * NormalDist().cdf(-deviate) for deviate in _DEVIATES])


class Profiles(NamedTuple):
    """Some rows. Row ``i`` is ``cells[i] * scales[i]``, which has length 1, or 0 if the row is flat."""

    cells: Array
    scales: Array
    first_row: int

    @classmethod
    def of(cls, values: Array, first_row: int = 0, limit: int = LARGEST_FACTOR) -> Self:
        profiles = cls(np.empty(values.shape, np.int8), np.empty(len(values), np.float32), first_row)
        quantise_rows(np.ascontiguousarray(values, np.float32), limit, profiles.cells, profiles.scales)
        return profiles

    def take(self, rows: Array | slice) -> "Profiles":
        return Profiles(np.ascontiguousarray(self.cells[rows]), np.ascontiguousarray(self.scales[rows]), 0)

    def units(self) -> Array:
        return np.asarray(self.cells * self.scales[:, None])


class Matches(NamedTuple):
    """Rows that belong to numbered directions or groups: by owner, and then by row."""

    owners: Array
    rows: Array
    cosines: Array

    @classmethod
    def of(cls, rows: Sequence[Array], cosines: Sequence[Array]) -> Self:
        owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
        return cls(owners, flatten(rows, np.int64), flatten(cosines, np.float32))

    def take(self, chosen: Array) -> "Matches":
        return Matches(*(field[chosen] for field in self))


class Space(NamedTuple):
    profiles: Partitions[Profiles]
    drawn: Profiles
    """Some rows, steady and variable. They show how near a direction unrelated rows come."""
    usual_noise: float
    """The SD of a typical row's cosines with the others."""

    @classmethod
    def of(cls, profiles: Partitions[Profiles], drawn: Profiles) -> Self:
        units = drawn.units()
        sizes = np.abs(units[:: 1 + len(units) // 64] @ units.T)
        return cls(profiles, drawn, SD_PER_MAD * float(np.median(np.median(sizes, axis=1))))

    @property
    def n_rows(self) -> int:
        return int(self.profiles.borders[-1])

    @property
    def width(self) -> int:
        return int(self.drawn.cells.shape[1])

    def noise(self, directions: Array) -> Array:
        """The SD of the rows' cosines with each direction, from the share of them beyond a usual median.

        A direction's few close rows do not move it.
        """
        usual, step = self.usual_noise / SD_PER_MAD, _DIRECTIONS_A_COUNT
        calls = [(self.drawn, directions[at : at + step], usual) for at in range(0, len(directions), step)]
        counts = self.profiles.engine.spread(
            _count, calls, directions.size * len(self.drawn.cells) * SECONDS_A_PRODUCT
        )
        shares = flatten(counts, float) / len(self.drawn.cells)
        return np.asarray(usual / np.interp(shares, _BEYOND, _DEVIATES))

    def along(self, directions: Array, floors: Array) -> Matches:
        """The rows whose cosine with a direction exceeds its floor in size."""
        whole, floors = Profiles.of(directions), floors.astype(np.float32)
        seconds = len(floors) * self.n_rows * (SECONDS_A_PAIR + SECONDS_A_PRODUCT * self.width)
        profiles = self.profiles.for_work(seconds)
        batches = profiles.batches(len(floors), _DIRECTIONS_AT_ONCE, seconds)
        found = profiles.reduce_batches(_along, _join, [(whole.take(each), floors[each]) for each in batches])
        owners = [each.owners + batch[0] for each, batch in zip(found, batches, strict=True)]
        return Matches(*map(np.concatenate, zip(*found, strict=True)))._replace(owners=np.concatenate(owners))


def chance_cosine(n_expected: float, n_tried: float, noise: Array | float) -> Array:
    """The size that so many of the cosines tried reach, if their SD is ``noise``. It stays below 1."""
    deviate = NormalDist().inv_cdf(min(n_expected / max(n_tried, 1), 0.5) / 2)
    return np.asarray(np.sqrt(-np.expm1(-np.square(deviate * noise))))


def weighted_sums(profiles: Partitions[Profiles], members: Matches, n_sums: int) -> Array:
    """For each owner, the sum of its rows, each at the length of its cosine."""
    calls = [(part, members.take(own)) for part, own in profiles.compact.sharing(members.rows)]
    n_bytes = 4 * n_sums * profiles.n_bytes / profiles.borders[-1]
    owners, found = profiles.engine.reduce(
        _sum, [calls or [(profiles.held[0], members)]], _add_sums, n_bytes
    )[0]
    if len(owners) == n_sums:
        return found
    sums = np.zeros((n_sums, found.shape[1]), np.float32)
    sums[owners] = found
    return sums


def _sum(profiles: Profiles, members: Matches) -> tuple[Array, Array]:
    """The owners that have a row here, which are few in a wide or a tall matrix, and their sums."""
    owners, places = np.unique(members.owners, return_inverse=True)
    sums, rows = (
        np.zeros((len(owners), profiles.cells.shape[1]), np.float32),
        members.rows - profiles.first_row,
    )
    sum_rows(profiles.cells, places, rows, members.cosines * profiles.scales[rows], sums)
    return owners, sums


def _add_sums(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    owners = np.unique(np.concatenate([own for own, _ in parts]))
    total = np.zeros((len(owners), parts[0][1].shape[1]), np.float32)
    for own, sums in parts:
        total[slice(None) if len(own) == len(owners) else owners.searchsorted(own)] += sums
    return owners, total


def _count(profiles: Profiles, directions: Array, beyond: float) -> Array:
    cells, scales, _ = Profiles.of(directions)
    return rows_along(profiles, cells, scales, np.full_like(scales, 2), beyond)[2]


def _along(profiles: Profiles, directions: Profiles, floors: Array) -> Matches:
    pairs, cosines, _ = rows_along(profiles, directions.cells, directions.scales, floors, 1.0)
    return _join([Matches(pairs[:, 1], pairs[:, 0].astype(np.int64), cosines)])


def _join(parts: list[Matches]) -> Matches:
    joined = Matches(*map(np.concatenate, zip(*parts, strict=True)))
    return joined.take(np.argsort(joined.owners.astype(np.uint16), kind="stable"))
