"""Textbook references for common subsequences. A dropped column is NaN."""

import math

import numpy as np


def runs(row):
    """The row's columns by rising value, as sets of tied columns."""
    return [np.flatnonzero(row == value) for value in np.unique(row[~np.isnan(row)])]


def lcs_length(first, second):
    """The textbook table, in which two runs of ties match when they share a column."""
    values, places = np.unique(second, return_inverse=True)
    n_runs = int((~np.isnan(values)).sum())
    line = np.zeros(n_runs + 1, int)
    for run in runs(first):
        matches = np.isin(np.arange(n_runs), places[run])
        line[1:] = np.maximum.accumulate(np.maximum(line[1:], np.where(matches, line[:-1] + 1, 0)))
    return int(line[-1])


def best_length(first, second):
    return max(lcs_length(first, second), lcs_length(first, -second))


def longest_rise(values, ties_agree=False):
    """The most values that rise in the given sequence."""
    ending_at = []
    for place, value in enumerate(values):
        before = [
            length
            for length, earlier in zip(ending_at, values[:place], strict=True)
            if earlier < value or (ties_agree and earlier == value)
        ]
        ending_at.append(0 if np.isnan(value) else 1 + max(before, default=0))
    return max(ending_at, default=0)


def as_codes(values):
    """Dense rank codes in the narrowest type, with its maximum for NaN."""
    dtype = np.min_scalar_type(values.shape[1])
    codes = np.array([np.unique(row, return_inverse=True)[1] for row in values], dtype)
    codes[np.isnan(values)] = np.iinfo(dtype).max
    return codes


def random_rows(rng, n_rows, n_cols, levels=None, dropped=0.0):
    shape = (n_rows, n_cols)
    values = rng.integers(levels, size=shape).astype(float) if levels else rng.random(shape)
    values[rng.random(shape) < dropped] = np.nan
    return values


def with_order(values, rows, cols, rng):
    """Make these rows rise or fall along ``cols``, and return their signs."""
    signs = rng.choice([1, -1], len(rows)).astype(np.int8)
    for row, sign in zip(rows, signs, strict=True):
        values[row, cols] = np.sort(values[row, cols])[::sign]
    return signs


def follows(values, tie_rate, needed, share, forgives):
    """A row's sign along an order under the rule of row extension, or 0."""
    width, seen = len(values), int((~np.isnan(values)).sum())
    ties_agree = min(width * tie_rate, math.lgamma(width + 1)) >= needed
    rising, falling = (longest_rise(sign * values, ties_agree) for sign in (1, -1))
    length = max(rising, falling)
    surprise = min(math.lgamma(length + 1), length * tie_rate if ties_agree else math.inf)
    long_enough = length >= share * (max(seen, width / 2) if forgives else width) - 1e-9
    if length == width or (long_enough and surprise - math.log(math.comb(seen, length)) >= needed):
        return 1 if rising >= falling else -1
    return 0
