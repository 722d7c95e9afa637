"""Textbook references for common subsequences. A dropped column is NaN."""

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
