"""Finds the scale of one modality and its column effects from a sample of rows, and removes those effects."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.options import Preparation
from dbicl.prepare.ranks import encode

Scale = Literal["additive", "multiplicative", "proportions"]

FAINT_MEAN_COUNT = 5.0
MOST_TIED_SHARE = 0.15
MOST_SINGLE_READS = 0.15
_ENOUGH_ROWS = 30
_CELLS_TO_JUDGE = 20_000


@dataclass(frozen=True)
class Correction:
    scale: Scale
    counts: bool
    offsets: Array | None = None
    """For each column, on the scale where effects add: the value, its log or its logit."""
    single_read: Array | None = None
    """What the least count became in each column, where counts arrive already scaled by depth."""

    def remove(self, values: Array) -> Array:
        return values if self.offsets is None else shift(values, self.offsets, self.scale)


def estimate(sample: Array, shifted: bool, preparation: Preparation) -> Correction:
    """``shifted`` says that the ranks show whole columns out of line."""
    scale, counts = _judge_scale(sample)
    choice = preparation.column_effects
    if choice == "keep":
        return Correction(scale, counts)
    if choice != "auto":
        scale, shifted = "additive" if choice == "subtract" else "multiplicative", True
    if counts and scale == "multiplicative":
        offsets, differ = _log_size_factors(only_finite(sample))
        return Correction(scale, counts, offsets if differ or shifted else None)
    if choice == "auto" and (single_read := _single_read(sample)) is not None:
        return Correction(scale, counts, single_read=single_read)
    if not shifted:
        return Correction(scale, counts)
    sample = only_finite(sample)
    # The look of the values can mislead: logs of counts have zeros and a long tail, as counts do.
    scales: set[Scale] = {scale, "additive"} if choice == "auto" else {scale}
    tried = [Correction(each, counts, _offsets(to_additive(sample, each))[0]) for each in sorted(scales)]
    return tried[0] if len(tried) == 1 else min(tried, key=lambda each: _left_over(each.remove(sample)))


def only_finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def _left_over(corrected: Array) -> float:
    """How far the columns are still out of line, within the brightest rows and within the next brightest."""
    ranks = encode(corrected[np.argsort(-mean(corrected, axis=1))])
    places = (
        np.where(ranks.codes == ranks.missing, np.nan, ranks.codes) / np.maximum(ranks.present, 1)[:, None]
    )
    tiers = np.split(places, [len(places) // 10, len(places) // 4, len(places) // 2])[:3]
    return float(sum(np.nansum((mean(tier, axis=0) - 0.5) ** 2) for tier in tiers))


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


def too_coarse(values: Array, correction: Correction, min_count: float | None, pooled: float) -> Array:
    """Rows with so few distinct values that a correction, and not the data, would decide their order.

    ``pooled`` samples go into each column of the search.
    """
    if correction.counts:
        floor = FAINT_MEAN_COUNT if min_count is None else min_count
        return np.asarray(mean(values, axis=1) * pooled < floor)
    if min_count == 0 or pooled > 1:
        return np.zeros(len(values), bool)
    if correction.single_read is not None:
        singles = (values == correction.single_read).sum(axis=1)
        return np.asarray(singles > MOST_SINGLE_READS * (np.abs(values) > 0).sum(axis=1))
    above_floor = encode(np.where(on_floor(values), np.nan, values))
    pairs = above_floor.present * (above_floor.present - 1.0) / 2
    return np.asarray(above_floor.tied_pairs > MOST_TIED_SHARE * pairs)


def on_floor(values: Array) -> Array:
    """Cells that tie for their row's least value: zeros, or a detection limit."""
    least = values == np.fmin.reduce(values, axis=1, keepdims=True)
    return np.asarray(least & (least.sum(axis=1, keepdims=True) > 1))


