"""Estimates column effects from the rows that are most precise and that agree."""

import math
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.scales import FAINT_MEAN_COUNT, mean, median, rows_to_fit, some_rows

ENOUGH_ROWS = 30
FEWEST_FLAT = 0.08
"""Where this share of rows is flat as given, the others respond, and are no sign of an offset."""
_ROWS_PER_KNOT = 50
_MOST_KNOTS = 16
_FEWEST_SAMPLES = 3.6
_MOSTLY_FLAT = 0.4
_TURNS = 6
_FLAT_SDS, _APART_SDS = 2.5, 1.5
_BIWEIGHT_SDS = 4.0


class Curves(NamedTuple):
    """Each column's effect as a function of a row's level: straight between ``knots``, and beyond them."""

    offsets: Array
    """Knots × columns."""
    knots: Array | None = None
    """Rising levels, or None for one offset at every level."""
    errors: Array | None = None
    """The standard error of the offsets at each knot."""

    def at(self, levels: Array) -> Array:
        """Rows × columns."""
        if self.knots is None:
            return np.broadcast_to(self.offsets, (len(levels), self.offsets.shape[1]))
        below, onward = _between(self.knots, levels)
        return np.asarray(self.offsets[below] * (1 - onward) + self.offsets[below + 1] * onward)

    def error_at(self, levels: Array) -> Array:
        assert self.knots is not None
        assert self.errors is not None
        below, onward = _between(self.knots, levels)
        return np.asarray(
            np.hypot(self.errors[below] * (1 - onward[:, 0]), self.errors[below + 1] * onward[:, 0])
        )


class Fit(NamedTuple):
    curves: Curves
    rows: Array
    """Whether each row took part. The others respond to something that these do not."""
    is_cohort: bool
    """Whether there is no background of flat rows, because nearly every row has biology of its own."""


def fit_flat_rows(additive: Array, by_level: bool, may_be_flat: bool = True) -> Fit:
    """Fit all rows, and then again without those that respond, for up to three kinds of response.

    ``may_be_flat`` prefers the rows that are flat as given. Among counts of unequal depth, none are.
    """
    levels, flat = mean(additive, axis=1), np.ones(len(additive), bool)
    curves = overall = fit_curves(additive, by_level)
    for _ in range(3):
        agreeing = _agreeing(additive[flat], curves.at(levels[flat]), FEWEST_FLAT / flat.mean(), may_be_flat)
        if agreeing.sum() < ENOUGH_ROWS <= flat.sum():
            return Fit(overall, np.ones_like(flat), is_cohort=True)
        if agreeing.mean() > 0.97 or flat.sum() < ENOUGH_ROWS:
            return Fit(curves, flat, is_cohort=False)
        flat[flat] = agreeing
        curves = fit_curves(additive[flat], by_level)
    return Fit(curves, flat, is_cohort=bool(flat.mean() < _MOSTLY_FLAT))


def log_size_factors(counts: Array) -> tuple[Array, bool]:
    """And whether they differ beyond chance. From ratios, or from totals where counts are sparse."""
    level = mean(counts, axis=1)
    bright = (level >= 2 * FAINT_MEAN_COUNT) & (np.mean(counts == 0, axis=1) < 0.1)
    if bright.sum() >= ENOUGH_ROWS:
        logs = np.log(np.maximum(rows_to_fit(counts[bright]), 0.5))
        curves, flat, _ = fit_flat_rows(logs, by_level=False, may_be_flat=False)
        error = 1.25 * np.median(_noise(_centred(logs[flat] - curves.offsets))) / math.sqrt(flat.sum())
        return curves.offsets, bool(curves.offsets.std() > max(0.01, 2 * error))
    counts, level = counts[level > 0], level[level > 0]
    if not len(counts):
        return np.zeros((1, counts.shape[1])), False
    # The fainter half decides, because a block of bright rows changes totals as depth would.
    fainter = level <= np.median(level)
    residuals = counts[fainter] - level[fainter, None]
    differ = np.sum(np.nansum(residuals, axis=0) ** 2) > 3 * np.nansum(residuals**2)
    expected = np.where(np.isnan(counts), 0, level[:, None]).sum(axis=0)
    offsets = np.log((np.nansum(counts, axis=0) + 0.5) / (expected + 0.5))
    return offsets[None] - np.median(offsets), bool(differ)


def leading_axis(rows: Array) -> Array:
    """The unit vector along which these rows vary most, by power iteration from the most typical of a few."""
    few = some_rows(rows, 32)
    axis = few[np.square(rows @ few.T).sum(axis=0).argmax()]
    for _ in range(12):
        axis = (rows @ axis) @ rows
        axis /= max(float(np.linalg.norm(axis)), 1e-30)
    return np.asarray(axis)


