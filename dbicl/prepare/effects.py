"""Decides, from a sample of one modality's rows, what must be done about its column effects."""

from dataclasses import dataclass, replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.bands import count_bands, has_offsets
from dbicl.prepare.offsets import ENOUGH_ROWS, column_offsets, log_size_factors
from dbicl.prepare.options import Preparation
from dbicl.prepare.ranks import encode
from dbicl.prepare.scales import Scale, judge_scale, log_base, mean, only_finite, shift, to_additive

_MOST_TIERS = 8


@dataclass(frozen=True)
class Correction:
    scale: Scale
    counts: bool
    offsets: Array | None = None
    """For each column, on the scale where effects add: the value, its log or its logit."""
    levels: Array | None = None
    """Where offsets change with a row's mean: the rising means at which ``offsets`` has a line each."""
    single_read: Array | None = None
    """What the least count became in each column, where counts arrive already scaled by depth."""
    constant: Array | None = None
    """Columns that hold one value throughout, and are treated as missing."""
    logged: float | None = None
    """The base, where the values arrive as log(1 + count)."""

    def restore(self, values: Array) -> Array:
        """The values that the effects act on."""
        values = _without(values, self.constant)
        return values if self.logged is None else np.rint(self.logged**values - 1)

    def remove(self, values: Array) -> Array:
        if self.offsets is None:
            return values
        if self.levels is None:
            return shift(values, self.offsets, self.scale)
        level = np.nan_to_num(mean(values, axis=1))
        below = np.clip(np.searchsorted(self.levels, level) - 1, 0, len(self.levels) - 2)
        onward = ((level - self.levels[below]) / np.diff(self.levels)[below])[:, None]
        return shift(
            values, self.offsets[below] * (1 - onward) + self.offsets[below + 1] * onward, self.scale
        )


def estimate(sample: Array, shifted: bool, preparation: Preparation) -> Correction:
    """``shifted`` says that the ranks show whole columns out of line."""
    constant = None if preparation.column_effects == "keep" else _constant_columns(sample)
    if constant is not None:
        sample = _without(sample, constant)
        shifted = _out_of_line(sample)
    return replace(_estimate(sample, shifted, preparation.column_effects), constant=constant)


def _estimate(sample: Array, shifted: bool, choice: str) -> Correction:
    scale, counts = judge_scale(sample)
    if choice == "keep":
        return Correction(scale, counts)
    if choice != "auto":
        scale, shifted = "additive" if choice == "subtract" else "multiplicative", True
    if counts and scale == "multiplicative":
        offsets, differ = log_size_factors(only_finite(sample))
        return Correction(scale, counts, offsets if differ or shifted else None)
    if choice != "auto":
        return Correction(scale, counts, column_offsets(to_additive(only_finite(sample), scale))[0])
    if (base := log_base(sample)) is not None:
        logs = Correction("multiplicative", True, logged=base)
        offsets, differ = log_size_factors(only_finite(logs.restore(sample)))
        return replace(logs, offsets=offsets) if differ or shifted else Correction(scale, counts)
    if (single_read := _single_read(sample)) is not None:
        bright = sample[~(sample == single_read).any(axis=1)]
        shifted = len(bright) >= ENOUGH_ROWS and _out_of_line(bright)
        return replace(_best_offsets(bright, scale, counts, shifted), single_read=single_read)
    return _best_offsets(sample, scale, counts, shifted)


def _best_offsets(sample: Array, scale: Scale, counts: bool, shifted: bool) -> Correction:
    """None where the columns are in line. Otherwise the simplest that bring them into line."""
    tiers = _tiers(sample)
    if not (
        shifted or (tiers and scale == "additive" and _out_of_line(tiers[0]) and _out_of_line(tiers[-1]))
    ):
        return Correction(scale, counts)
    # The look of the values can mislead: a long tail may be the rows' levels and not the noise.
    sample, scales = only_finite(sample), sorted({scale, "additive"})
    tried = [Correction(each, counts, column_offsets(to_additive(sample, each))[0]) for each in scales]
    if not tiers:
        return tried[scales.index(scale)]
    best = min(tried, key=lambda each: _left_over(each, tiers))
    if not any(_out_of_line(best.remove(tier)) for tier in tiers):
        return best
    levels = np.array([np.median(mean(tier, axis=1)) for tier in tiers])
    by_level = Correction("additive", counts, np.stack([column_offsets(tier)[0] for tier in tiers]), levels)
    return (
        by_level
        if np.diff(levels).all() and 2 * _left_over(by_level, tiers) < _left_over(best, tiers)
        else best
    )


def _without(values: Array, columns: Array | None) -> Array:
    return (
        values if columns is None else np.where(np.isin(np.arange(values.shape[1]), columns), np.nan, values)
    )


def _constant_columns(sample: Array) -> Array | None:
    """Failed samples, or a constant filled in. Only where other columns are far from constant."""
    least = np.fmin.reduce(sample, axis=0)
    constant = np.flatnonzero(least == np.fmax.reduce(sample, axis=0))
    return constant if len(constant) and np.median((sample > least).sum(axis=0)) >= 20 else None


def _tiers(sample: Array) -> list[Array]:
    """The rows in a few tiers from dim to bright, if they differ in level and are enough."""
    n_tiers = min(_MOST_TIERS, len(sample) // (3 * ENOUGH_ROWS))
    if n_tiers < 2:
        return []
    few = only_finite(sample[:: 1 + len(sample) // 256])
    levels = mean(few, axis=1)
    between, within = mean(np.abs(levels - mean(levels, axis=0)), axis=0), np.abs(few - levels[:, None])
    if not between > mean(within.ravel(), axis=0):
        return []
    sample = only_finite(sample)
    sample = sample[np.fmax.reduce(sample, axis=1) > np.fmin.reduce(sample, axis=1)]
    tiers = np.array_split(sample[np.argsort(mean(sample, axis=1), kind="stable")], n_tiers)
    return tiers if len(tiers[-1]) >= ENOUGH_ROWS else []


def _out_of_line(rows: Array) -> bool:
    return has_offsets(count_bands(encode(rows), 1)[0])


def _left_over(correction: Correction, tiers: list[Array]) -> float:
    """How far the columns are still out of line, within each tier of the brighter half."""
    total = 0.0
    for tier in tiers[len(tiers) // 2 :]:
        ranks = encode(correction.remove(tier))
        places = np.where(ranks.codes == ranks.missing, np.nan, ranks.codes + 0.5)
        total += np.nansum((mean(places / np.maximum(ranks.present, 1)[:, None], axis=0) - 0.5) ** 2)
    return float(total)


def _single_read(sample: Array) -> Array | None:
    """Each column's least value other than zero, if it recurs down its column and differs between columns."""
    others = np.where(sample == 0, np.nan, sample)
    least = np.fmin.reduce(others, axis=0)
    repeats = (sample == least).sum(axis=0)
    recurs = np.median(repeats) >= max(3, 0.02 * np.median((others == others).sum(axis=0)))
    return least if recurs and len(np.unique(least)) > len(least) / 2 else None
