"""Kendall's distance of a row from an order, and the chance of each distance in a random row.

It is the row's count of discordant pairs, in the direction that has fewer, and coarsened for long orders
so that it fits seven bits. In a random row that count has the Mahonian distribution.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dbicl.kernels.agreement import BLANK
from dbicl.model.arrays import Array

LONGEST = 127
"""Longer orders are compared on this many of their columns."""
N_DISTANCES = BLANK
_STRENGTHS = 1024


class DistanceTables(NamedTuple):
    """Each is indexed by the length of an order first. A strength is a coarse measure of unlikeliness."""

    distance_of_count: Array
    strength_of_count: Array
    distance_of_strength: Array
    borders: Array
    """From this many arrangements up, a row with ties is like a plain row of that length or longer."""


class DistanceScale(NamedTuple):
    tables: DistanceTables
    chance: Array
    """Lengths × distances: the chance of that distance or less, in one direction."""
    disorder: Array
    """Lengths × distances: the least share of discordant pairs at that distance."""


@cache
def distance_scale() -> DistanceScale:
    lengths = np.arange(LONGEST + 1)
    pairs = lengths * (lengths - 1) // 2
    widest = pairs[-1] // 2 + 2
    tails, shares = np.ones((LONGEST + 1, widest)), np.eye(1, widest)[0]
    for length in lengths[2:]:
        # A further column adds 0 to length − 1 inversions, each as likely.
        sums = shares.cumsum()
        shares = np.maximum(sums - np.append(np.zeros(length), sums[:-length]), 0) / length
        tails[length] = shares.cumsum()
    tails = np.minimum(tails, 0.5)
    steps = np.maximum(1, (pairs // 2 + 1) / N_DISTANCES)[:, None]
    distance_of_count = np.minimum(np.arange(widest) / steps + 1e-9, N_DISTANCES - 1).astype(np.uint8)
    starts = np.ceil(np.arange(N_DISTANCES + 1) * steps - 1e-6).astype(np.int64)
    chance = np.take_along_axis(tails, np.minimum(starts[:, 1:] - 1, widest - 1), axis=1)
    strength_of_count = _strength(tails)
    distance_of_strength = np.stack(
        [np.searchsorted(-line.astype(np.int64), -np.arange(_STRENGTHS)) for line in _strength(chance)]
    )
    log_factorials = np.log(np.maximum(lengths, 1)).cumsum()
    borders = np.exp(log_factorials - np.log(np.maximum(lengths, 1)) / 2)
    tables = DistanceTables(
        distance_of_count,
        strength_of_count,
        np.minimum(distance_of_strength, N_DISTANCES - 1).astype(np.uint8),
        borders,
    )
    return DistanceScale(tables, chance, starts[:, :-1] / np.maximum(pairs, 1)[:, None])


def _strength(chance: Array) -> Array:
    return np.asarray(45 * np.sqrt(-np.log(2 * chance)), np.uint16)
