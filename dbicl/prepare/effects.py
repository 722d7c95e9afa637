"""Decides, from a sample of one modality's rows, how its values must be corrected."""

from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.bands import has_offsets, shift_of
from dbicl.prepare.censoring import Censoring, Limit, commonest_in_rows, find_censoring
from dbicl.prepare.correction import Correction
from dbicl.prepare.offsets import ENOUGH_ROWS, Curves, fit_curves, fit_flat_rows, log_size_factors
from dbicl.prepare.ranks import digests, encode, rows_of
from dbicl.prepare.scales import (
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
_MOSTLY_FLAT = 1 / 3
_UNEVEN = 0.1
_READS_BEYOND = 1.3
_NEGLIGIBLE = 0.05
_FEWEST_NEAR = 0.01


def estimate(sample: Array, ranks: Ranks, choice: str) -> Correction:
    """``ranks`` are those of ``sample``, and ``choice`` is the value of ``column_effects``."""
    correction = Correction(*judge_scale(sample))
    distinct = np.sort(np.unique(ranks.digest, return_index=True)[1])
    distinct = distinct[ranks.varied[distinct]]
    if len(distinct) < len(sample):
        sample, ranks = sample[distinct], rows_of(ranks, distinct)
    if not len(sample):
        return correction
    constant, copies = _unusable_columns(sample)
    if choice == "keep":
        return replace(correction, copies=copies)
    correction = replace(correction, constant=constant, copies=copies)
    forced = choice != "auto"
    if forced:
        correction = replace(correction, scale="additive" if choice == "subtract" else "multiplicative")
    elif (base := log_base(sample)) is not None:
        as_counts = _for_counts(replace(correction, scale="multiplicative", counts=True, logged=base), sample)
        if as_counts.curves is not None:
            return as_counts
    if correction.counts and correction.scale == "multiplicative":
        return _for_counts(correction, sample, forced)
    step = rounding_step(only_finite(sample), ranks)
    if step and not forced and np.nanmax(sample) - np.nanmin(sample) <= step:
        return correction  # Flags have no level to shift.
    censoring = find_censoring(only_finite(correction.measured(sample)), coarse=step is not None)
    correction = replace(correction, counts=False, step=step, censoring=censoring)
    measured = only_finite(correction.measured(sample))
    plateaus = step is None and np.mean(ranks.tied_pairs >= 3) > 0.02
    if correction.changes_anything or plateaus:
        # Censored cells say nothing of offsets, and the rest of a much censored row is a biased sample.
        censored = correction.censored(measured) | (plateaus and commonest_in_rows(measured))
        clear = censored.mean(axis=1) <= max(0.05, np.quantile(censored.mean(axis=1), 0.2))
        rows = np.where(censored, np.nan, measured)[clear]
        rows = rows[np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)]
        ranks = encode(rows)
    else:
        rows = measured
    if len(rows) and (forced or _out_of_line(rows, ranks)):
        correction = _with_curves(correction, rows, forced, has_offsets(ranks))
    limits = [_with_margin(each, correction, measured) for each in censoring.limits]
    return replace(correction, censoring=Censoring(tuple(filter(None, limits)), censoring.imputed))


def is_drawn(ranks: Ranks) -> bool:
    """Whether a few patterns, full of ties, are all there is: too few to judge column effects from."""
    if ranks.tied_pairs.sum() <= 0.2 * np.sum(ranks.present * (ranks.present - 1.0) / 2):
        return False
    n_distinct = len(np.unique(ranks.digest[ranks.varied]))
    return n_distinct < ENOUGH_ROWS and 2 * n_distinct <= ranks.n_rows


def _unusable_columns(sample: Array) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    """Those that hold one value, and those that repeat another. In a small or coarse matrix, chance may."""
    few = some_rows(sample, 64)
    varied = np.fmax.reduce(few, axis=0) > np.fmin.reduce(few, axis=0)
    if varied.all() and len(np.unique(digests(few.T))) == len(varied):
        return (), ()
    least = np.fmin.reduce(sample, axis=0)
    n_above = (sample > least).sum(axis=0)
    if np.median(n_above) < 20:
        return (), ()
    _, firsts, kinds = np.unique(digests(sample.T), return_index=True, return_inverse=True)
    copies = np.flatnonzero((firsts[kinds] != np.arange(len(kinds))) & (n_above >= 20))
    constant = np.flatnonzero((n_above == 0) & ~np.isnan(least))
    return tuple(constant.tolist()), tuple(zip(copies.tolist(), firsts[kinds[copies]].tolist(), strict=True))


