"""Decides, from a sample of one modality's rows, how its values must be corrected."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.bands import shift_of
from dbicl.prepare.censoring import commonest_in_rows, failed_samples, find_censoring, missing_code
from dbicl.prepare.copies import constant_columns, repeated_columns
from dbicl.prepare.correction import Correction, multiples_of
from dbicl.prepare.limits import with_clearance
from dbicl.prepare.offsets import ENOUGH_ROWS, Curves, fit_curves, flat_rows, leading_axis
from dbicl.prepare.ranks import encode, rows_of
from dbicl.prepare.scales import (
    FAINT_MEAN_COUNT,
    centred,
    judge_scale,
    log_base,
    mean,
    only_finite,
    rounding_step,
    some_columns,
    some_rows,
    spreads,
    to_additive,
    unit_rows,
    varied_rows,
)

_NEGLIGIBLE, _OUT_OF_LINE, _LARGE = 0.04, 0.12, 0.25
"""Shifts of the columns, in SDs of a row's ranks: one that may stay after a fit, one that must go, and one
that must go even in a cohort, where a smaller one may be biology."""


def estimate(sample: Array, choice: str) -> Correction:
    """``sample`` holds distinct rows in a random order, and ``choice`` is the value of ``column_effects``."""
    code = None if choice == "keep" else missing_code(sample)
    sample = sample if code is None else np.where(sample == code, np.nan, sample)
    correction, sample = Correction(*judge_scale(sample), missing_code=code), varied_rows(sample)
    if not len(sample):
        return correction
    correction = replace(correction, repeated_samples=repeated_columns(sample, correction.scale))
    if choice == "keep":
        return correction
    correction = replace(correction, constant_samples=constant_columns(sample, correction.scale))
    sample, forced = only_finite(sample), choice != "auto"
    correction = replace(correction, dimmest_seen=failed_samples(correction.measured(some_rows(sample))))
    if forced:
        correction = replace(correction, scale="additive" if choice == "subtract" else "multiplicative")
    elif (base := log_base(sample)) is not None:
        as_counts = _for_counts(
            replace(correction, scale="multiplicative", counts=True, log_base=base), sample
        )
        if as_counts.curves is not None:
            return as_counts
    if correction.counts and correction.scale == "multiplicative":
        return _for_counts(correction, sample, forced)
    return _for_measurements(replace(correction, counts=False), sample, forced)


def _for_counts(correction: Correction, sample: Array, forced: bool = False) -> Correction:
    """Size factors, if they differ beyond chance: from ratios, or from totals where counts are sparse."""
    counts = correction.measured(sample)
    level = mean(counts, axis=1)
    bright = (level >= 2 * FAINT_MEAN_COUNT) & (np.mean(counts == 0, axis=1) < 0.1)
    if bright.sum() >= ENOUGH_ROWS:
        logs = np.log(np.maximum(counts[bright], 0.5))
        flat = flat_rows(logs, by_level=False, may_be_flat=False)
        curves = fit_curves(logs if flat is None else logs[flat], by_level=False)
        differ = curves.offsets.std() > max(0.01, 2 * np.max(curves.errors))
    else:
        # The fainter half decides, because a block of bright rows changes totals as depth would.
        residuals = centred(counts[level <= np.nanmedian(level)])
        differ = np.sum(residuals.sum(axis=0) ** 2) > 3 * np.sum(residuals**2)
        logs = np.log((np.nansum(counts, axis=0) + 0.5) / (np.nan_to_num(level) @ ~np.isnan(counts) + 0.5))
        curves = Curves(logs[None] - np.median(logs))
    return replace(correction, curves=curves if differ or forced else None)


def _for_measurements(correction: Correction, sample: Array, forced: bool) -> Correction:
    """Find what is censored, then the column effects in the rest, then how near a limit is too near."""
    step = rounding_step(sample)
    if step and not forced and np.nanmax(sample) - np.nanmin(sample) <= step:
        return correction  # Flags have no level to shift.
    limits, imputed = find_censoring(correction.measured(sample), coarse=step is not None)
    correction = replace(correction, step=step, limits=limits, imputed=imputed)
    measured = correction.measured(sample)
    if len(rows := _least_censored(measured, correction)):
        correction = _with_effects(correction, rows, forced)
    if limits and step is None:
        few = some_rows(measured)
        limits = tuple(with_clearance(each, few, correction.without_effects(few)) for each in limits)
    shifted = correction.curves is not None
    return replace(
        correction, limits=tuple(each for each in limits if each.clearance or each.is_uneven or shifted)
    )


def _least_censored(measured: Array, correction: Correction) -> Array:
    """Censored cells say nothing of offsets, and the rest of a much censored row is a biased sample."""
    rows = correction.uncensored(measured)
    few = some_columns(rows[:256])
    if (
        correction.step is None
        and np.mean(commonest_in_rows(few).sum(axis=1) > 2 + few.shape[1] / 100) > 0.02
    ):
        rows = np.where(commonest_in_rows(rows), np.nan, rows)
    if rows is not measured:
        shares = np.mean(np.isnan(rows) > np.isnan(measured), axis=1)
        rows = rows[shares <= max(0.05, np.quantile(shares, 0.2))]
    return varied_rows(rows)


def _with_effects(correction: Correction, rows: Array, forced: bool) -> Correction:
    """The simplest that bring the flat rows into line, or none if they are in line as given."""
    additive = to_additive(correction.unrounded(rows), correction.scale)
    usable = np.isfinite(additive).sum(axis=1) > 1
    if not usable.any():
        return correction
    rows, additive = (rows, additive) if usable.all() else (rows[usable], additive[usable])
    judged = some_columns(additive)
    by_level = not forced and _have_levels(judged)
    if not (forced or by_level or _misfit(rows) > _OUT_OF_LINE):
        return correction
    # A few rows are enough to tell a cohort.
    flat = flat_rows(judged[: max(400, 2**17 // rows.shape[1])], by_level)
    if flat is not None and len(flat) < len(rows):
        flat = flat_rows(judged, by_level)
    if forced:
        return replace(correction, curves=fit_curves(additive if flat is None else additive[flat], by_level))
    if flat is None:
        # What the rows of one level share may be biology, as a gained chromosome arm is.
        is_large = shift_of(encode(some_columns(some_rows(rows)))) > _LARGE
        return next(_models(correction, rows, slice(None), by_level=False)) if is_large else correction
    # The most variable rows may hold a bicluster, which no model should be judged by.
    spread = spreads(judged[flat])
    steady = rows[flat][spread <= np.quantile(spread, 0.85)]
    best, least = correction, 0.8 * _misfit(steady)
    for model in _models(correction, rows, flat, by_level) if least > 0.8 * _OUT_OF_LINE else ():
        assert model.curves is not None
        left = _misfit(model.without_effects(steady)) * (1 if model.curves.knots is None else 1.3)
        best, least = (model, left) if left < least else (best, least)
        if least < _NEGLIGIBLE:
            break
    return best


def _models(correction: Correction, rows: Array, flat: Array | slice, by_level: bool) -> Iterator[Correction]:
    """The look of the values can mislead: a long tail may be the rows' levels and not their noise."""
    for scale in dict.fromkeys([correction.scale, "additive"]):
        additive = to_additive(correction.unrounded(rows), scale)
        curves = fit_curves(additive[flat], by_level=False)
        own_multiples = scale == "additive" and _have_own_multiples(additive, curves.offsets)
        if own_multiples:
            # Rows that are scaled back to one multiple show the offsets undistorted.
            multiples = multiples_of(additive[flat], curves.offsets)
            clear = multiples >= np.median(multiples[multiples > 0])
            curves = fit_curves(additive[flat][clear] / multiples[clear, None], by_level=False)
        yield replace(correction, scale=scale, curves=curves, own_multiples=own_multiples)
        if by_level:
            yield replace(correction, scale=scale, curves=fit_curves(additive[flat], by_level=True))


