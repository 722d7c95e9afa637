"""Tests of biclusters against one trait, or against survival.

Each takes biclusters × samples, and yields lines of the table that name a bicluster by its place.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, special, stats

from dbicl.analysis.cox import fit_cox
from dbicl.analysis.follow_up import FollowUp
from dbicl.analysis.traits import Trait
from dbicl.model.arrays import Array

Lines: TypeAlias = Iterator[dict[str, Any]]
"""Columns by name. Each is one value, or one for each bicluster."""

FEWEST_EVENTS = 5
_CELLS_AT_ONCE = 2**20
_MOST_RARE, _MOST_PAIRS = 10, 10_000
"""A group this small gets the exact test, which is slow beyond so many pairs of samples."""
_DIVERGED = 10
"""Wald's test means nothing where a log hazard ratio, or its error, is this large."""
_WALD_SLACK = 2
"""Wald's p stands while the likelihood ratio's is within this factor above it."""


def activity_tests(activity: Array, trait: Trait, design: Array) -> Lines:
    """By the normal scores of what the covariates leave of the activity.

    Their sum over any few samples has Gaussian tails or lighter, so a rare flag cannot meet a rare state by
    chance and seem certain. For the same reason their variance is taken as if there were no ties.
    """
    for places, used in _batches(activity, trait.known & np.isfinite(design).all(axis=1), _CELLS_AT_ONCE):
        n, levels = len(used), activity[np.ix_(places, used)].astype(float)
        basis = _basis(design[used])
        residuals = _without(basis, levels)
        varies = residuals.std(axis=1) > 1e-6 * np.abs(levels).max(axis=1)
        # Rounding keeps the ties that arithmetic would break.
        residuals = residuals[varies].round(9)
        scores, ranks = _normal_scores(residuals), stats.rankdata(residuals, axis=1)
        variance = np.sum(_normal_scores(np.arange(n)) ** 2) / max(1, n - basis.shape[1])
        squares = scores**2 @ basis
        for level, values in _contrasts(trait, used) if varies.any() and n >= basis.shape[1] + 2 else ():
            own = _without(basis, values)
            if (size := own @ own) < 1e-9 * n * values.var():
                continue
            # A trait may vary only in the batch where the activity varies most.
            z = scores @ own / np.sqrt(np.maximum(variance * size, squares @ (own**2 @ basis)))
            p = 2 * special.ndtr(-np.abs(z))
            line = {"bicluster": places[varies], "test": "activity", "level": level, "n_samples": n}
            if not level:
                effect = scores @ own / np.sqrt(size) / np.linalg.norm(_without(basis, scores), axis=1)
                yield line | _verdict(effect, p, n, "rises", "falls")
                continue
            effect, exact = _rank_sum(ranks, values)
            # No split of few samples is rarer than one in all that there are.
            p = np.maximum(p, 2 / special.binom(n, values.sum()))
            p = exact if basis.shape[1] == 1 and _is_rare(values) else p
            line["difference"] = residuals @ own / size
            yield line | _verdict(effect, p, values.sum(), "higher", "lower")


def _contrasts(trait: Trait, used: Array) -> Iterator[tuple[str, Array]]:
    """The trend, which has no name, then each level's flags."""
    if trait.numbers is not None and np.ptp(trait.numbers[used]):
        yield "", _normal_scores(trait.numbers[used])
    if trait.codes is not None:
        counts = np.bincount(trait.codes[used])
        tested = np.flatnonzero(counts).tolist()
        if len(tested) == 2:
            # One test serves both. It speaks of the flag that is set, or else of the rarer level.
            is_set = [level.lower() in ("1", "true", "yes") for level in trait.levels]
            tested = [max(tested, key=lambda code: (is_set[code], -counts[code], trait.levels[code]))]
        for code in (each for each in tested if 1 < counts[each] < len(used)):
            yield trait.levels[code], trait.codes[used] == code


def order_tests(steps: Array, trait: Trait) -> Lines:
    """By which samples each order holds, and where. ``steps`` is NaN for the others."""
    for place, own in enumerate(steps[:, trait.known]):
        inside = np.isfinite(own)
        shared, order = {"bicluster": place, "n_samples": inside.sum()}, own[inside]
        if trait.codes is not None:
            yield from (shared | each for each in _by_level(order, inside, trait.codes[trait.known], trait))
        if trait.numbers is not None:
            numbers = trait.numbers[trait.known]
            yield from (shared | {"level": ""} | each for each in _by_number(order, inside, numbers))


def _by_level(order: Array, inside: Array, codes: Array, trait: Trait) -> Lines:
    totals, counts = (np.bincount(each, minlength=len(trait.levels)) for each in (codes, codes[inside]))
    if inside.any() and not inside.all():
        tested = np.flatnonzero((totals > 1) & (totals < len(codes)))
        fold = counts[tested] / len(order) / (totals[tested] / len(codes))
        yield {
            "test": "membership",
            "level": np.array(trait.levels, object)[tested],
            "direction": np.where(fold > 1, "enriched", "not enriched"),
            "n_level": counts[tested],
            "effect": fold,
            "p": stats.hypergeom.sf(counts[tested] - 1, len(codes), totals[tested], len(order)),
        }
    tested = np.flatnonzero((counts > 1) & (counts < len(order)) & _varies(order))
    # With two levels, the second test would be the first one mirrored.
    for code in tested[:1] if np.count_nonzero(counts) == 2 else tested:
        found = _rank_sum(stats.rankdata(order), codes[inside] == code)
        verdict = _verdict(*found, counts[code], "late", "early")
        yield {"test": "order", "level": trait.levels[code], **verdict}


