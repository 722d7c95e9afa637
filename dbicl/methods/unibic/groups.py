"""UniBic's step 2: into how many groups the rows are dealt."""

import math

from dbicl.seeds.pairs import count_groups
from dbicl.select.significance import log_choose

LEAST_PAIRS_A_ROW, MOST_PAIRS_A_ROW = 16, 256
PAIR_CELLS_A_ROW = 2**15
"""Pairs times cells kept, for each row: the cost of a pair grows with the cells that its rows keep."""


def fewest_significant_rows(n_rows: int, n_cols: int, width: int, alpha: float) -> int:
    """The least r at which Ben-Dor's bound, m!/(m − s)! · P[Binomial(n, 1/s!) ≥ r], is ``alpha`` or less.

    ``n_rows`` + 1 where no r is enough.
    """
    log_chance = -math.lgamma(width + 1)
    chance = math.exp(log_chance)
    allowed = math.log(alpha) - log_choose(n_cols, width) + log_chance
    for rows in range(int(n_rows * chance) + 1, n_rows + 1):
        # Past the mean, the terms of the tail fall at least as fast as a geometric series.
        ratio = (n_rows - rows) * chance / ((rows + 1) * (1 - chance))
        term = log_choose(n_rows, rows) + rows * log_chance + (n_rows - rows) * math.log1p(-chance)
        if term - math.log1p(-ratio) <= allowed:
            return rows
    return n_rows + 1


def choose_groups(
    n_rows: int, n_cols: int, n_kept: float, min_cols: int | None, alpha: float, pair_budget: int | None
) -> int:
    """The paper's k, or more groups where that would take more pairs than the budget.

    The width that must be significant is that of the narrowest seed to stand out: unrelated rows of m cells
    already share about 2√m.
    """
    width = min(n_cols, max(2, min_cols or 0, round(2 * math.sqrt(n_kept))))
    by_significance = count_groups(n_rows, min_rows=fewest_significant_rows(n_rows, n_cols, width, alpha))
    if pair_budget is None:
        pairs_a_row = min(MOST_PAIRS_A_ROW, max(LEAST_PAIRS_A_ROW, int(PAIR_CELLS_A_ROW / n_kept)))
        pair_budget = n_rows * pairs_a_row
    return max(by_significance, count_groups(n_rows, pair_budget=pair_budget))
