"""Decides, from a sample of one modality's rows, how its values must be corrected."""

from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.bands import band_bias, bands_of, has_offsets, shift_of
from dbicl.prepare.censoring import commonest_in_rows, find_censoring
from dbicl.prepare.copies import off_scale_columns, unusable_columns
from dbicl.prepare.correction import Correction
from dbicl.prepare.limits import with_clearance
from dbicl.prepare.offsets import ENOUGH_ROWS, Curves, fit_curves, fit_flat_rows, log_size_factors
from dbicl.prepare.ranks import encode, rows_of
from dbicl.prepare.scales import (
    are_z_scores,
    judge_scale,
    log_base,
    mean,
    only_finite,
    rounding_step,
    rows_to_fit,
    some_rows,
    spreads,
    to_additive,
)

_MOST_TIERS = 8
_QUIET_SHARE = 0.85
_FEW_COLUMNS = 32
_MARKED_BIAS = 0.25
_OUT_OF_LINE, _NEGLIGIBLE = 0.15, 0.05
"""Shifts of the columns, in SDs of a row's ranks: one that must go, and one that may stay after a fit."""


def estimate(sample: Array, choice: str) -> Correction:
    """``sample`` holds distinct rows in a random order, and ``choice`` is the value of ``column_effects``."""
    correction = Correction(*judge_scale(sample))
    varied = np.fmax.reduce(sample, axis=1) > np.fmin.reduce(sample, axis=1)
    if not varied.any():
        return correction
    sample = sample if varied.all() else sample[varied]
    constant, copies = unusable_columns(sample)
    if choice == "keep":
        return replace(correction, copies=copies)
    if correction.scale == "additive":
        constant += off_scale_columns(sample)
    correction, forced = replace(correction, constant=constant, copies=copies), choice != "auto"
    if forced:
        correction = replace(correction, scale="additive" if choice == "subtract" else "multiplicative")
    elif (base := log_base(sample)) is not None:
        as_counts = _for_counts(replace(correction, scale="multiplicative", counts=True, logged=base), sample)
        if as_counts.curves is not None:
            return as_counts
    if correction.counts and correction.scale == "multiplicative":
        return _for_counts(correction, sample, forced)
    return _for_measurements(replace(correction, counts=False), only_finite(sample), forced)


def _for_measurements(correction: Correction, sample: Array, forced: bool) -> Correction:
    """Find what is censored, then the column effects in the rest, then how near a limit is too near."""
    ranks = encode(sample[:256])
    step = rounding_step(sample, ranks)
    if step and not forced and np.nanmax(sample) - np.nanmin(sample) <= step:
        return correction  # Flags have no level to shift.
    censoring = find_censoring(correction.measured(sample), coarse=step is not None)
    correction = replace(correction, step=step, censoring=censoring)
    rows = measured = correction.measured(sample)
    plateaus = step is None and np.mean(ranks.tied_pairs >= 3) > 0.02
    if correction.changes_anything or plateaus:
        # Censored cells say nothing of offsets, and the rest of a much censored row is a biased sample.
        censored = correction.censored(measured) | (plateaus and commonest_in_rows(measured))
        shares = censored.mean(axis=1)
        rows = np.where(censored, np.nan, measured)[shares <= max(0.05, np.quantile(shares, 0.2))]
        rows = rows[np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)]
    ranks = encode(rows)
    large = len(rows) > 0 and has_offsets(ranks)
    # Where every row has biology, only an offset that shows in all of them is surely none of it.
    if len(rows) and (
        forced
        or large
        or ((_out_of_line(rows, ranks) or _is_split(ranks)) and not _is_cohort(rows, correction))
    ):
        correction = _with_curves(correction, rows, forced, large)
        if correction.curves is not None and correction.curves.knots is None and not forced:
            correction = replace(correction, standardised=are_z_scores(sample))
    limits = censoring.limits
    if limits and step is None:
        measured = rows_to_fit(measured)
        limits = tuple(
            with_clearance(each, measured, correction.without_effects(measured)) for each in limits
        )
    shifted = correction.curves is not None
    limits = tuple(each for each in limits if each.clearance or each.is_uneven or (shifted and each.shared))
    return replace(correction, censoring=censoring._replace(limits=limits))


def _for_counts(correction: Correction, sample: Array, forced: bool = False) -> Correction:
    counts = only_finite(correction.measured(sample))
    offsets, differ = log_size_factors(counts)
    return replace(correction, curves=Curves(offsets) if differ or forced else None)


