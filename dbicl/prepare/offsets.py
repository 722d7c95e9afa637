"""Fits column effects to the rows that are most precise, and tells flat rows from those that respond."""

import math
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.scales import centred, mean, median, unit_rows

ENOUGH_ROWS = 30
FEWEST_FLAT = 0.08
"""Where this share of rows is flat as given, the others respond, and are no sign of an offset."""
_MOSTLY_FLAT = 0.4
"""Where three responses do not exhaust the structure, and leave fewer rows than this, it is a cohort's."""
_ROWS_PER_KNOT, _MOST_KNOTS = 50, 12
_FLAT_SDS, _APART_SDS, _BIWEIGHT_SDS = 2.5, 1.5, 4.0


class Curves(NamedTuple):
    """Each column's effect as a function of a row's level: straight between ``knots``, and beyond them."""

    offsets: Array
    """Knots × columns."""
    knots: Array | None = None
    """Rising levels, or None for one offset at every level."""
    errors: Array | float = 0.0
    """The standard error of the offsets at each knot."""

    def at(self, levels: Array) -> Array:
        """Rows × columns."""
        return np.asarray(_basis(self.knots, levels) @ self.offsets)

    def error_at(self, levels: Array) -> Array:
        return np.asarray(np.linalg.norm(_basis(self.knots, levels) * self.errors, axis=1))


