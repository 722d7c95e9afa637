"""A detection limit, and how near to it a value stops being a measurement."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.bands import shift_of
from dbicl.prepare.ranks import encode
from dbicl.prepare.scales import mean, only_finite, spreads

_OFTEN = 0.2
"""The share of its cells at the limit beyond which a row is near it."""
_FEWEST_NEAR = 0.01
_UNEVEN = 0.1
"""In SDs of a row's ranks."""
_READS_BEYOND = 1.3


class Reach(NamedTuple):
    """How some rows lie against a limit."""

    cells: Array
    """Those that are at the limit."""
    floors: Array
    """The limit, in every cell."""
    units: Array
    """What one unit of height is in each row's values."""


@dataclass(frozen=True)
class Limit:
    """A floor, or a cap. A cap is treated as the floor of the negated values."""

    sign: int
    """1 for a floor, -1 for a cap."""
    profile: Array
    """Its value in each column, or NaN."""
    shared: bool = True
    """False where rows were centred or scaled one by one, so that each has its own image of ``profile``."""
    tolerance: float = 0.0
    clearance: float = 0.0
    """Values that are nearer than this tell more of their samples' sensitivity than of their rows."""
    share: float = 0.0
    """Of all values, those that are so near."""

    @property
    def is_shaped(self) -> bool:
        """Whether each row has a floor of its own, which differs between the columns."""
        return bool(self.profile.any()) and not self.shared

    @property
    def is_uneven(self) -> bool:
        """Whether the cells that are at the limit differ."""
        return bool(self.tolerance or np.fmax.reduce(self.profile) > np.fmin.reduce(self.profile))

    def share_near(self, values: Array) -> Array:
        """Of each row's cells."""
        if not self.clearance:
            return np.zeros(len(values))
        clear = np.nanmedian(self.profile) + self.sign * self.clearance
        if not self.shared:
            cells, floors, units = self.reach(values)
            own = mean(floors, axis=1) + self.sign * self.clearance * units
            clear = np.where(cells.any(axis=1), own, np.nan)[:, None]
        n_near = np.count_nonzero(values <= clear if self.sign > 0 else values >= clear, axis=1)
        return np.asarray(n_near / np.maximum(np.count_nonzero(values == values, axis=1), 1))

    def reach(self, values: Array) -> Reach:
        values, units = only_finite(values), np.ones(len(values))
        floors, fewest = np.broadcast_to(self.profile, values.shape), np.ones(len(values))
        if self.is_shaped:
            # Any two cells lie on a line, and rounding puts some more near it.
            by_rounding = self.tolerance / np.fmax(spreads(values), self.tolerance)
            fewest = np.rint(max(3, 0.03 * values.shape[1]) + by_rounding * values.shape[1])
            slopes, floors = _floor_lines(self.sign * values, self.profile, self.tolerance)
            floors, units = self.sign * floors, np.abs(slopes)
        elif not self.shared:
            floors = floors + self.sign * np.fmin.reduce(self.sign * values, axis=1, keepdims=True)
            fewest += 1
        cells = np.abs(values - floors) <= self.tolerance
        return Reach(cells & (cells.sum(axis=1) >= fewest)[:, None], floors, units)


def are_often_censored(cells: Array) -> Array:
    """For each sample, whether far more of its cells are at the limit than is usual."""
    low, high = np.quantile(shares := cells.mean(axis=0), [0.25, 0.75])
    return np.asarray(shares > high + max(3 * (high - low), 0.15))


