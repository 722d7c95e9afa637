"""A detection limit, and how near to it a value stops being a measurement."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.bands import shift_of
from dbicl.prepare.ranks import encode
from dbicl.prepare.scales import mean, only_finite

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
    heights: Array
    """How far each row's other cells are from it, on average."""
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
    margin: float = 0.0
    """A row is dim if it is on average no further than this from the limit."""
    clearance: float = 0.0
    """In a dim row, values that are nearer than this tell only how sensitive their samples were."""

    @property
    def is_tied(self) -> bool:
        """Whether the cells at the limit are equal as they come."""
        return bool(self.shared and np.fmax.reduce(self.profile) == np.fmin.reduce(self.profile))

    def reach(self, values: Array) -> Reach:
        values, units, fewest = (
            only_finite(values),
            np.ones(len(values)),
            np.full(len(values), 2.0 - self.shared),
        )
        floors = np.broadcast_to(self.profile, values.shape)
        if not self.shared:
            if self.profile.any():
                slopes = _lowest_slopes(values, self.profile)
                floors, units = np.outer(slopes, self.profile), np.abs(slopes)
                # Any two cells lie on a line, and many lie near a level one.
                steep = units * self.profile.std() > 5 * self.tolerance
                fewest = np.where(steep, max(3, 0.03 * values.shape[1]), np.inf)
            floors = floors + np.fmin.reduce(values - floors, axis=1, keepdims=True)
        above = self.sign * (values - floors)
        cells = np.abs(above) <= self.tolerance
        cells &= (cells.sum(axis=1) >= fewest)[:, None]
        heights = mean(np.where(cells, np.nan, above), axis=1) / np.maximum(units, 1e-30)
        return Reach(cells, floors, heights, units)


def with_margin(limit: Limit, measured: Array, corrected: Array) -> Limit:
    """A margin is needed where rows fade into the limit, and the samples differ in how those rows look."""
    reached, floors, heights, units = limit.reach(measured)
    n_reached, n_present = reached.sum(axis=1), (~np.isnan(measured)).sum(axis=1)
    near = (n_reached > _OFTEN * n_present) & (n_reached < n_present)
    seldom = (n_reached >= _OFTEN / 4 * n_present) & (n_reached < n_present)
    seldom &= n_reached <= np.maximum(_OFTEN * n_present, 1 if limit.shared else 3)
    if near.mean() < _FEWEST_NEAR or not seldom.any():
        return limit
    # Genes that are switched off are as bright as any other where they are on.
    never = heights[(n_reached == 0) & (n_present > 0)]
    if limit.shared and len(never) and np.median(heights[near]) > np.quantile(never, 0.1):
        return limit
    views = (np.where(reached[near], fill, limit.sign * corrected[near]) for fill in (np.nan, -np.inf))
    if all(shift_of(encode(each)) < _UNEVEN for each in views):
        return limit
    # A single read counts for most in the shallowest sample, where two or three still mean nothing.
    above = limit.sign * (measured[near] - floors[near]) / np.maximum(units[near, None], 1e-30)
    least = np.sort(np.where(reached[near], np.nan, above), axis=0)
    n_measured = (~np.isnan(least)).sum(axis=0)
    least = least[n_measured // 32, np.arange(least.shape[1])][n_measured >= n_measured.mean() / 8]
    margin, worst = float(np.median(heights[seldom])), least.max()
    clearance = max(margin, float(worst + _READS_BEYOND * (worst - np.median(least))))
    return replace(limit, margin=margin, clearance=clearance)


def _lowest_slopes(values: Array, profile: Array) -> Array:
    """Of the line that each row's cells, plotted against ``profile``, rest on at its middle."""
    left, right = np.array_split(np.argsort(profile), 2)
    cells, rows = np.where(np.isnan(values), np.inf, values), np.arange(len(values))[:, None]
    pivot = left[cells[:, left].argmin(axis=1)][:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        for side in right, left, right, left, right, left:
            rises = (cells[:, side] - cells[rows, pivot]) / np.abs(profile[side] - profile[pivot])
            pivot, last = side[rises.argmin(axis=1)][:, None], pivot
        slopes = (cells[rows, pivot] - cells[rows, last]) / (profile[pivot] - profile[last])
    return np.where(np.isfinite(slopes), slopes, 0)[:, 0]