def fit_curves(additive: Array, by_level: bool, turns: int = 6) -> Curves:
    """A robust regression for each column, which leaves out a bicluster's cells and trusts steady rows."""
    levels, present = mean(additive, axis=1), ~np.isnan(additive)
    cells = (additive - levels[:, None]).astype(np.float32)
    knots = _knots(levels) if by_level else None
    basis = _basis(knots, levels)
    n_knots, products = basis.shape[1], (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    # A knot with few cells in some column follows its neighbours there.
    stiffness = np.diff(np.eye(n_knots)) @ np.diff(np.eye(n_knots)).T / 4 + 1e-9 * np.eye(n_knots)
    offsets = np.tile(median(cells, axis=0).astype(float), (n_knots, 1))
    for turn in range(turns):
        residuals = cells - basis @ offsets.astype(np.float32)
        residuals = np.where(present, residuals - median(residuals, axis=1)[:, None], 0)
        noise = 1.25 * np.abs(residuals).sum(axis=1) / np.maximum(present.sum(axis=1) - 1, 1)
        # A handful of very steady rows must not decide.
        least = max(
            np.quantile(noise, np.clip(ENOUGH_ROWS / len(noise), 0.03, 0.5)), 1e-9 * noise.max(), 1e-30
        )
        noise = np.maximum(noise / least, 1).astype(np.float32)[:, None]
        far = np.abs(residuals) / (noise * np.float32(least))
        # Huber's weights come first, since the biweight would abandon a column that starts far off.
        trust = (
            1 / np.maximum(far, 1) if 2 * turn < turns else (1 - np.minimum(far / _BIWEIGHT_SDS, 1) ** 2) ** 2
        )
        weights = present * trust / noise**2
        normal = (weights.T @ products).reshape(-1, n_knots, n_knots) + stiffness * weights.mean()
        misfit = (weights * residuals).T @ basis - offsets.T @ stiffness * weights.mean()
        offsets += 1.2 * np.linalg.solve(normal, misfit[..., None])[..., 0].T
    errors = least * np.sqrt(np.median(np.linalg.inv(normal).diagonal(axis1=1, axis2=2), axis=0))
    return Curves(offsets - np.median(offsets, axis=1, keepdims=True), knots, errors)


def flat_rows(additive: Array, by_level: bool, may_be_flat: bool = True) -> Array | None:
    """Those that follow none of up to three responses. None for a cohort, where nearly all rows have biology.

    ``may_be_flat`` prefers the rows that are flat as given. Among counts of unequal depth, none are.
    """
    levels, flat = mean(additive, axis=1), np.ones(len(additive), bool)
    for _ in range(3):
        fitted = fit_curves(additive[flat], by_level, turns=2).at(levels[flat])
        agreeing = _agreeing(
            centred(additive[flat]), centred(additive[flat] - fitted), FEWEST_FLAT / flat.mean(), may_be_flat
        )
        if agreeing.mean() > 0.97 or flat.sum() < ENOUGH_ROWS:
            return flat
        if agreeing.sum() < ENOUGH_ROWS:
            return None
        flat[flat] = agreeing
    return flat if flat.mean() >= _MOSTLY_FLAT else None


def leading_axis(rows: Array) -> Array:
    """The unit vector along which these rows vary most, by power iteration from the most typical of a few."""
    axis = rows[np.square(rows @ rows[:32].T).sum(axis=0).argmax()]
    for _ in range(12):
        axis = unit_rows((rows @ axis)[None] @ rows)[0]
    return np.asarray(axis)


def may_be_noisy_samples(axis: Array) -> bool:
    """Whether a unit vector rests on about three samples or fewer."""
    return bool(1 / np.sum(axis**4) < 3.6)


def normal_share(deviates: Array) -> Array:
    """The share of them that are standard normal, above any even background: a Mexican hat's response."""
    squares = np.minimum(np.abs(deviates) / 1.5, 12) ** 2
    return np.asarray(
        ((1 - squares) * np.exp(-squares / 2)).sum(axis=-1) / 0.576 / max(deviates.shape[-1], 1)
    )


def _agreeing(given: Array, residuals: Array, fewest: float, may_be_flat: bool) -> Array:
    """Along the axis on which rows disagree most, the rows that lie where they pile up.

    Flat rows agree to within their noise. Responders differ in strength, so that even most rows make no
    such peak. The peak is sought at one offset for all levels, around the fitted curves, and at zero.
    """
    (n_rows, n_cols), unit = given.shape, unit_rows(residuals)
    axis = leading_axis(unit)
    if n_cols < 4:
        return np.ones(n_rows, bool)
    agree = np.mean((unit @ axis) ** 2) < 1.2 * (1 + math.sqrt(n_cols / n_rows)) ** 2 / (n_cols - 1)
    if agree:
        # Responders that were scaled to one SD do agree, and only the flat rows tell them from an offset.
        axis = unit_rows(np.mean(given - residuals, axis=0)[None])[0]
    places = np.array([given @ axis, residuals @ axis])
    squares = np.square(residuals - np.outer(places[1], axis)).sum(axis=1)
    # A few samples say little about a row's noise, so it borrows from the typical row.
    noise = np.sqrt((squares + np.median(squares) / (n_cols - 2)) / (n_cols - 1)) + 1e-30
    centres = np.quantile(places, np.linspace(0.02, 0.98, 33), axis=1).T
    tried = ((places[:, None] - centres[..., None]) / noise).reshape(-1, n_rows)
    deviates, as_given = tried[normal_share(tried).argmax()], places[0] / noise
    if may_be_flat and _pile_up_at_zero(as_given, as_given - deviates, fewest):
        deviates = as_given
    elif agree or normal_share(deviates) < fewest:
        return np.full(n_rows, agree or may_be_noisy_samples(axis))
    return np.asarray(np.abs(deviates) < _FLAT_SDS)


def _pile_up_at_zero(places: Array, peaks: Array, fewest: float) -> bool:
    """Both in SDs of each row's noise. It shows on the side of zero away from the highest peak."""
    telling = np.abs(peaks) > _APART_SDS
    outwards = -np.sign(peaks) * places
    # The peak's own tail reaches there too, but it reaches as far on its other side.
    beyond, mirrored = (each[telling & (each > 0)] for each in (outwards, -outwards - 2 * np.abs(peaks)))
    excess = 2 * (normal_share(beyond) * len(beyond) - max(normal_share(mirrored) * len(mirrored), 0))
    is_clear = telling.mean() >= 1 / 4 and len(beyond) >= ENOUGH_ROWS / 3
    return bool(is_clear and excess > max(fewest * telling.sum(), 2 * math.sqrt(2 * len(beyond))))


def _knots(levels: Array) -> Array | None:
    n_knots = int(np.clip(len(levels) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
    # Closer together towards the ends, where rows thin out and curves bend.
    knots = np.unique(np.quantile(levels, 0.5 - 0.495 * np.cos(np.linspace(0, np.pi, n_knots))))
    return knots if len(knots) > 1 and len(levels) >= 2 * ENOUGH_ROWS else None


def _basis(knots: Array | None, levels: Array) -> Array:
    """Rows × knots: the weight of each knot's offsets at each level."""
    if knots is None:
        return np.ones((len(levels), 1), np.float32)
    below = np.clip(np.searchsorted(knots, levels) - 1, 0, len(knots) - 2)
    onward = ((np.nan_to_num(levels) - knots[below]) / np.diff(knots)[below])[:, None]
    return np.asarray(
        np.eye(len(knots))[below] * (1 - onward) + np.eye(len(knots))[below + 1] * onward, np.float32
    )
