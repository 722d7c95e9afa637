"""Tests of biclusters against one trait, or against survival.

Each takes biclusters × samples, and yields lines of the table that name a bicluster by its place.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy  # Its statistics take long to import, so they load only where they are used.
from scipy import special

from dbicl.analysis.cox import added_to
from dbicl.analysis.follow_up import FollowUp
from dbicl.analysis.hypergeometric import log_tail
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


def activity_tests(activity: Array, traits: Mapping[str, Trait], design: Array) -> Lines:
    """By the normal scores of what the covariates leave of the activity.

    Their sum over any few samples has Gaussian tails or lighter, so a rare flag cannot meet a rare state by
    chance and seem certain. For the same reason their variance is taken as if there were no ties.
    """
    alike: dict[bytes, dict[str, Trait]] = {}
    for name, trait in traits.items():
        alike.setdefault(trait.known.tobytes(), {})[name] = trait
    for known, alike_traits in alike.items():
        for places, used, basis, residuals in _batches(activity, np.frombuffer(known, bool), design):
            n, n_terms = basis.shape
            # Rounding keeps the ties that arithmetic would break.
            ranks, scores = _ranked(residuals.round(9))
            variance = np.sum(_ranked(np.arange(n))[1] ** 2) / (n - n_terms)
            squares, norms = scores**2 @ basis, np.linalg.norm(_without(basis, scores), axis=1)
            for name, level, values in _contrasts(alike_traits, used):
                own = _without(basis, values)
                if (size := own @ own) < 1e-9 * n * values.var():
                    continue
                # A trait may vary only in the batch where the activity varies most.
                total, spread = scores @ own, np.maximum(variance * size, squares @ (own**2 @ basis))
                p = 2 * special.ndtr(-np.abs(total) / np.sqrt(spread))
                line = {"bicluster": places, "annotation": name, "test": "activity", "level": level}
                line["n_samples"] = n
                if not level:
                    yield line | _verdict(total / np.sqrt(size) / norms, p, n, "rises", "falls")
                    continue
                is_exact = n_terms == 1 and _is_rare(values)
                effect, exact = _rank_sum(ranks, values, is_exact)
                # No split of few samples is rarer than one in all that there are.
                p = exact if is_exact else np.maximum(p, 2 / special.binom(n, values.sum()))
                line["difference"] = residuals @ own / size
                yield line | _verdict(effect, p, values.sum(), "higher", "lower")


def _contrasts(traits: Mapping[str, Trait], used: Array) -> Iterator[tuple[str, str, Array]]:
    """Each trait's trend, which has no level, then each level's flags."""
    for name, trait in traits.items():
        if trait.numbers is not None and np.ptp(trait.numbers[used]):
            yield name, "", _ranked(trait.numbers[used])[1]
        if trait.codes is None:
            continue
        counts = np.bincount(trait.codes[used])
        tested = np.flatnonzero(counts).tolist()
        if len(tested) == 2:
            # One test serves both. It speaks of the flag that is set, or else of the rarer level.
            is_set = [level.lower() in ("1", "true", "yes", "+") for level in trait.levels]
            tested = [max(tested, key=lambda code: (is_set[code], -counts[code], trait.levels[code]))]
        for code in (each for each in tested if 1 < counts[each] < len(used)):
            yield name, trait.levels[code], trait.codes[used] == code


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
            "p": np.exp(log_tail(counts[tested], len(codes), totals[tested], len(order))),
        }
    tested = np.flatnonzero((counts > 1) & (counts < len(order)) & _varies(order))
    # With two levels, the second test would be the first one mirrored.
    for code in tested[:1] if np.count_nonzero(counts) == 2 else tested:
        found = _rank_sum(_ranked(order)[0], codes[inside] == code, _is_rare(codes[inside] == code))
        verdict = _verdict(*found, counts[code], "late", "early")
        yield {"test": "order", "level": trait.levels[code], **verdict}


def _by_number(order: Array, inside: Array, numbers: Array) -> Lines:
    if inside.any() and not inside.all() and _varies(numbers):
        found = _rank_sum(_ranked(numbers)[0], inside, _is_rare(inside))
        yield {"test": "membership", **_verdict(*found, len(order), "higher", "lower")}
    if len(order) > 2 and _varies(order) and _varies(numbers[inside]):
        tau, p = scipy.stats.kendalltau(order, numbers[inside])
        yield {"test": "order", **_verdict(tau, p, len(order), "rises", "falls")}


def survival_tests(activity: Array, follow_up: FollowUp, design: Array) -> Lines:
    """Cox's model for each bicluster. The hazard ratio is for one SD of activity."""
    known = np.isfinite(follow_up.times + follow_up.events)
    for places, used, basis, _ in _batches(activity, known, design):
        times, events, others = (
            follow_up.times[used],
            follow_up.events[used],
            basis[:, 1:] * np.sqrt(len(used)),
        )
        if events.sum() < FEWEST_EVENTS + others.shape[1]:
            continue
        own = _standard(activity[np.ix_(places, used)].T.astype(float)).T
        gain, slope, error = added_to(times, events, others, own)
        with np.errstate(all="ignore"):
            wald, ratio = special.chdtrc(1, [(slope / error) ** 2, 2 * gain.clip(0)])
            hazard, low, high = np.exp(slope + special.ndtri([[0.5], [0.025], [0.975]]) * error)
        p = np.where((ratio <= _WALD_SLACK * wald) & (np.maximum(abs(slope), error) < _DIVERGED), wald, ratio)
        line = {"bicluster": places, "test": "survival", "n_samples": len(used)}
        line |= _verdict(slope, p, events.sum(), "worse", "better")
        yield line | {"effect": hazard, "ci_low": low, "ci_high": high}