def _for_counts(correction: Correction, sample: Array, forced: bool = False) -> Correction:
    counts = only_finite(correction.measured(sample))
    offsets, differ = log_size_factors(counts)
    return replace(correction, curves=Curves(offsets) if differ or forced else None)


def _with_curves(correction: Correction, rows: Array, forced: bool, large: bool) -> Correction:
    """The simplest that bring the flat rows into line, or none if they are in line as given."""
    rows, unrounded = rows_to_fit(rows), correction.unrounded(rows_to_fit(rows))
    by_level, tried = not forced and _how_rows_differ(rows)[0], []
    # The look of the values can mislead: a long tail may be the rows' levels and not the noise.
    for scale in dict.fromkeys([correction.scale] if forced else [correction.scale, "additive"]):
        additive = to_additive(unrounded, scale)
        usable = np.isfinite(additive).sum(axis=1) > 1
        if not usable.any():
            continue
        fit = fit_flat_rows(additive[usable], by_level)
        flat, curves = rows[usable][fit.rows], [fit.curves]
        if forced:
            return replace(correction, curves=fit.curves)
        # Where every row has biology, only an offset that shows in all of them is surely none of it.
        if (fit.flat_share < _MOSTLY_FLAT and not large) or not _out_of_line(flat, encode(flat)):
            return correction
        if by_level:
            curves.insert(0, fit_curves(additive[usable][fit.rows], by_level=False))
        for handicap, each in enumerate(curves, 1):
            corrected = replace(correction, scale=scale, curves=each)
            after = corrected.without_effects(flat)
            tried.append(
                (handicap * sum(shift_of(tier) ** 2 for tier in _tiers(after, encode(after))), corrected)
            )
            if tried[-1][0] < _NEGLIGIBLE**2:
                return corrected
    return min(tried, key=lambda each: each[0])[1] if tried else correction


def _out_of_line(rows: Array, ranks: Ranks) -> bool:
    return any(map(has_offsets, _tiers(rows, ranks)))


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


def _how_rows_differ(rows: Array) -> tuple[bool, bool]:
    """Whether in level, and whether in spread by more than a few samples make equal rows seem to."""
    few = some_rows(rows, 200)
    ordered = np.sort(np.nan_to_num(spreads(few)))
    low, middle = ordered[len(few) // 32], ordered[len(few) // 2]
    return (
        bool(spreads(mean(few, axis=1)[None])[0] > middle),
        bool(low < middle * min(0.7, np.exp(-2.2 / np.sqrt(rows.shape[1])))),
    )


def _with_margin(limit: Limit, correction: Correction, measured: Array) -> Limit | None:
    """None where the samples are alike at the limit, so that it needs no treatment."""
    reached, floors, heights, units = limit.reach(measured)
    shares = reached.sum(axis=1) / np.maximum((~np.isnan(measured)).sum(axis=1), 1)
    near = (shares > 0.2) & (shares < 1)
    corrected = correction.without_effects(measured[near])
    views = (np.where(reached[near], fill, limit.sign * corrected) for fill in (np.nan, -np.inf))
    common = near.mean() >= _FEWEST_NEAR and correction.step is None
    if not (common and any(shift_of(encode(each)) > _UNEVEN for each in views)):
        level = np.fmax.reduce(limit.profile) - np.fmin.reduce(limit.profile) <= 0
        return None if level and limit.shared and correction.curves is None else limit
    seldom = (shares > 0) & (shares <= max(0.2, np.quantile(shares[shares > 0], 0.1))) & (shares < 1)
    seldom &= shares >= min(0.05, shares[seldom].max(initial=0))
    # A single read counts for most in the shallowest sample, where two or three still mean nothing.
    above = limit.sign * (measured[near] - floors[near]) / np.maximum(units[near, None], 1e-30)
    least = np.sort(np.where(reached[near], np.nan, above), axis=0)
    n_measured = (~np.isnan(least)).sum(axis=0)
    least = least[n_measured // 32, np.arange(least.shape[1])][n_measured >= n_measured.mean() / 8]
    margin, worst = float(np.median(heights[seldom])), least.max()
    clearance = max(margin, float(worst + _READS_BEYOND * (worst - np.median(least))))
    return replace(limit, margin=margin, clearance=clearance)
