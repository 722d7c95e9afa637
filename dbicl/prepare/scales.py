"""The scale of a matrix's values, and arithmetic on the scale where its column effects add."""

from typing import Literal

import numpy as np

from dbicl.model.arrays import Array

Scale = Literal["additive", "multiplicative", "proportions"]

FAINT_MEAN_COUNT = 5.0
_CELLS_TO_JUDGE = 20_000


def judge_scale(sample: Array) -> tuple[Scale, bool]:
    """The scale on which a column effect acts, and whether the values are counts."""
    cells = np.sort(_some_cells(sample))
    if not cells.size:
        return "additive", False
    low, middle, high = cells[(np.array([0.01, 0.5, 0.99]) * cells.size).astype(int)]
    if cells[0] < 0:
        # Background subtraction leaves some intensities below zero.
        return "multiplicative" if middle > 0 and high - middle > 5 * (middle - low) else "additive", False
    # Estimated counts are fractions only where reads are shared between features.
    whole = np.mean(cells[cells > 0] % 1 == 0) > 0.7 if cells[-1] > 0 else False
    if cells[-1] <= 1 and not whole:
        return "proportions", False
    if high - middle > 2 * (middle - low):
        return "multiplicative", bool(whole)
    return "multiplicative" if np.mean(cells == 0) > 0.05 else "additive", False


def log_base(sample: Array) -> float | None:
    """The base, if the values are log(1 + count). Small counts tell, even after rounding in a file."""
    cells = _some_cells(sample)
    small = cells[(cells > 0) & (cells < 1.7)]
    if len(small) < 20 or cells.min() < 0 or (cells % 1 == 0).all():
        return None
    restored = {base: base**small for base in (2.0, np.e, 10.0)}
    return next(
        (base for base, each in restored.items() if (np.abs(each / np.rint(each) - 1) < 0.005).all()), None
    )


def _some_cells(sample: Array) -> Array:
    cells = sample.ravel()
    if cells.size > _CELLS_TO_JUDGE:
        cells = cells[np.random.default_rng(0).integers(cells.size, size=_CELLS_TO_JUDGE)]
    return np.asarray(cells[np.isfinite(cells)])


def to_additive(values: Array, scale: Scale) -> Array:
    """NaN where the scale has no place for a value."""
    if scale == "additive":
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values if scale == "multiplicative" else values / (1 - values))
    return only_finite(logs)


def shift(values: Array, offsets: Array, scale: Scale) -> Array:
    """Take away offsets that are on the additive scale, and stay on the scale of ``values``."""
    if scale == "additive":
        return np.asarray(values - offsets)
    factors = np.exp(offsets)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(
            values / (factors if scale == "multiplicative" else values + (1 - values) * factors)
        )


def only_finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def mean(values: Array, axis: int) -> Array:
    """Of the finite cells; NaN where there are none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.where(finite, values, 0).sum(axis=axis, dtype=np.float64) / finite.sum(axis=axis)
        )