def _with_curves(correction: Correction, rows: Array, forced: bool, large: bool) -> Correction:
    """The simplest that bring the flat rows into line, or none if they are in line as given."""
    rows, unrounded = rows_to_fit(rows), correction.unrounded(rows_to_fit(rows))
    tried = []
    # The look of the values can mislead: a long tail may be the rows' levels and not the noise.
    for scale in dict.fromkeys([correction.scale] if forced else [correction.scale, "additive"]):
        additive = to_additive(unrounded, scale)
        usable = np.isfinite(additive).sum(axis=1) > 1
        if not usable.any():
            continue
        by_level = not forced and _have_levels(additive[usable])
        fit = fit_flat_rows(additive[usable], by_level)
        flat, curves = rows[usable][fit.rows], [fit.curves]
        if forced:
            return replace(correction, curves=fit.curves)
        # Where every row has biology, only an offset that shows in all of them is surely none of it.
        if (fit.is_cohort and not large) or not _out_of_line(flat, encode(flat)):
            return correction
        if by_level:
            # Without flat rows to go by, what the rows of one level share may be biology, as a gained arm is.
            curves = [fit_curves(additive[usable][fit.rows], by_level=False), *curves[: not fit.is_cohort]]
        # The loudest rows may hold a bicluster, which no curve should be judged by.
        loudness = np.nan_to_num(spreads(additive[usable][fit.rows]))
        flat = flat[loudness <= np.quantile(loudness, _QUIET_SHARE)]
        for each in curves:
            corrected = replace(correction, scale=scale, curves=each)
            after = corrected.without_effects(flat)
            left = max(shift_of(tier) for tier in _tiers(after, encode(after)))
            tried.append((left * (1 if each.knots is None else 1.4), corrected))
            if tried[-1][0] < _NEGLIGIBLE:
                return corrected
    return min(tried, key=lambda each: each[0])[1] if tried else correction


def _is_cohort(rows: Array, correction: Correction) -> bool:
    additive = to_additive(some_rows(rows, max(400, 2**16 // rows.shape[1])), correction.scale)
    additive = additive[np.isfinite(additive).sum(axis=1) > 1]
    return len(additive) > 0 and fit_flat_rows(additive, _have_levels(additive)).is_cohort


def _is_split(ranks: Ranks) -> bool:
    """Whether rows follow one order both ways, as when scaling to a total makes the flat rows fall."""
    return ranks.codes.shape[1] <= _FEW_COLUMNS and bool(
        np.abs(band_bias(bands_of(ranks))).max(axis=2).mean() > _MARKED_BIAS
    )


def _out_of_line(rows: Array, ranks: Ranks) -> bool:
    return has_offsets(ranks) or any(shift_of(tier) > _OUT_OF_LINE for tier in _tiers(rows, ranks)[1:])


def _tiers(rows: Array, ranks: Ranks) -> list[Ranks]:
    """All rows, those of each level, and the steadiest: an effect may be large in any one of these."""
    tiers, (in_level, in_spread) = [], _how_rows_differ(rows)
    if in_level:
        n_tiers = int(np.clip(len(rows) // (3 * ENOUGH_ROWS), 2, _MOST_TIERS))
        order = np.argsort(mean(rows, axis=1), kind="stable")
        tiers += [*np.array_split(order, n_tiers), order[: 2 * ENOUGH_ROWS], order[-2 * ENOUGH_ROWS :]]
    if in_spread:
        order = np.argsort(spreads(rows), kind="stable")
        tiers += [order[: max(ENOUGH_ROWS, len(rows) // parts)] for parts in (8, 64)]
    return [ranks, *(rows_of(ranks, tier) for tier in tiers if len(rows) >= 2 * ENOUGH_ROWS)]


def _have_levels(additive: Array) -> bool:
    """Whether rows differ in level in every column. In ratios to a control, a level is a response."""
    ordered = np.sort(some_rows(additive, 600), axis=0)
    known = np.isfinite(ordered).sum(axis=0)
    columns = np.flatnonzero(known)
    widths = np.sort(ordered[(known * 49 // 50)[columns], columns] - ordered[known[columns] // 50, columns])
    trim = len(widths) // 50
    return _how_rows_differ(additive)[0] and bool(widths[trim] > widths[-1 - trim] / 2)


def _how_rows_differ(rows: Array) -> tuple[bool, bool]:
    """Whether in level, and whether in spread by more than a few samples make equal rows seem to."""
    few = some_rows(rows, 200)
    ordered = np.sort(np.nan_to_num(spreads(few)))
    low, middle = ordered[len(few) // 32], ordered[len(few) // 2]
    return (
        bool(spreads(mean(few, axis=1)[None])[0] > middle),
        bool(low < middle * min(0.7, np.exp(-2.2 / np.sqrt(rows.shape[1])))),
    )