def _have_own_multiples(rows: Array, offsets: Array) -> bool:
    """Whether rows are z-scores, or were centred and now differ most in how much of the offsets they show."""
    few = rows[:512].astype(float)
    sizes = np.sqrt(mean(few**2, axis=1))
    if np.median(np.abs(mean(few, axis=1)) / sizes) > 0.02:
        return False
    along = leading_axis(unit_rows(centred(few - offsets))) @ unit_rows(centred(offsets))[0]
    return bool(np.mean(np.abs(sizes - 0.95) < 0.1) > 0.6 or abs(along) > 0.95)


def _misfit(rows: Array) -> float:
    """The greatest shift of the columns: in all rows, in those of one level, or in the steadiest."""
    rows = some_columns(some_rows(rows))
    ranks, tiers = encode(rows), [np.arange(len(rows))]
    if len(rows) >= 2 * ENOUGH_ROWS:
        low, middle = np.quantile(np.nan_to_num(spreads(rows[:256])), [0.03, 0.5])
        # Among rows that differ in spread by chance alone, the steadiest may be a bicluster.
        if low < middle * min(0.7, np.exp(-2.2 / np.sqrt(rows.shape[1]))):
            order = np.argsort(spreads(rows), kind="stable")
            tiers += [order[: max(ENOUGH_ROWS, len(rows) // parts)] for parts in (8, 64)]
        if _have_levels(rows):
            order = np.argsort(mean(rows, axis=1), kind="stable")
            tiers += np.array_split(order, np.clip(len(rows) // (3 * ENOUGH_ROWS), 2, 8))
            tiers += [order[: 2 * ENOUGH_ROWS], order[-2 * ENOUGH_ROWS :]]
    return max(shift_of(rows_of(ranks, tier)) for tier in tiers)


def _have_levels(rows: Array) -> bool:
    """Whether rows differ in level, and in every column. In ratios to a control, a level is a response."""
    few = rows[:400]
    if spreads(mean(few, axis=1)[None])[0] <= np.nanmedian(spreads(few)):
        return False
    n_present = np.isfinite(few).sum(axis=0)
    widths = np.sort(spreads(few.T[n_present >= 0.8 * n_present.max()]))
    return bool(widths[len(widths) // 50] > widths[-1 - len(widths) // 50] / 2)
