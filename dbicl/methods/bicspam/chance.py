"""What chance allows: which patterns could be significant, and to which supports all rows can be mined."""

import math
from collections.abc import Iterator, Mapping
from itertools import count

import numpy as np

from dbicl.engine.partitions import MOST_PARTITION_ROWS
from dbicl.methods.mining.database import counting_steps
from dbicl.methods.mining.groups import guaranteed_share
from dbicl.methods.mining.options import DEFAULT_RISK
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.select.significance import log_choose

STEPS_A_CELL = 2500
"""The work allowed for one support on all rows: a few times that of reading and ranking the cell."""
STEPS_FOR_MIN_ROWS = 2 * 10**10
"""Whoever names the smallest bicluster will wait several seconds for it, however small the matrix."""
LEAST_OF_SAMPLE = 0.7
"""Further below the sample's last support, the data's own patterns might explode."""
FALL = 4
"""Each support is a pass over all rows, so there are few."""


def rarity(support: int, length: int, shape: tuple[int, int]) -> float:
    """−log of the number of such patterns that noise would hold, by Ben-Dor's bound."""
    n_rows, n_cols = shape
    orders = math.lgamma(length + 1)
    return (support - 1) * orders - log_choose(n_rows, min(support, n_rows)) - log_choose(n_cols, length)


def rarities(patterns: Patterns, shape: tuple[int, int]) -> Array:
    sizes, which = np.unique(patterns.supports.astype(np.int64) << 20 | patterns.lengths, return_inverse=True)
    return np.array([rarity(size >> 20, size & (2**20 - 1), shape) for size in sizes.tolist()])[which]


def beyond_chance(chance: float, n_rows: int, n_patterns: int) -> int:
    """A support that about one of so many patterns reaches, if each row holds each with this chance."""
    mean, surprise = chance * n_rows, math.log(n_patterns)
    return math.ceil(mean + math.sqrt(2 * mean * (1 - chance) * surprise) + surprise / 6)


def guaranteed_support(sampled: int, n_sampled: int, n_rows: int) -> int:
    """A pattern of this many rows has ``sampled`` rows in the sample, 99 times in 100."""
    if n_sampled == n_rows:
        return sampled
    return math.ceil(guaranteed_share(sampled, n_sampled, DEFAULT_RISK) * n_rows)


def exact_supports(
    complete: Mapping[int, int],
    n_sampled: int,
    shape: tuple[int, int],
    ways: int,
    lowest: int,
    descend: bool,
    asked: bool,
) -> Iterator[tuple[int, int]]:
    """The supports that a sample cannot promise and all rows can be mined at, with the steps allowed.

    ``complete`` has the steps that each support took where the sample was mined in full. ``descend`` where it
    ran out of rows before it ran out of work. A row counts in ``ways`` ways. ``asked``: for ``lowest``.
    """
    (n_rows, n_cols), steps = shape, STEPS_A_CELL * math.prod(shape)
    reached = guaranteed_support(min(complete, default=n_sampled), n_sampled, n_rows)
    affordable = [support for support, spent in complete.items() if spent * n_rows <= steps * n_sampled]
    if affordable and n_sampled < n_rows:
        # More rows vary less, so for the same work support can come closer to what chance gives.
        share, height = min(affordable) / n_sampled, min(n_rows, MOST_PARTITION_ROWS)
        length = _first_rare_length(share, ways)
        clear = beyond_chance(ways / math.factorial(length), height, n_cols**length) / height
        supports = [max(lowest, int(n_rows * np.clip(clear, LEAST_OF_SAMPLE * share, share)))]
        while descend and min(complete) in affordable and supports[-1] > lowest:
            supports.append(max(lowest, supports[-1] // FALL))
        yield from ((support, 2 * steps) for support in supports if support < reached)
        reached = min(reached, supports[-1])
    # Every pattern that chance makes frequent must be extended, which tells the work beforehand. Two SDs
    # above its mean, chance still makes a few patterns in a hundred frequent.
    length = _first_rare_length(max(1, lowest - 2 * math.sqrt(lowest)) / n_rows, ways)
    steps = max(STEPS_FOR_MIN_ROWS, steps)
    if asked and lowest < reached and counting_steps(ways * n_rows, n_cols, length) <= steps:
        yield lowest, 3 * steps


def _first_rare_length(share: float, ways: int) -> int:
    """The fewest columns whose order holds by chance in less than this share of the rows."""
    return next(length for length in count(2) if ways / math.factorial(length) < share)
