"""Slow and obvious statistics of rows along orders, on values with NaN for missing."""

import itertools
import math
from collections import Counter

import numpy as np


def messy(n_rows, n_cols, seed=0):
    """Plain rows, rows with ties, rows with holes, a constant row and an empty row."""
    random = np.random.default_rng([seed, n_cols])
    values = random.normal(size=(n_rows, n_cols))
    values[1::3] = np.round(values[1::3] * 2)
    values[2::3][random.random(values[2::3].shape) < 0.2] = np.nan
    values[-1], values[-2] = np.nan, 3.0
    return values


def ranks_of(row):
    """The middle rank of each cell, rounded down, or -1."""
    return [-1 if np.isnan(cell) else (2 * (row < cell).sum() + (row == cell).sum() - 1) // 2 for cell in row]


def band_of(row, column):
    share = (ranks_of(row)[column] + 0.5) / np.isfinite(row).sum()
    lower = [1 / 64, 1 / 32, 1 / 16, 1 / 8, 2 / 8, 3 / 8]
    return sum(share >= edge for edge in [*lower, 1 / 2, *(1 - each for each in lower)])


def pairs_along(cells, levels=None):
    """Concordant and discordant pairs."""
    levels = np.arange(len(cells)) if levels is None else np.asarray(levels)
    ordered = levels[:, None] < levels
    return int((ordered & (cells[:, None] < cells)).sum()), int((ordered & (cells[:, None] > cells)).sum())


def follows(cells):
    """Strictly, in either direction, for each row."""
    steps = np.diff(cells, axis=-1)
    return (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)


def arrangements(cells):
    present = cells[~np.isnan(cells)]
    return math.factorial(len(present)) // math.prod(map(math.factorial, Counter(present).values()))


def chance_of_tie(row, width):
    present = row[~np.isnan(row)]
    return sum(math.comb(size, width) for size in Counter(present).values()) / math.comb(len(present), width)


def inversion_tail(length):
    """The chance of each count of inversions or fewer."""
    counts = Counter(pairs_along(np.array(order))[1] for order in itertools.permutations(range(length)))
    return np.cumsum([counts[count] for count in sorted(counts)]) / math.factorial(length)


def positions_among(row, chosen):
    """Each cell's share of the chosen cells below it, less a half. None if those are all tied."""
    cells = row[chosen & ~np.isnan(row)]
    if len(set(cells)) < 2:
        return None
    shares = [((cells < cell).sum() + (cells == cell).sum() / 2) / len(cells) - 0.5 for cell in row]
    return np.where(np.isnan(row), np.nan, shares)


def cell_distance(first, second):
    cells = [set(itertools.product(each.rows.tolist(), each.cols.tolist())) for each in (first, second)]
    return 1 - len(cells[0] & cells[1]) / len(cells[0] | cells[1])
