"""Estimates column effects robustly, so that biclusters do not move them."""

import math

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.scales import FAINT_MEAN_COUNT, mean

ENOUGH_ROWS = 30


def column_offsets(additive: Array) -> tuple[Array, float]:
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


def log_size_factors(counts: Array) -> tuple[Array, bool]:
    """And whether they differ beyond chance. From ratios, or from totals where counts are sparse."""
    level = mean(counts, axis=1)
    bright = (level >= 2 * FAINT_MEAN_COUNT) & (np.mean(counts == 0, axis=1) < 0.1)
    if bright.sum() >= ENOUGH_ROWS:
        offsets, error = column_offsets(np.log(np.maximum(counts[bright], 0.5)))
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


def _median(values: Array, axis: int) -> Array:
    """Of the cells that are not NaN; 0 where there are none. Sorting beats ``nanmedian`` many times over."""
    ordered = np.sort(np.moveaxis(values, axis, 1), axis=1)
    count, line = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    return np.asarray(np.nan_to_num((ordered[line, (count - 1) // 2] + ordered[line, count // 2]) / 2))
