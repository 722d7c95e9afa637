"""Exact mining of all rows by the partitioned miner, at the supports that a sample cannot vouch for."""

import math
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import MOST_PARTITION_ROWS, Partitions
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.bicspam.chance import beyond_chance
from dbicl.methods.bicspam.probe import counting_steps
from dbicl.methods.mining.budget import Budget, BudgetError
from dbicl.methods.mining.exact import Miner
from dbicl.methods.mining.groups import Grouping, promised_share
from dbicl.methods.mining.options import DEFAULT_RISK
from dbicl.methods.mining.patterns import Patterns
from dbicl.methods.mining.result import without_mirror_images
from dbicl.model.levels import Levels

STEPS_A_CELL = 2500
"""The work allowed for one support: a few times that of reading and ranking the cell."""
STEPS_FOR_MIN_ROWS = 2 * 10**10
"""Whoever names the smallest bicluster will wait several seconds for it, however small the matrix."""
MOST_PATTERNS = 10**5
CLOSER = 0.7
"""Further below the sample's last support, the data's own patterns might explode."""
FALL = 4
"""Each support is a pass over all rows, so there are few."""


class Plan(NamedTuple):
    supports: list[int]
    steps: int
    """Allowed for each."""


def promised_support(sampled: int, n_sampled: int, n_rows: int) -> int:
    """A pattern of this many rows has ``sampled`` rows in the sample, 99 times in 100."""
    if n_sampled == n_rows:
        return sampled
    return math.ceil(promised_share(sampled, n_sampled, DEFAULT_RISK) * n_rows)


def plan_supports(
    complete: Mapping[int, int], n_sampled: int, shape: tuple[int, int], ways: int, wanted: int, descend: bool
) -> Plan:
    """``complete`` has the steps that each support took where the sample was mined in full.

    ``descend`` where the sample ran out of rows before it ran out of work. A row counts in ``ways`` ways.
    """
    (n_rows, n_cols), steps = shape, STEPS_A_CELL * math.prod(shape)
    affordable = [support for support, spent in complete.items() if spent * n_rows <= steps * n_sampled]
    if not affordable or n_sampled == n_rows:
        return Plan([], steps)
    # More rows vary less, so for the same work support can come closer to what chance gives.
    share, height = min(affordable) / n_sampled, min(n_rows, MOST_PARTITION_ROWS)
    length = _first_rare_length(share, ways)
    clear = beyond_chance(ways / math.factorial(length), height, n_cols**length) / height
    supports = [max(wanted, int(n_rows * np.clip(clear, CLOSER * share, share)))]
    while descend and min(complete) in affordable and supports[-1] > wanted:
        supports.append(max(wanted, supports[-1] // FALL))
    promised = promised_support(min(complete), n_sampled, n_rows)
    return Plan([support for support in supports if support < promised], 2 * steps)


def plan_for_min_rows(min_rows: int, shape: tuple[int, int], ways: int) -> Plan:
    """Every pattern that chance makes frequent must be extended, which tells the work beforehand."""
    (n_rows, n_cols), steps = shape, max(STEPS_FOR_MIN_ROWS, STEPS_A_CELL * math.prod(shape))
    # Two SDs above its mean, chance still makes a few patterns in a hundred frequent.
    length = _first_rare_length(max(1, min_rows - 2 * math.sqrt(min_rows)) / n_rows, ways)
    return Plan([min_rows] if counting_steps(ways * n_rows, n_cols, length) <= steps else [], 3 * steps)


def _first_rare_length(share: float, ways: int) -> int:
    """The fewest columns whose order holds by chance in less than this share of the rows."""
    return next(length for length in count(2) if ways / math.factorial(length) < share)


def mine_all_rows(levels: Partitions[Levels], rules: Rules, n_cols: int, steps: int) -> Patterns | None:
    """None where that would take more steps, or give more patterns than could be closed."""
    miner = Miner(rules, n_cols, Budget(MOST_PATTERNS, 2**62, steps), Grouping())
    try:
        patterns, _ = miner.mine(levels)
    except BudgetError:
        return None
    return without_mirror_images(patterns, rules)
