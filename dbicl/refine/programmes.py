"""Turns a few rows into a programme: take their mean direction, then the rows along it, and so on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.borders import BEST_ROWS, draw_borders
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, offsets
from dbicl.prepare.background import Background
from dbicl.prepare.profiles import Matches, Profiles, Space, chance_cosine, weighted_sums
from dbicl.prepare.scales import unit_rows
from dbicl.seeds.axes import following

ROUNDS = 4
FEWEST_ROWS = 3
FALSE_ROWS = 0.5
"""Unrelated rows would give a programme about this many members."""
LEAST_NOISE = 0.045
"""However many the samples, what whitening leaves of the axes moves a cosine by about this much."""
REVERSED, CLEARER = 0.75, 1.3
"""A row that runs against the others counts as this share as near, or in full if the group is then larger
and has that many times the margin."""
PROGRAMME_SHARES = 0.55, 0.72, 0.6
AXIS_SHARES = 0.45, 0.6, 0.5
"""A group ends at its widest gap between the first two shares of its best rows' cosine. A lower gap counts by
the third, so that a group with nothing between it and the noise is taken whole."""
MOST_ON_AXIS = 400
"""An axis that fades into the other rows with no gap is cut here."""
_LISTED_BY_CHANCE = 32


class Group(NamedTuple):
    rows: Array
    """Rising."""
    cosines: Array
    """Each row's with the mean of the others."""
    margin: float = 0.0
    """By how much the members' mean cosine exceeds the next rows', in SDs of unrelated rows' cosines."""
    anchor: int = -1
    """A row that is a member wherever the border falls, as long as it follows the others at all."""


def grow(seeds: Sequence[Group], background: Background) -> list[Group]:
    """Each seed once it stands still, or after a few rounds. Seeds that meet give one, and some none."""
    settled: dict[tuple[bytes, int], Group] = {}
    moving = list(seeds)
    for round_ in range(ROUNDS):
        moved: dict[tuple[bytes, int], Group] = {}
        for old, new in zip(moving, _regroup(moving, background) if moving else [], strict=True):
            key = new.rows.tobytes(), new.anchor
            if len(new.rows) >= FEWEST_ROWS and key not in settled:
                (settled if round_ == ROUNDS - 1 or old.rows.tobytes() == key[0] else moved)[key] = new
        moving = [group for key, group in moved.items() if key not in settled]
    return list(settled.values())


def follow_axes(directions: Array, space: Space) -> list[Group]:
    """The rows along each direction."""
    if not len(directions):
        return []
    noise = np.full(len(directions), max(space.width - 1, 1) ** -0.5)
    least = np.full(len(directions), following(space))
    best = np.sort(np.abs(directions @ space.drawn.units().T))[:, -BEST_ROWS:][:, 0]
    near = space.along(directions, floors := np.maximum(least, 0.8 * AXIS_SHARES[0] * best))
    limits, anchors = np.stack([least, floors, noise]), np.full(len(noise), -1)
    return _cut(near, limits, AXIS_SHARES, MOST_ON_AXIS, anchors)


def sums_of(groups: Sequence[Group], profiles: Partitions[Profiles]) -> Array:
    """Groups × columns: each group's rows, weighted by their cosines."""
    return weighted_sums(profiles, _members(groups), len(groups))


def _members(groups: Sequence[Group]) -> Matches:
    return Matches.of([each.rows for each in groups], [each.cosines for each in groups])


def _regroup(groups: Sequence[Group], background: Background) -> list[Group]:
    space, members = background.white, _members(groups)
    # Steady rows are mostly noise. They guide a group less, as they do the axes.
    members = members._replace(cosines=members.cosines * background.relative_sds[members.rows] ** 0.5)
    sums = weighted_sums(space.profiles, members, len(groups))
    noise = space.noise(directions := unit_rows(sums))
    floors = chance_cosine(_LISTED_BY_CHANCE, space.n_rows, noise)
    near = _left_out(space.along(directions, floors), members, np.linalg.norm(sums, axis=1), space.n_rows)
    limits = np.stack([chance_cosine(FALSE_ROWS, space.n_rows, noise), floors, noise.clip(LEAST_NOISE)])
    return _cut(near, limits, PROGRAMME_SHARES, space.n_rows, np.array([each.anchor for each in groups]))


def _left_out(near: Matches, members: Matches, lengths: Array, n_rows: int) -> Matches:
    """With each member's own part taken out of its group's sum, or a small group would always fit itself."""
    keys, known = (each.owners * n_rows + each.rows for each in (near, members))
    places = keys.searchsorted(known)
    listed = np.append(keys, -1)[places] == known
    places, weights, lengths = places[listed], members.cosines[listed], lengths[members.owners[listed]]
    products, cosines = near.cosines[places] * lengths, near.cosines.copy()
    rest = lengths**2 - 2 * weights * products + weights**2
    alone = rest < 1e-3 * lengths**2
    cosines[places] = np.where(alone, 1, (products - weights) / np.sqrt(np.where(alone, 1, rest)))
    return near._replace(cosines=cosines.clip(-1, 1))


def _cut(
    near: Matches, limits: Array, shares: tuple[float, float, float], most: int, anchors: Array
) -> list[Group]:
    indptr, bases = offsets(np.bincount(near.owners, minlength=len(anchors))), 2.0 * near.owners

    def members(share: float) -> tuple[Array, Array, Array]:
        # One sort of values, which is much faster than one of places, puts each group's nearest rows first.
        ranked = np.sort(keys := bases - np.maximum(near.cosines, -share * near.cosines))
        sizes, margins = draw_borders(indptr, bases - ranked, limits.astype(float), shares, most)
        return sizes, margins, keys <= np.append(-np.inf, ranked)[indptr[:-1] + sizes][near.owners]

    (sizes, margins, inside), (even_sizes, even_margins, even) = members(REVERSED), members(1)
    clearer = (even_margins > CLEARER * margins) & (even_sizes > sizes)
    margins = np.where(clearer, even_margins, margins)
    inside = np.where(clearer[near.owners], even, inside) | (near.rows == anchors[near.owners])
    rows, cosines = (Ragged(offsets(inside)[indptr], each[inside]).pieces() for each in near[1:])
    return list(map(Group, rows, cosines, margins.tolist(), anchors.tolist()))
