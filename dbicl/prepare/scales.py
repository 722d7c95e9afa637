"""The scale of a matrix's values, and arithmetic on the scale where its column effects add."""

from typing import Literal

import numpy as np

from dbicl.model.arrays import Array

Scale = Literal["additive", "multiplicative", "proportions"]

SD_PER_MAD = 1.4826
FAINT_MEAN_COUNT = 5.0
_LARGEST_LOG = 40
_CELLS_TO_JUDGE = 20_000


def judge_scale(sample: Array) -> tuple[Scale, bool]:
    """The scale on which a column effect acts, and whether the values are counts."""
    cells = np.sort(some_cells(sample))
    if not cells.size or not ((cells > cells[0]) & (cells < cells[-1])).any():
        return "additive", False
    low, middle, high = cells[(np.array([0.01, 0.5, 0.99]) * cells.size).astype(int)]
    if cells[0] < 0:
        return "multiplicative" if are_intensities(cells) else "additive", False
    # Estimated counts are fractions only where reads are shared between features.
    whole = np.mean(cells[cells > 0] % 1 == 0) > 0.7 if cells[-1] > 0 else False
    if cells[-1] <= 1 and not whole:
        return "proportions", False
    long_tail = high - middle > 2 * (middle - low)
    if long_tail and whole:
        return "multiplicative", True
    if np.mean(cells <= cells[0] + 1e-6) > 0.01:
        return "multiplicative" if high > _LARGEST_LOG and (long_tail or cells[0] == 0) else "additive", False
    return "multiplicative" if long_tail else "additive", False


def are_intensities(cells: Array) -> bool:
    """Whether they have a very long right tail, and few lie below zero, as background subtraction leaves."""
    low, quartile, middle, high = np.quantile(cells, [0.01, 0.25, 0.5, 0.99])
    return bool(middle > max(0, -quartile) and high - middle > 5 * (middle - low))


def log_base(sample: Array) -> float | None:
    """The base, if the values are log(1 + count). Small counts tell, even after rounding in a file."""
    if (sample[:64] < 0).any():
        return None
    small = sample[(sample > 0) & (sample < 3.5)][:2000]
    if np.sum(small < 1.7) < 20 or (some_cells(sample) % 1 == 0).all():
        return None
    for base in 2.0, np.e, 10.0:
        restored = np.rint(base**small)
        if restored.min() == 2 and (np.abs(base**small / restored - 1) < 0.005).all():
            return base
    return None


def some_cells(sample: Array) -> Array:
    cells = some_columns(sample[: max(256, _CELLS_TO_JUDGE // sample.shape[1])])
    return np.asarray(cells[np.isfinite(cells)])


def some_columns(rows: Array) -> Array:
    """Enough of them to decide by."""
    return rows[:, :: 1 + rows.shape[1] // 8192]


def some_rows(rows: Array) -> Array:
    """Enough of them to tell a shift that matters from chance."""
    return rows[: max(2048, 2**18 // rows.shape[1])]


def varied_rows(rows: Array) -> Array:
    varied = np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)
    return rows if varied.all() else rows[varied]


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
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def mean(values: Array, axis: int) -> Array:
    """Of the finite cells; NaN where there are none."""
    finite = np.isfinite(values)
    if finite.all() and values.size:
        return np.asarray(values.mean(axis=axis, dtype=np.float64))
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.where(finite, values, 0).sum(axis=axis, dtype=np.float64) / finite.sum(axis=axis)
        )


def median(values: Array, axis: int) -> Array:
    """Of the cells that are not NaN; 0 where there are none. Sorting beats ``nanmedian`` many times over."""
    ordered = np.sort(np.moveaxis(values, axis, 1), axis=1)
    count, line = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    return np.asarray(np.nan_to_num((ordered[line, (count - 1) // 2] + ordered[line, count // 2]) / 2))


def class_means(values: Array, classes: Array) -> Array:
    """Rows × classes, of the cells that are present. A class of equal cells keeps exactly their value."""
    order = np.argsort(classes, kind="stable")
    starts = np.flatnonzero(np.diff(classes[order], prepend=-1))
    cells = values[:, order]
    present = ~np.isnan(cells)
    least, most = np.fmin.reduceat(cells, starts, axis=1), np.fmax.reduceat(cells, starts, axis=1)
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.where(present, cells, 0), starts, axis=1, dtype=np.float64)
        return np.where(
            least == most, least, totals / np.add.reduceat(present, starts, axis=1, dtype=np.int64)
        )


def rounding_step(sample: Array) -> float | None:
    """The step between neighbouring values, if it is coarse beside the typical row's spread."""
    gaps = np.diff(np.unique(some_cells(sample)))
    step = float(np.quantile(gaps, 0.25)) if len(gaps) else 0.0
    is_coarse = step > 0.1 * np.median(np.nan_to_num(spreads(some_columns(sample[:256]))))
    return step if is_coarse and np.mean(np.abs(gaps / step - 1) < 1e-3) > 0.5 else None


def centred(rows: Array) -> Array:
    """On each row's mean, with 0 for a missing cell."""
    return np.where(np.isfinite(rows), rows - mean(rows, axis=1)[:, None], 0)


def unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.sqrt(np.einsum("rc,rc->r", rows, rows)), 1e-30)[:, None])


def spreads(rows: Array) -> Array:
    """Each row's mean distance from its mean."""
    return mean(np.abs(rows - mean(rows, axis=1)[:, None]), axis=1)
