"""The distribution of each row, of each column or of the whole matrix: what normalises and discretises."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.scales import SD_PER_MAD, mean

NORMALISATIONS = ("zscore", "scale", "rank")
DISCRETISATIONS = ("range", "depth", "gaussian", "poisson")
CONTEXTS = ("rows", "columns", "overall")

_POISSON_RATES = 3.0, 1e4
_MOST_KNOTS = 2**17
"""Sorted values kept for columns or the whole matrix, which travel with every task."""


def _as_lines(values: Array, context: str) -> Array:
    return values if context == "rows" else values.T if context == "columns" else values.reshape(1, -1)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Each array has one line for each row, for each column, or for the whole."""

    context: str
    mean: Array
    sd: Array
    skew: Array
    least: Array
    most: Array
    knots: Array
    """Rising values, then NaN. Outliers are among them: they cannot distort a rank."""

    @classmethod
    def fit(cls, values: Array, context: str, outliers: float) -> Self:
        """Cells more than ``outliers`` robust SDs from the median are masked, as infinite ones are."""
        lines = _as_lines(values, context).astype(np.float64)
        lines[np.isinf(lines)] = np.nan
        knots = np.sort(lines, axis=1)
        distance = np.abs(lines - _quantiles(knots, 1))
        spread = SD_PER_MAD * _quantiles(np.sort(distance, axis=1), 1)
        lines[distance / np.where(spread > 0, spread, np.inf) > outliers] = np.nan
        least, most = np.fmin.reduce(lines, axis=1)[:, None], np.fmax.reduce(lines, axis=1)[:, None]
        middle = mean(lines, axis=1)[:, None]
        sd = np.where(most > least, np.sqrt(mean((lines - middle) ** 2, axis=1))[:, None], 1.0)
        standard = (lines - middle) / sd
        skew = mean(standard * standard * standard, axis=1)[:, None]
        if context != "rows" and knots.size > _MOST_KNOTS:
            knots = _quantiles(knots, min(knots.shape[1], max(16, _MOST_KNOTS // len(knots))))
        return cls(context, np.nan_to_num(middle), sd, np.nan_to_num(skew), least, most, knots)

    def normalise(self, values: Array, method: str) -> Array:
        """Each method centres on zero, as symmetries need."""
        lines = _as_lines(values, self.context)
        if method == "rank":
            lines = 2 * self._depth(lines) - 1
        else:
            lines = (lines - self.mean) / (self.sd if method == "zscore" else self._range)
        return self._as_matrix(lines, values)

    def share_below(self, values: Array, method: str) -> Array:
        """From 0 to 1. Cutting this into equal parts gives the method's items."""
        lines = _as_lines(values, self.context)
        if method == "range":
            shares = np.clip((lines - self.least) / self._range, 0, 1)
        elif method == "depth":
            shares = self._depth(lines)
        else:
            from scipy.special import gammaincc, ndtr

            standard = (lines - self.mean) / self.sd
            shares = ndtr(standard)
            if method == "poisson":
                # The rate that has this skew, so the cut-offs serve on any scale and for either tail.
                rate = np.clip(1 / np.maximum(self.skew**2, 1e-9), *_POISSON_RATES)
                count = rate + np.where(self.skew < 0, -standard, standard) * np.sqrt(rate)
                shares = gammaincc(np.clip(count + 0.5, 1e-9, 1e9), rate)
                shares = np.where(self.skew < 0, 1 - shares, shares)
        return self._as_matrix(shares, values)

    @property
    def _range(self) -> Array:
        return np.where(self.most > self.least, self.most - self.least, 1.0)

    def _depth(self, lines: Array) -> Array:
        """The middle of each value's ranks as a share, and linear between the knots."""
        shares = np.where(np.isnan(lines), np.nan, lines > 0)
        for share, line, knots in zip(shares, lines, self.knots, strict=True):
            knots = knots[~np.isnan(knots)]
            if len(knots):
                middles = (knots.searchsorted(knots) + knots.searchsorted(knots, "right")) / (2 * len(knots))
                share[:] = np.where(np.isnan(line), np.nan, np.interp(line, knots, middles, 0, 1))
        return shares

    def _as_matrix(self, lines: Array, like: Array) -> Array:
        return lines.T if self.context == "columns" else lines.reshape(like.shape)


def _quantiles(ordered: Array, n_quantiles: int) -> Array:
    """Evenly spaced values of each sorted line, whose NaN come last. One gives the median."""
    n_present = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    places = (2 * np.arange(n_quantiles) + 1) * n_present // (2 * n_quantiles)
    return np.take_along_axis(ordered, places, axis=1)
