"""Whether columns of numbers could be the same quantity, judged from a table's first rows."""

import numpy as np
import pandas as pd

from dbicl.model.arrays import Array

FEWEST_NUMBERS = 8
"""Fewer say nothing of a column's scale or range."""
DECADES = 1.5
"""How far in log10 a column's typical value may lie from the samples'. Libraries differ in depth by less."""
_ROW_STATISTICS = ("mean", "sum", "median", "std", "var", "sem", "min", "max")


def share_fractional(values: Array) -> float:
    numbers = values[np.isfinite(values) & (values != 0)]
    return float((numbers != np.rint(numbers)).mean()) if len(numbers) else 0.0


class Likeness:
    """Zeros are left out of most measures, because any quantity may be mostly zero."""

    def __init__(self, values: Array) -> None:
        self.values = np.where(np.isfinite(values), values, np.nan)
        sizes = np.abs(np.where(self.values != 0, self.values, np.nan))
        self.count = (sizes > 0).sum(axis=0)
        filled = np.maximum(self.count, 1)
        self.fractional = (sizes - np.floor(sizes) > 0).sum(axis=0) / filled
        self.negative = (self.values < 0).sum(axis=0) / filled
        self.above_one = (sizes > 1).sum(axis=0) / filled
        self.is_unit = (self.above_one == 0) & (self.negative == 0) & (self.fractional > 0)
        self.scale = np.log10(np.sort(sizes, axis=0)[self.count // 2, np.arange(values.shape[1])])

    def largest_group(self, columns: Array) -> Array:
        """The most columns that are of one kind and one scale. Of equal groups, the later."""
        columns = columns[self.count[columns] > 0]
        if not len(columns):
            return np.asarray(columns)
        keys = self.scale[columns] + 1000 * (self.fractional[columns] > 0.2) + 2000 * self.is_unit[columns]
        ordered = np.sort(keys)
        n_near = ordered.searchsorted(keys + DECADES / 2) - ordered.searchsorted(keys - DECADES / 2)
        return np.asarray(columns[np.abs(keys - keys[::-1][n_near[::-1].argmax()]) <= DECADES / 2])

    def other_kind(self, columns: Array, samples: Array) -> Array:
        """Whole beside fractional, or between 0 and 1 beside larger numbers."""
        own, theirs = self.fractional[columns], np.median(self.fractional[samples])
        is_many = (self.count[columns] >= FEWEST_NUMBERS) & (self.count[samples].sum() >= FEWEST_NUMBERS)
        return np.asarray(
            ((own == 0) & (theirs > 0.7) & (self.count[columns] >= 4))
            | (is_many & (own > 0.7) & (self.fractional[samples].max() == 0))
            | (is_many & self.is_unit[columns] & (np.median(self.above_one[samples]) > 0.6))
            | (is_many & self.is_unit[samples].all() & (self.above_one[columns] > 0.6))
        )

    def other_scale(self, columns: Array, samples: Array) -> Array:
        distance = np.abs(self.scale[columns] - np.median(self.scale[samples]))
        return np.asarray((distance > DECADES) & (self.count[columns] >= FEWEST_NUMBERS))

    def other_pattern(self, columns: Array, samples: Array) -> Array:
        """Signs that the samples lack, or disagreeing with samples that agree on which features are high."""
        own, theirs = self.negative[columns], np.median(self.negative[samples])
        count, exceeds = self.count[columns], self.values[:, columns] > np.nanmax(self.values[:, samples])
        return np.asarray(
            ((own > 0.2) & (theirs == 0))
            | ((own == 0) & (theirs > 0.3) & (count >= 20) & exceeds.any(axis=0))
            | (
                (self._agreement(columns, samples) < 0.3)
                & (2 * count > len(self.values))
                & (len(samples) > 2)
            )
        )

    def is_serial(self, columns: Array, samples: Array) -> Array:
        """Numbering, or one number throughout, which the samples are not."""
        steps = np.diff(self.values, axis=0)
        is_even = ((steps == 1).all(axis=0) | (steps == 0).all(axis=0)) & (self.count >= FEWEST_NUMBERS)
        return np.asarray(is_even[columns] & (is_even[samples].mean() < 0.5))

    def _agreement(self, columns: Array, samples: Array) -> Array:
        """The median rank correlation with the samples. NaN unless they agree among themselves."""
        if len(self.values) < 20 or len(samples) < 2 or not len(columns):
            return np.full(len(columns), np.nan)
        own, theirs = (_centred_ranks(self.values[:, each]) for each in (columns, samples[:50]))
        among = (theirs.T @ theirs)[np.triu_indices(theirs.shape[1], 1)]
        return np.where(np.median(among) > 0.7, np.median(own.T @ theirs, axis=1), np.nan)

    def differs(self, column: int, samples: Array) -> bool:
        """A weaker sign: its distribution is further from the samples' than chance or most of theirs are."""
        if self.count[column] == 0 or self._agreement(np.array([column]), samples) > 0.6:
            return False
        pool = np.sort(_numbers(self.values[:, samples[:50]]))
        distances = [_distance(_numbers(self.values[:, each]), pool) for each in (column, *samples[:50])]
        chance = 1.36 * np.sqrt(1 / len(_numbers(self.values[:, column])) + 1 / len(pool))  # At 5%.
        return bool(distances[0] >= min(1, max(0.15, chance, 1.5 * np.quantile(distances[1:], 0.75))))

    def is_summary(self, column: int, samples: Array) -> bool:
        """A statistic of each row's samples, or the mean or sum of a few that stand together."""
        own, theirs = self.values[:, column], pd.DataFrame(self.values[:, samples])
        sums = np.cumsum(np.pad(theirs.fillna(0), ((0, 0), (1, 0))), axis=1)
        spans = [(start, stop) for stop in range(min(len(samples), 24) + 1) for start in range(stop - 1)]
        summaries = [theirs.agg(name, axis=1) for name in _ROW_STATISTICS] + [
            (sums[:, stop] - sums[:, start]) / divisor
            for start, stop in spans
            for divisor in (1, stop - start)
        ]
        is_close = np.isclose(summaries, own, rtol=2e-3, atol=5e-3)[:, np.nan_to_num(own) != 0]
        return bool(len(samples) > 1 and is_close.size and is_close.mean(axis=1).max() > 0.9)

    def other_quantity(self, one: Array, other: Array) -> bool:
        """Another kind or scale, or the first times a factor by row and one by column, as TPM is."""
        one, other = one[:20], other[:20]
        signs = self.other_kind(one, other), self.other_kind(other, one), self.other_scale(one, other)
        if any(each.all() for each in signs):
            return True
        rows = self.values[(self.values[:, [*one, *other]] > 0).all(axis=1)]
        if len(rows) < FEWEST_NUMBERS:
            return False
        own, ratios = _interaction(np.log(rows[:, one])), _interaction(np.log(rows[:, one] / rows[:, other]))
        return bool(own > 0.01 and ratios < own / 20)

    def are_features(self, columns: Array) -> bool:
        """Features differ in level far more than samples do, so columns that differ so are features."""
        if min(len(columns), len(self.values)) < FEWEST_NUMBERS:
            return False
        values = self.values[:, columns[:: 1 + len(columns) // 100]][:100]
        ranks = _centred_ranks(values.reshape(-1, 1)).reshape(values.shape)
        return bool(ranks.mean(axis=0).var() > max(4 * ranks.mean(axis=1).var(), 0.25 * ranks.var()))


def _numbers(values: Array) -> Array:
    return np.asarray(values[~np.isnan(values)])


def _distance(numbers: Array, pool: Array) -> float:
    """Kolmogorov and Smirnov's, from a sorted pool."""
    numbers, points = np.sort(numbers), np.concatenate([numbers, pool])
    shares = [each.searchsorted(points, "right") / len(each) for each in (numbers, pool)]
    return float(np.abs(shares[0] - shares[1]).max())


def _centred_ranks(values: Array) -> Array:
    """Each column has unit length, so products are Spearman's correlations. A missing cell is 0."""
    ranks = pd.DataFrame(values).rank()
    centred = np.nan_to_num((ranks - ranks.mean()).to_numpy())
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9))


def _interaction(values: Array) -> float:
    return float((values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()).std())