def fit_curves(additive: Array, by_level: bool) -> Curves:
    """A robust regression for each column, which leaves out a bicluster's cells and trusts steady rows."""
    levels = mean(additive, axis=1)
    start = median(additive - levels[:, None], axis=0)
    knots = _knots(levels) if by_level else None
    basis = np.ones((len(levels), 1)) if knots is None else Curves(np.eye(len(knots)), knots).at(levels)
    n_knots, present = basis.shape[1], ~np.isnan(additive)
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    # A knot with few cells in some column follows its neighbours there.
    stiffness = np.diff(np.eye(n_knots)) @ np.diff(np.eye(n_knots)).T / 4 + 1e-9 * np.eye(n_knots)
    offsets = np.tile(start, (n_knots, 1))
    for turn in range(_TURNS):
        residuals = additive - basis @ offsets
        residuals = np.where(present, residuals - median(residuals, axis=1)[:, None], 0)
        noise = _noise(residuals, present)[:, None]
        far = np.abs(residuals) / noise
        # Huber's weights come first, since the biweight would abandon a column that starts far off.
        trust = (
            1 / np.maximum(far, 1)
            if 2 * turn < _TURNS
            else np.maximum(1 - (far / _BIWEIGHT_SDS) ** 2, 0) ** 2
        )
        weights = present * trust * (noise.min() / noise) ** 2
        normal = (weights.T @ products).reshape(-1, n_knots, n_knots) + stiffness * weights.mean()
        misfit = (weights * residuals).T @ basis - offsets.T @ stiffness * weights.mean()
        offsets += 1.2 * np.linalg.solve(normal, misfit[..., None])[..., 0].T
    errors = noise.min() * np.sqrt(np.median(np.linalg.inv(normal).diagonal(axis1=1, axis2=2), axis=0))
    return Curves(
        offsets - np.median(offsets, axis=1, keepdims=True), knots, None if knots is None else errors
    )


def _agreeing(additive: Array, fitted: Array, fewest: float, may_be_flat: bool) -> Array:
    """Along the axis on which rows disagree most, the rows that lie where they pile up.

    Flat rows agree to within their noise. Responders differ in strength, so that even most rows make no
    such peak. The peak is sought at one offset for all levels, around the fitted curves, and at zero.
    """
    given, residuals = _centred(additive), _centred(additive - fitted)
    n_rows, n_cols = given.shape
    unit = residuals / np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-30)
    axis = leading_axis(unit)
    by_chance = (1 + math.sqrt(n_cols / n_rows)) ** 2 / (n_cols - 1)
    if n_cols < 4 or np.mean((unit @ axis) ** 2) < 1.2 * by_chance:
        return np.ones(n_rows, bool)
    along = residuals @ axis
    variance = ((residuals - np.outer(along, axis)) ** 2).sum(axis=1) / (n_cols - 2)
    # A few samples say little about a row's noise, so it borrows from the typical row.
    noise = np.sqrt(((n_cols - 2) * variance + np.median(variance)) / (n_cols - 1)) + 1e-30
    places = given @ axis
    centres = np.quantile([places, along], np.linspace(0.02, 0.98, 33), axis=1).T
    tried = ((np.array([places, along])[:, None] - centres[..., None]) / noise).reshape(-1, n_rows)
    deviates = tried[normal_share(tried).argmax()]
    if may_be_flat and _flat_as_given(places, places - deviates * noise, noise, fewest):
        deviates = places / noise
    elif normal_share(deviates) < fewest:
        return np.full(n_rows, may_be_noisy_samples(axis))
    return np.asarray(np.abs(deviates) < _FLAT_SDS)


def may_be_noisy_samples(axis: Array) -> bool:
    """Whether a unit vector rests on about three samples or fewer."""
    return bool(1 / np.sum(axis**4) < _FEWEST_SAMPLES)


def _flat_as_given(places: Array, peaks: Array, noise: Array, fewest: float) -> bool:
    """Whether rows pile up at zero too. That shows on the side of zero away from the highest peak."""
    distances = np.abs(peaks) / noise
    telling = distances > _APART_SDS
    if telling.sum() < len(places) / 4:
        return False
    # The peak's own tail reaches there too, but it reaches as far on its other side.
    outwards = -np.sign(peaks) * places / noise
    beyond, mirrored = (each[telling & (each > 0)] for each in (outwards, -outwards - 2 * distances))
    if len(beyond) < ENOUGH_ROWS / 3:
        return False
    spilt = max(normal_share(mirrored) * len(mirrored), 0) if len(mirrored) else 0
    excess = 2 * (normal_share(beyond) * len(beyond) - spilt)
    return bool(excess > max(fewest * telling.sum(), 2 * math.sqrt(2 * len(beyond))))


def normal_share(deviates: Array) -> Array:
    """The share of them that are standard normal, above any even background: a Mexican hat's response."""
    squares = np.minimum(np.abs(deviates) / 1.5, 30) ** 2
    return np.asarray(np.mean((1 - squares) * np.exp(-squares / 2), axis=-1) / 0.576)


def _centred(values: Array) -> Array:
    return np.asarray(np.nan_to_num(values - mean(values, axis=1)[:, None]))


def _noise(residuals: Array, present: Array | None = None) -> Array:
    """Each row's SD, but never so small that a handful of rows would decide."""
    count = residuals.shape[1] if present is None else present.sum(axis=1)
    noise = 1.25 * np.abs(residuals).sum(axis=1) / np.maximum(count - 1, 1)
    least = np.quantile(noise, min(0.5, max(0.03, ENOUGH_ROWS / len(noise))))
    return np.asarray(np.maximum(noise, max(least, 1e-9 * noise.max(), 1e-30)))


def _knots(levels: Array) -> Array | None:
    n_knots = int(np.clip(len(levels) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
    # Closer together towards the ends, where rows thin out and curves bend.
    knots = np.unique(np.quantile(levels, 0.5 - 0.495 * np.cos(np.linspace(0, np.pi, n_knots))))
    return knots if len(knots) > 1 and len(levels) >= 2 * ENOUGH_ROWS else None


def _between(knots: Array, levels: Array) -> tuple[Array, Array]:
    levels = np.nan_to_num(levels)
    below = np.clip(np.searchsorted(knots, levels) - 1, 0, len(knots) - 2)
    return below, ((levels - knots[below]) / np.diff(knots)[below])[:, None]
