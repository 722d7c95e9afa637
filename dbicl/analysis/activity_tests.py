"""Tests of biclusters' activity against a trait or against survival, over all samples."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from dbicl.analysis.follow_up import FollowUp
from dbicl.analysis.traits import Trait
from dbicl.model.arrays import Array

FEWEST_EVENTS = 5
_CELLS_AT_ONCE = 2**22
_DIVERGED = 10
"""A log hazard ratio this large has an error so large that Wald's test means nothing."""
_WALD_SLACK = 2
"""Wald's p stands while the likelihood ratio's is within this factor above it."""


def against_trait(activity: Array, trait: Trait, design: Array) -> Iterator[pd.DataFrame]:
    """Lines for biclusters × samples ``activity``, with each one's place as ``bicluster``."""
    known = trait.codes >= 0 if trait.codes is not None else np.isfinite(np.asarray(trait.numbers))
    for places, used in _batches(activity, known & np.isfinite(design).all(axis=1)):
        fit = _Adjusted(activity[np.ix_(places, used)], design[used])
        if trait.numbers is not None:
            scores = _normal_scores(trait.numbers[None, used]).T
            yield _lines(places, fit.test(scores), [""], [len(used)], len(used), "rises", "falls")
        if trait.codes is None:
            continue
        counts = np.bincount(trait.codes[used], minlength=len(trait.levels))
        tested = np.flatnonzero((counts > 1) & (counts < len(used)))
        if np.count_nonzero(counts) == 2:
            both = np.flatnonzero(counts)
            tested = np.intersect1d(
                tested, both[_case_level([trait.levels[code] for code in both], counts[both])]
            )
        for some in np.array_split(tested, 1 + len(tested) * len(used) // _CELLS_AT_ONCE):
            found = fit.test(trait.codes[used, None] == some, with_difference=True)
            # No split of few samples is rarer than one in all that there are.
            found["p"] = np.maximum(found["p"], 2 / special.binom(len(used), counts[some]))
            names = [trait.levels[code] for code in some]
            yield _lines(places, found, names, counts[some], len(used), "higher", "lower")


def _case_level(levels: list[str], counts: Array) -> int:
    """With two levels one test serves both. It speaks of the flag that is set, or else of the rarer level."""
    return max(range(2), key=lambda at: (levels[at].lower() in ("1", "true", "yes"), -counts[at], levels[at]))


def _batches(activity: Array, usable: Array) -> Iterator[tuple[Array, Array]]:
    """Biclusters that have an activity in the same samples, some at a time, and those samples."""
    alike: dict[bytes, list[int]] = {}
    for place, levels in enumerate(activity):
        alike.setdefault(np.packbits(np.isfinite(levels) & usable).tobytes(), []).append(place)
    for places in alike.values():
        used = np.flatnonzero(np.isfinite(activity[places[0]]) & usable)
        if len(used) > 2:
            step = max(1, _CELLS_AT_ONCE // len(used))
            yield from ((np.array(places[at : at + step]), used) for at in range(0, len(places), step))


def _normal_scores(values: Array) -> Array:
    """Along each row, the Gaussian quantile of each value's rank. Tied values share the mean of theirs."""
    n = values.shape[1]
    totals = np.append(0, np.cumsum(_untied_scores(n)))
    low, high = (stats.rankdata(values, method, axis=1).astype(np.intp) for method in ("min", "max"))
    return np.asarray((totals[high] - totals[low - 1]) / (high - low + 1))


def _untied_scores(n: int) -> Array:
    return np.asarray(special.ndtri(np.arange(1, n + 1) / (n + 1)))


def _basis(design: Array) -> Array:
    """Orthonormal columns that span the covariates, without the intercept."""
    centred = design - design.mean(axis=0)
    varied = centred[:, np.ptp(design, axis=0) > 0]
    return np.asarray(linalg.orth(varied / varied.std(axis=0), rcond=1e-9)) if varied.size else varied


class _Adjusted:
    """Activity without what the covariates explain, as normal scores.

    Their sum over any few samples has Gaussian tails or lighter, so a rare flag cannot meet a rare state by
    chance and seem certain. For the same reason their variance is taken as if there were no ties.
    """

    def __init__(self, activity: Array, design: Array) -> None:
        n = len(design)
        self.basis = np.column_stack([np.full(n, 1 / math.sqrt(n)), _basis(design)])
        self.residuals = self.without_covariates(activity.T.astype(float)).T
        self.varies = self.residuals.std(axis=1) > 1e-6 * np.abs(activity).max(axis=1)
        # Rounding keeps the ties that arithmetic would break.
        self.scores = _normal_scores(self.residuals.round(9))
        self.freedom = n - self.basis.shape[1]
        self.variance = float(np.sum(_untied_scores(n) ** 2)) / max(1, self.freedom)

    def without_covariates(self, columns: Array) -> Array:
        return np.asarray(columns - self.basis @ (self.basis.T @ columns))

    def test(self, traits: Array, with_difference: bool = False) -> dict[str, Array]:
        """Each is biclusters × the columns of ``traits``, and ``p`` is NaN where there is nothing to test."""
        own = self.without_covariates(traits.astype(float))
        size = np.sum(own**2, axis=0)
        size[(size < 1e-9 * len(own) * traits.var(axis=0)) | (size < 1e-18) | (self.freedom < 2)] = np.nan
        total = np.where(self.varies[:, None], self.scores @ own, np.nan)
        # A trait may vary only in the batch where the activity varies most.
        local = (self.scores**2 @ self.basis) @ (self.basis.T @ own**2)
        z = total / np.sqrt(np.maximum(self.variance * size, local))
        spread = np.linalg.norm(self.without_covariates(self.scores.T), axis=0)[:, None]
        found = {"effect": total / np.sqrt(size) / spread, "p": 2 * special.ndtr(-np.abs(z))}
        return found | {"difference": self.residuals @ own / size} if with_difference else found


def _lines(
    places: Array,
    found: dict[str, Array],
    levels: list[str],
    counts: Array | list[int],
    n: int,
    up: str,
    down: str,
) -> pd.DataFrame:
    columns = {
        "bicluster": places.repeat(len(levels)),
        "test": "activity",
        "level": levels * len(places),
        "direction": np.select([found["effect"] > 0, found["effect"] < 0], [up, down], "neither").ravel(),
        "n_level": np.tile(counts, len(places)),
        "n_samples": n,
        **{name: values.ravel() for name, values in found.items()},
    }
    return pd.DataFrame(columns).dropna(subset="p")


def against_survival(activity: Array, follow_up: FollowUp, design: Array) -> pd.DataFrame:
    """Cox's model for each bicluster, with Efron's ties. The hazard ratio is for one SD of activity."""
    times, events, _ = follow_up
    lines = []
    for places, used in _batches(activity, np.isfinite(times + events) & np.isfinite(design).all(axis=1)):
        n_events, others = int(events[used].sum()), _basis(design[used]) * math.sqrt(len(used))
        if n_events < FEWEST_EVENTS + others.shape[1]:
            continue
        null = _cox(times[used], events[used], others, np.zeros(others.shape[1]))
        for place in places:
            levels = activity[place, used].astype(float)
            if _basis(np.column_stack([levels, others])).shape[1] == others.shape[1]:
                continue
            terms = np.column_stack([stats.zscore(levels, ddof=1), others])
            full = _cox(
                times[used],
                events[used],
                terms,
                np.append(0, np.nan_to_num(null.coefficients, posinf=0, neginf=0)),
            )
            slope, gain = full.coefficients[0], full.log_likelihood - null.log_likelihood
            wald, ratio = special.chdtrc(1, [(slope / full.error) ** 2, 2 * gain])
            with np.errstate(over="ignore"):
                hazard, (low, high) = (
                    np.exp(slope),
                    np.exp(slope + special.ndtri([0.025, 0.975]) * full.error),
                )
            p = wald if ratio <= _WALD_SLACK * wald and abs(slope) < _DIVERGED else ratio
            lines.append(
                (place, "worse" if slope > 0 else "better", n_events, len(used), hazard, p, low, high)
            )
    columns = ["bicluster", "direction", "n_level", "n_samples", "effect", "p", "ci_low", "ci_high"]
    return pd.DataFrame(lines, columns=columns).assign(test="survival").dropna(subset="p")


class _Cox(NamedTuple):
    log_likelihood: float
    coefficients: Array
    error: float
    """The standard error of the first coefficient. NaN where that is infinite."""


def _cox(times: Array, events: Array, terms: Array, start: Array) -> _Cox:
    from statsmodels.duration.hazard_regression import PHReg

    # A level without events has an infinite coefficient. That draws warnings, and does the others no harm.
    with warnings.catch_warnings(action="ignore"):
        model = PHReg(times, terms if terms.size else np.zeros((len(times), 1)), events, ties="efron")
        if not terms.size:
            return _Cox(model.loglike(np.zeros(1)), start, math.nan)
        # Newton's method overshoots where a few samples hold all the activity.
        for method in "newton", "bfgs":
            with suppress(np.linalg.LinAlgError, ValueError):
                fit = model.fit(start_params=start, method=method, maxiter=50)
                if np.isfinite(fit.bse[0]) and fit.llf >= model.loglike(start):
                    return _Cox(fit.llf, fit.params, fit.bse[0])
        # The activity ranks the times perfectly, so the best coefficient is infinite. One step shows which
        # way it lies, and the likelihood there is a lower bound.
        step = start + np.linalg.lstsq(-model.hessian(start), model.score(start))[0]
        return _Cox(model.loglike(step), np.copysign(np.inf, step), math.nan)
