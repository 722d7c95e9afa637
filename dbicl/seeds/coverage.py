"""How rows are dealt into groups, within which all pairs are compared, and what that is sure to find.

docs/guarantees.md has the proof.
"""

import math
from bisect import bisect_left
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import narrowed_borders
from dbicl.model.arrays import Array
from dbicl.prepare.background import MOST_COLS

RISK = 0.01
N_NEIGHBOURS = 2
STANDS_OUT = 4.0
"""The guarantee is for orders that raise the cosine of two rows by this many SDs of unrelated rows'."""
DEFAULT_PAIRS = 3 * 10**9
DEFAULT_PRODUCTS = 8 * 10**11
"""By default at most this many pairs are compared, and this many cells multiplied: a few seconds."""
_LIFT_LOST = 3
"""Two sorted samples of k cells have a product of about k less this."""
_DEVIATES = np.arange(0, 9, 1 / 16)
_TAILS = np.array([NormalDist().cdf(-deviate) for deviate in _DEVIATES])
_LIFTED = np.diff([NormalDist(STANDS_OUT).cdf(deviate) for deviate in _DEVIATES], append=1)
_SLOPES = np.geomspace(1e-5, 4, 96)


class Coverage(NamedTuple):
    """The partitions form teams, and each team's rows fall into ``n_groups`` at random."""

    n_teams: int
    n_groups: int
    rows: int
    """A bicluster of this many rows, and ``cols`` columns, is missed with chance ``RISK`` at most."""
    cols: int
    n_pairs: int

    def in_words(self, n_cols: int) -> str:
        if self.n_teams * self.n_groups == 1:
            compared = "All pairs of rows were compared."
        else:
            compared = f"{self.n_pairs:,} pairs of rows were compared. A lower covered_rows compares more."
        if self.cols > n_cols:
            return f"{compared} So few samples let no size of bicluster be promised."
        return (
            f"{compared} An exact order of at least {self.rows:,} rows over {self.cols:,} samples is found "
            f"with a chance of {1 - RISK:.0%} or more. Smaller modules are often found too."
        )


def plan_coverage(shape: tuple[int, int], borders: Array, covered_rows: int | None) -> Coverage:
    """The cheapest plan that covers ``covered_rows``, or else the deepest, for these partitions."""
    n_rows, n_cols = shape
    width, n_parts = min(n_cols, MOST_COLS), len(narrowed_borders(borders, n_cols, MOST_COLS)) - 1
    cols = math.ceil(STANDS_OUT * n_cols / math.sqrt(width)) + _LIFT_LOST

    def plan(n_groups: int) -> Coverage:
        # Teams spare partitions from meeting. Each team wastes about one row of a bicluster.
        n_teams = min(n_parts, max(1, math.isqrt(n_groups) // 2))
        n_groups = -(-n_groups // n_teams)
        group_rows = n_rows * -(-n_parts // n_teams) / n_parts / n_groups
        rows = _covered_rows(n_teams, n_groups, _passing_chance(group_rows))
        return Coverage(n_teams, n_groups, rows, cols, n_rows * (n_rows - 1) // (2 * n_teams * n_groups))

    if covered_rows is None:
        return plan(math.ceil(n_rows**2 / 2 / min(DEFAULT_PAIRS, DEFAULT_PRODUCTS / width)))
    counts = range(1, max(2, min(covered_rows**2, n_rows // 16)))
    n_groups = max(1, bisect_left(counts, True, key=lambda each: plan(each).rows > covered_rows))
    return plan(n_groups)


def least_deviate(group_rows: float) -> float:
    """A row would hardly have fewer than ``N_NEIGHBOURS`` this near, so no further one need be looked at."""
    return -NormalDist().inv_cdf(min(0.45, 3 * N_NEIGHBOURS / max(group_rows, 1) / 2))


def _passing_chance(group_rows: float) -> float:
    """That a fellow member is among a row's nearest, against the unrelated rows of their group."""
    nearer = 2 * group_rows * _TAILS
    few_enough = sum(np.exp(-nearer) * nearer**count / math.factorial(count) for count in range(N_NEIGHBOURS))
    return float((_LIFTED * few_enough)[least_deviate(group_rows) <= _DEVIATES].sum())


def _covered_rows(n_teams: int, n_groups: int, passing: float) -> int:
    """Deal a team's members one by one. Each pairs up with any member that still waits in its group."""
    missed, log_misses = np.ones(1), [0.0]
    while log_misses[-1] > math.log(RISK):
        # ``missed[k]`` is the chance that k groups have a member waiting, and no pair has passed.
        meets = np.minimum(np.arange(len(missed)) / n_groups, 1)
        missed = np.append(0, missed * (1 - meets)) + np.append((missed * meets)[1:] * (1 - passing), [0, 0])
        log_misses.append(math.log(missed.sum()))
    # Any line above these logs bounds their sum over the teams, however the members are shared out.
    heights = (np.array(log_misses) + _SLOPES[:, None] * np.arange(len(log_misses))).max(axis=1)
    bound = math.ceil(((n_teams * heights - math.log(RISK)) / _SLOPES).min())
    return min(bound, n_teams * (len(log_misses) - 2) + 1)
