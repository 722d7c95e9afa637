"""Which rows are mined together: well-mixed groups for guarantee 1, and a sample for guarantee 2."""

import math
from bisect import bisect_left

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Call
from dbicl.methods.mining.database import Levels
from dbicl.model.arrays import Array

SAFE_SUPPORT = 256
"""With a local threshold of this many rows, chance moves a local support by about 6%."""
LEAST_SUPPORT = 16
"""Below this nearly everything is locally frequent, so local patterns would rule nothing out."""
MOST_GROUP_CELLS = 2**24
MIXED_GROUPS = 8
"""A partition's rows are dealt among this many groups at most, since each group reads it."""


def count_groups(borders: Array, n_cols: int, min_rows: int) -> int:
    """0 where no group that a worker can hold is worth mining alone."""
    needed = -(-int(borders[-1]) * n_cols // MOST_GROUP_CELLS)
    n_groups = min(len(borders) - 1, max(needed, min_rows // SAFE_SUPPORT))
    return n_groups if n_groups == 1 or min_rows // n_groups >= LEAST_SUPPORT else 0


def deal(levels: Partitions[Levels], n_groups: int) -> list[Call]:
    """For each group, the arguments of :func:`dealt_rows`. Its partitions lie all over the matrix."""
    step = -(-n_groups // MIXED_GROUPS)
    sizes = [len(range(first, n_groups, step)) for first in range(step)]
    return [(group, size, *levels.held[at::step]) for at, size in enumerate(sizes) for group in range(size)]


def dealt_rows(group: int, n_groups: int, *parts: Levels) -> Levels:
    """Every row of these partitions goes to one of the groups, at random."""
    turns = (np.random.default_rng(x.first_row).permutation(len(x.low)) + x.first_row for x in parts)
    own = [part.take(turn % n_groups == group) for part, turn in zip(parts, turns, strict=True)]
    return own[0]._replace(low=np.vstack([x.low for x in own]), high=np.vstack([x.high for x in own]))


def sample_size(share: float, epsilon: float, risk: float) -> int:
    """Rows to draw so that a pattern's ``share`` falls by ``epsilon`` with a chance of ``risk`` at most.

    This is the Chernoff–Hoeffding bound, which also holds for draws without replacement.
    """
    if share >= 1:
        return math.ceil(1 / epsilon)
    lowered = share - epsilon
    divergence = lowered * math.log(lowered / share) + (1 - lowered) * math.log((1 - lowered) / (1 - share))
    return max(1, math.ceil(math.log(1 / risk) / max(divergence, 2 * epsilon**2, 1e-18)))


def guaranteed_share(support: int, size: int, risk: float) -> float:
    """The least share at which a pattern has ``support`` rows in a sample of ``size``, but for ``risk``."""

    def is_enough(n_more: int) -> bool:
        return sample_size((support + n_more) / size, n_more / size, risk) <= size

    n_more = bisect_left(range(size - support), True, lo=min(1, size - support), key=is_enough)
    return (support + n_more) / size


def draw_rows(n_rows: int, size: int, seed: int) -> Array:
    """Rising positions, which do not depend on the partitions."""
    return np.sort(np.random.default_rng([seed, 2]).choice(n_rows, size, replace=False))
