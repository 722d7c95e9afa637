"""Which rows are mined together: well-mixed groups for guarantee 1, and a sample for guarantee 2."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Call
from dbicl.methods.mining.database import stack_levels
from dbicl.model.arrays import Array
from dbicl.model.levels import Levels

T = TypeVar("T")

TEAM = 8
"""Rows are dealt among this many groups at a time, so that each partition is read this often at most."""


@dataclass(frozen=True)
class Grouping:
    safe_support: int = 256
    """With a local threshold of this many rows, chance moves a local support by about 6%."""
    least_support: int = 16
    """Below this nearly everything is locally frequent, so local patterns would rule nothing out."""
    most_cells: int = 2**24

    def n_groups(self, borders: Array, n_cols: int, min_rows: int) -> int:
        """0 where no group that a worker can hold is worth mining alone."""
        n_partitions, n_cells = len(borders) - 1, int(borders[-1]) * n_cols
        needed = min(n_partitions, -(-n_cells // self.most_cells))
        n_groups = max(needed, min(n_partitions, min_rows // self.safe_support))
        return n_groups if n_groups == 1 or min_rows // n_groups >= self.least_support else 0


def deal(levels: Partitions[Levels], n_groups: int) -> list[Call]:
    """For each group, the arguments of :func:`dealt_rows`. Its partitions lie all over the matrix."""
    n_teams = -(-n_groups // TEAM)
    sizes = [len(range(team, n_groups, n_teams)) for team in range(n_teams)]
    return [
        (hand, size, *levels.held[team::n_teams]) for team, size in enumerate(sizes) for hand in range(size)
    ]


def dealt_rows(hand: int, n_hands: int, *team: Levels) -> Levels:
    """Every row of the team goes to one hand, at random."""
    turns = (
        np.random.default_rng(part.first_row).permutation(len(part.low)) + part.first_row for part in team
    )
    return stack_levels(*(part.take(turn % n_hands == hand) for part, turn in zip(team, turns, strict=True)))


def sample_size(share: float, epsilon: float, risk: float) -> int:
    """Rows to draw so that a pattern's ``share`` falls by ``epsilon`` with a chance of ``risk`` at most.

    This is the Chernoff–Hoeffding bound, which also holds for draws without replacement.
    """
    if share >= 1:
        return math.ceil(1 / epsilon)
    lowered = share - epsilon
    divergence = lowered * math.log(lowered / share) + (1 - lowered) * math.log((1 - lowered) / (1 - share))
    return max(1, math.ceil(math.log(1 / risk) / max(divergence, 2 * epsilon**2, 1e-18)))


def promised_share(support: int, size: int, risk: float) -> float:
    """The least share at which a pattern has ``support`` rows in a sample of ``size``, but for ``risk``."""

    def is_promised(n_more: int) -> bool:
        return sample_size((support + n_more) / size, n_more / size, risk) <= size

    return (
        support + bisect_left(range(size - support), True, lo=min(1, size - support), key=is_promised)
    ) / size


def draw_rows(n_rows: int, size: int, seed: int) -> Array:
    """Rising positions, which do not depend on the partitions."""
    return np.sort(np.random.default_rng([seed, 2]).choice(n_rows, size, replace=False))


def take_rows(parts: Partitions[T], rows: Array, take: Callable[[T, Array], T]) -> Partitions[T]:
    """The given rows alone, still on their workers, from ``take(partition, its rows)``."""
    borders = np.unique(np.searchsorted(rows, parts.borders))
    return Partitions(parts.engine, borders, parts.engine.hold(take, parts.holders(rows)))
