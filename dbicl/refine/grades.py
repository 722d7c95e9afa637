"""The scale on which a row is graded against an order, and the chance of each grade in a random row.

A grade is the row's count of discordant pairs, in the direction that has fewer, and coarsened for long orders
so that it fits seven bits. In a random row that count has the Mahonian distribution.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dbicl.kernels.agreement import BLANK
from dbicl.model.arrays import Array

LONGEST = 127
"""Longer orders are graded on this many of their columns."""
N_GRADES = BLANK
_STRENGTHS = 1024


class GradeTables(NamedTuple):
    """Each is indexed by the length of an order first. A strength is a coarse measure of unlikeliness."""

    grade_of_count: Array
    strength_of_count: Array
    grade_of_strength: Array
    borders: Array
    """From this many arrangements up, a row with ties is like a plain row of that length or longer."""


class GradeScale(NamedTuple):
    tables: GradeTables
    chance: Array
    """Lengths × grades: the chance of that grade or a better one, in one direction."""
    disorder: Array
    """Lengths × grades: the least share of discordant pairs that gets the grade."""


@cache
def grade_scale() -> GradeScale:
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
    steps = np.maximum(1, (pairs // 2 + 1) / N_GRADES)[:, None]
    grade_of_count = np.minimum(np.arange(widest) / steps + 1e-9, N_GRADES - 1).astype(np.uint8)
    starts = np.ceil(np.arange(N_GRADES + 1) * steps - 1e-6).astype(np.int64)
    chance = np.take_along_axis(tails, np.minimum(starts[:, 1:] - 1, widest - 1), axis=1)
    strength_of_count = _strength(tails)
    grade_of_strength = np.stack(
        [np.searchsorted(-line.astype(np.int64), -np.arange(_STRENGTHS)) for line in _strength(chance)]
    )
    log_factorials = np.log(np.maximum(lengths, 1)).cumsum()
    borders = np.exp(log_factorials - np.log(np.maximum(lengths, 1)) / 2)
    tables = GradeTables(
        grade_of_count,
        strength_of_count,
        np.minimum(grade_of_strength, N_GRADES - 1).astype(np.uint8),
        borders,
    )
    return GradeScale(tables, chance, starts[:, :-1] / np.maximum(pairs, 1)[:, None])


def _strength(chance: Array) -> Array:
    return np.asarray(45 * np.sqrt(-np.log(2 * chance)), np.uint16)