def _verdict(effect: Array, p: Array, n_level: int, up: str, down: str) -> dict[str, Any]:
    direction = np.select([effect > 0, effect < 0], [up, down], "neither")
    return {"direction": direction, "n_level": n_level, "effect": effect, "p": p}


def _batches(activity: Array, known: Array, design: Array) -> Iterator[tuple[Array, ...]]:
    """Biclusters that have an activity in the same samples, some at a time.

    With them come those samples, the covariates' basis there, and what it leaves of their activity.
    """
    alike: dict[bytes, list[int]] = {}
    usable = np.isfinite(activity) & known & np.isfinite(design).all(axis=1)
    for place, own in enumerate(np.packbits(usable, axis=1)):
        alike.setdefault(own.tobytes(), []).append(place)
    for places in alike.values():
        used = np.flatnonzero(usable[places[0]])
        if not len(used) or len(used) < (basis := _basis(design[used])).shape[1] + 2:
            continue
        for some in np.array_split(places, -(-len(places) // max(1, _CELLS_AT_ONCE // len(used)))):
            levels = activity[np.ix_(some, used)].astype(float)
            residuals = _without(basis, levels)
            if (varies := residuals.std(axis=1) > 1e-6 * np.abs(levels).max(axis=1)).any():
                yield some[varies], used, basis, residuals[varies]


def _rank_sum(ranks: Array, group: Array, exact: bool) -> tuple[Array, Array]:
    """Along the last axis: the rank-biserial correlation, and the two-sided p of the Mann–Whitney test."""
    size, n = group.sum(), len(group)
    pairs = size * (n - size)
    effect = (2 * (ranks @ group) - size * (n + 1)) / pairs
    # Both ways leave ties uncorrected, which errs on the safe side. Corrected for them, the Gaussian tail is
    # far too thin where nearly all values are 0.
    if exact:
        test = scipy.stats.mannwhitneyu(ranks[..., group], ranks[..., ~group], axis=-1, method="exact")
        return effect, test.pvalue
    return effect, 2 * special.ndtr(-np.abs(effect) * np.sqrt(3 * pairs / (n + 1)))


def _is_rare(group: Array) -> bool:
    fewer, more = sorted(np.bincount(group))
    return bool(fewer <= _MOST_RARE and fewer * more <= _MOST_PAIRS)


def _ranked(values: Array) -> tuple[Array, Array]:
    """Along the last axis, each value's rank and the Gaussian quantile of that. Ties share their mean."""
    n, order = values.shape[-1], np.argsort(values)
    firsts = np.flatnonzero(np.diff(np.take_along_axis(values, order, -1), prepend=-np.inf))
    below, n_tied = firsts % n, np.diff(firsts, append=values.size)
    totals = np.append(0, np.cumsum(special.ndtri(np.arange(1, n + 1) / (n + 1))))
    ranks, scores = np.empty((2, *values.shape))
    for each, means in (
        (ranks, below + (n_tied + 1) / 2),
        (scores, (totals[below + n_tied] - totals[below]) / n_tied),
    ):
        np.put_along_axis(each, order, means.repeat(n_tied).reshape(values.shape), -1)
    return ranks, scores


def _standard(columns: Array) -> Array:
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0, ddof=1))


def _basis(design: Array) -> Array:
    """Orthonormal columns: the intercept, then what spans the covariates."""
    varied = design[:, np.ptp(design, axis=0) > 0]
    others = scipy.linalg.orth(_standard(varied), rcond=1e-9) if varied.size else varied
    return np.column_stack([np.full(len(design), len(design) ** -0.5), others])


def _without(basis: Array, values: Array) -> Array:
    return np.asarray(values - values @ basis @ basis.T)


def _varies(values: Array) -> bool:
    return bool(len(values) and np.ptp(values))