def with_clearance(limit: Limit, measured: Array, corrected: Array) -> Limit:
    """A clearance is needed where rows fade into the limit, and the samples differ in how those rows look."""
    reached, floors, units = limit.reach(measured)
    above = np.where(reached, np.nan, limit.sign * (measured - floors) / np.maximum(units[:, None], 1e-30))
    # A few samples in which many genes are off must not cost the others their values.
    usual = ~are_often_censored(reached)
    reached, above, corrected = reached[:, usual], above[:, usual], corrected[:, usual]
    heights = mean(above, axis=1)
    n_reached, n_present = reached.sum(axis=1), (~np.isnan(corrected)).sum(axis=1)
    near = (n_reached > _OFTEN * n_present) & (n_reached < n_present)
    seldom = (n_reached >= _OFTEN / 4 * n_present) & (n_reached < n_present)
    seldom &= n_reached <= np.maximum(_OFTEN * n_present, 1 if limit.shared else 4)
    if near.mean() < _FEWEST_NEAR or not seldom.any():
        return limit
    # Genes that are switched off are as bright as any other where they are on.
    clear = heights[(n_reached <= np.quantile(n_reached, 0.1)) & (n_reached < n_present)]
    if limit.shared and len(clear) and np.median(heights[near]) > np.quantile(clear, 0.1):
        return limit
    views = (np.where(reached[near], fill, limit.sign * corrected[near]) for fill in (np.nan, -np.inf))
    if not limit.is_shaped and all(shift_of(encode(each)) < _UNEVEN for each in views):
        return limit
    # A single read counts for most in the shallowest sample, where two or three still mean nothing.
    least = np.sort(above[near], axis=0)
    n_measured = (~np.isnan(least)).sum(axis=0)
    least = least[n_measured // 32, np.arange(least.shape[1])][n_measured >= n_measured.mean() / 8]
    margin, worst = float(np.median(heights[seldom])), least.max()
    clearance = max(margin, float(worst + _READS_BEYOND * (worst - np.median(least))))
    if limit.shared:
        # The brightest rows are measured if any are.
        brightest = above[heights >= np.nanquantile(heights, 0.75)]
        clearance = min(clearance, float(np.nanquantile(brightest, 0.02)))
    limit = replace(limit, clearance=max(clearance, 0.0))
    return replace(limit, share=float(limit.share_near(measured).mean()))


def _floor_lines(values: Array, profile: Array, tolerance: float) -> tuple[Array, Array]:
    """The slope and values of the line that holds most of each row's cells, plotted against ``profile``.

    The cells rest on it or, as some may lie under an imputed floor, they crowd along it.
    """
    left, right = np.array_split(np.argsort(profile), 2)
    cells, rows = np.where(np.isnan(values), np.inf, values), np.arange(len(values))
    with np.errstate(divide="ignore", invalid="ignore"):
        pivot = left[cells[:, left].argmin(axis=1)]
        for side in right, left, right, left:
            rises = (cells[:, side] - cells[rows, pivot, None]) / np.abs(profile[side] - profile[pivot, None])
            pivot, last = side[rises.argmin(axis=1)], pivot
        resting = (cells[rows, pivot] - cells[rows, last]) / (profile[pivot] - profile[last])
        left = left[: len(right)]
        dense = _densest(
            (values[:, right] - values[:, left]) / (profile[right] - profile[left]), len(left) // 8
        )
        heights = (
            cells[rows, pivot] - resting * profile[pivot],
            _densest(values - np.outer(dense, profile), len(left) // 2),
        )
        slopes = np.array([resting, dense])
        lines = np.array(heights)[..., None] + slopes[..., None] * profile
        # Many cells lie near a level line by chance.
        steep = np.abs(slopes) * profile.std() > 3 * tolerance
        lines[~steep] = np.nan
        best = (np.abs(values - lines) <= tolerance).sum(axis=2).argmax(axis=0)
    return np.where(steep, slopes, 1)[best, rows], lines[best, rows]


def _densest(lines: Array, size: int) -> Array:
    """Where ``size`` more of each line's values lie closest to one."""
    ordered, size = np.sort(only_finite(lines), axis=1), max(1, size)
    starts = np.nan_to_num(ordered[:, size:] - ordered[:, :-size], nan=np.inf).argmin(axis=1)
    return np.asarray(ordered[np.arange(len(lines)), starts + size // 2])