def _by_number(order: Array, inside: Array, numbers: Array) -> Lines:
    if inside.any() and not inside.all() and _varies(numbers):
        found = _rank_sum(stats.rankdata(numbers), inside)
        yield {"test": "membership", **_verdict(*found, len(order), "higher", "lower")}
    if len(order) > 2 and _varies(order) and _varies(numbers[inside]):
        tau, p = stats.kendalltau(order, numbers[inside])
        yield {"test": "order", **_verdict(tau, p, len(order), "rises", "falls")}


def survival_tests(activity: Array, follow_up: FollowUp, design: Array) -> Lines:
    """Cox's model for each bicluster. The hazard ratio is for one SD of activity."""
    known = np.isfinite(follow_up.times + follow_up.events) & np.isfinite(design).all(axis=1)
    for places, used in _batches(activity, known, _CELLS_AT_ONCE // (1 + design.shape[1])):
        times, events, basis = follow_up.times[used], follow_up.events[used], _basis(design[used])
        levels, others = activity[np.ix_(places, used)].astype(float), basis[:, 1:] * np.sqrt(len(used))
        varies = _without(basis, levels).std(axis=1) > 1e-6 * np.abs(levels).max(axis=1)
        if events.sum() < FEWEST_EVENTS + others.shape[1] or not varies.any():
            continue
        own = stats.zscore(levels[varies], axis=1, ddof=1)
        full = fit_cox(times, events, np.dstack([own, np.broadcast_to(others, (len(own), *others.shape))]))
        gain = full.log_likelihood - fit_cox(times, events, others[None]).log_likelihood
        slope, error = full.coefficients[:, 0], full.errors[:, 0]
        with np.errstate(all="ignore"):
            wald, ratio = special.chdtrc(1, [(slope / error) ** 2, 2 * gain.clip(0)])
            hazard, low, high = np.exp(slope + special.ndtri([[0.5], [0.025], [0.975]]) * error)
        p = np.where((ratio <= _WALD_SLACK * wald) & (np.maximum(abs(slope), error) < _DIVERGED), wald, ratio)
        line = {"bicluster": places[varies], "test": "survival", "n_samples": len(used)}
        line |= _verdict(slope, p, events.sum(), "worse", "better")
        yield line | {"effect": hazard, "ci_low": low, "ci_high": high}


def _verdict(effect: Array, p: Array, n_level: int, up: str, down: str) -> dict[str, Any]:
    direction = np.select([effect > 0, effect < 0], [up, down], "neither")
    return {"direction": direction, "n_level": n_level, "effect": effect, "p": p}


def _batches(activity: Array, usable: Array, most_cells: int) -> Iterator[tuple[Array, Array]]:
    """Biclusters that have an activity in the same samples, some at a time, and those samples."""
    alike: dict[bytes, list[int]] = {}
    for place, levels in enumerate(activity):
        alike.setdefault(np.packbits(np.isfinite(levels) & usable).tobytes(), []).append(place)
    for places in alike.values():
        used = np.flatnonzero(np.isfinite(activity[places[0]]) & usable)
        if len(used) > 2:
            step = max(1, most_cells // len(used))
            yield from ((np.array(places[at : at + step]), used) for at in range(0, len(places), step))


def _rank_sum(ranks: Array, group: Array) -> tuple[Array, Array]:
    """Along the last axis: the rank-biserial correlation, and the two-sided p of the Mann–Whitney test."""
    size, n = group.sum(), len(group)
    pairs = size * (n - size)
    effect = (2 * ranks[..., group].sum(axis=-1) - size * (n + 1)) / pairs
    # Both ways leave ties uncorrected, which errs on the safe side. Corrected for them, the Gaussian tail is
    # far too thin where nearly all values are 0.
    if _is_rare(group):
        return effect, stats.mannwhitneyu(ranks[..., group], ranks[..., ~group], axis=-1, method="exact")[1]
    return effect, 2 * special.ndtr(-np.abs(effect) * np.sqrt(3 * pairs / (n + 1)))


def _is_rare(group: Array) -> bool:
    fewer, more = sorted(np.bincount(group))
    return bool(fewer <= _MOST_RARE and fewer * more <= _MOST_PAIRS)


def _normal_scores(values: Array) -> Array:
    """Along the last axis, the Gaussian quantile of each value's rank. Ties share the mean of theirs."""
    n = values.shape[-1]
    totals = np.append(0, np.cumsum(special.ndtri(np.arange(1, n + 1) / (n + 1))))
    low, high = (stats.rankdata(values, method, axis=-1).astype(np.intp) for method in ("min", "max"))
    return np.asarray((totals[high] - totals[low - 1]) / (high - low + 1))


def _basis(design: Array) -> Array:
    """Orthonormal columns: the intercept, then what spans the covariates."""
    varied = design[:, np.ptp(design, axis=0) > 0]
    others = linalg.orth(stats.zscore(varied), rcond=1e-9) if varied.size else varied
    return np.column_stack([np.full(len(design), len(design) ** -0.5), others])


def _without(basis: Array, values: Array) -> Array:
    return np.asarray(values - values @ basis @ basis.T)


def _varies(values: Array) -> bool:
    return bool(len(values) and np.ptp(values))