def mean(values: Array, axis: int) -> Array:
    """Of the finite cells; NaN where there are none."""
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.where(finite, values, 0).sum(axis=axis, dtype=np.float64) / finite.sum(axis=axis)
        )


def _median(values: Array, axis: int) -> Array:
    """Of the cells that are not NaN; 0 where there are none. Sorting beats ``nanmedian`` many times over."""
    ordered = np.sort(np.moveaxis(values, axis, 1), axis=1)
    count, line = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    return np.nan_to_num((ordered[line, (count - 1) // 2] + ordered[line, count // 2]) / 2)


def _judge_scale(sample: Array) -> tuple[Scale, bool]:
    """The scale on which a column effect acts, and whether the values are counts."""
    cells = sample.ravel()
    if cells.size > _CELLS_TO_JUDGE:
        cells = cells[np.random.default_rng(0).integers(cells.size, size=_CELLS_TO_JUDGE)]
    cells = np.sort(cells[np.isfinite(cells)])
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


def _offsets(additive: Array) -> tuple[Array, float]:
    """Column offsets, and their standard error.

    A bicluster moves a column's median, and in steady rows even that would show as a false order. So after a
    median polish, Tukey's biweight leaves out the cells that are far off, and trusts steady rows most.
    """
    offsets = np.zeros(additive.shape[1])
    additive = additive[np.fmax.reduce(additive, axis=1) > np.fmin.reduce(additive, axis=1)]
    if not len(additive):
        return offsets, math.inf
    for _ in range(2):
        residuals = additive - offsets
        residuals -= _median(residuals, axis=1)[:, None]
        offsets += (step := _median(residuals, axis=0))
    residuals -= step
    noise = 1.48 * _median(np.abs(residuals), axis=1)[:, None]
    typical = float(np.median(noise))
    if typical > 0:
        noise = np.maximum(noise, typical / 2)
        known, scaled = ~np.isnan(residuals) / noise**2, np.nan_to_num(residuals)
        for _ in range(3):
            weights = known * np.maximum(1 - (scaled / (3.5 * noise)) ** 2, 0) ** 2
            offsets += (
                step := 1.4 * (weights * scaled).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
            )
            scaled -= step
    return offsets - np.median(offsets), 1.25 * typical / math.sqrt(len(additive))


def _log_size_factors(counts: Array) -> tuple[Array, bool]:
    """And whether they differ by more than chance. The median of ratios, or totals where counts are sparse."""
    level = mean(counts, axis=1)
    bright = (level >= 2 * FAINT_MEAN_COUNT) & (np.mean(counts == 0, axis=1) < 0.1)
    if bright.sum() >= _ENOUGH_ROWS:
        offsets, error = _offsets(np.log(np.maximum(counts[bright], 0.5)))
        return offsets, bool(offsets.std() > max(0.01, 2 * error))
    counts, level = counts[level > 0], level[level > 0]
    if not len(counts):
        return np.zeros(counts.shape[1]), False
    # The fainter half decides, because a block of bright rows changes totals as depth would.
    fainter = level <= np.median(level)
    residuals = counts[fainter] - level[fainter, None]
    differ = np.sum(np.nansum(residuals, axis=0) ** 2) > 3 * np.nansum(residuals**2)
    expected = np.where(np.isnan(counts), 0, level[:, None]).sum(axis=0)
    offsets = np.log((np.nansum(counts, axis=0) + 0.5) / (expected + 0.5))
    return offsets - np.median(offsets), bool(differ)


def _single_read(sample: Array) -> Array | None:
    """Each column's least value other than zero, if it recurs down its column and differs between columns."""
    others = np.where(sample == 0, np.nan, sample)
    least = np.fmin.reduce(others, axis=0)
    repeats = (sample == least).sum(axis=0)
    recurs = np.median(repeats) >= max(3, 0.02 * np.median((others == others).sum(axis=0)))
    return least if recurs and len(np.unique(least)) > len(least) / 2 else None
