"""Choices that follow from the data: the paper's dynamic parameterisation, and the reading of ties."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dbicl.methods.members import evenly_spaced
from dbicl.methods.mining.distribution import Distribution
from dbicl.methods.mining.mapping import MappingOptions, Survey
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks

DELTA_ABOVE, RELAXED_ABOVE = 0.02, 0.05
"""Shares of missing cells."""
WORST_FIT = 0.05
"""The largest Kolmogorov–Smirnov distance at which a distribution is taken to fit."""
TIGHT_CLUSTERS = 0.001
"""Rows with less of their variance within their items than this have no noise to speak of."""
COMMON_TIES = 0.05

_TESTED_CELLS = 2**16


def dynamic_choices(survey: Survey, given: Mapping[str, Any]) -> dict[str, Any]:
    n_cols = survey.sample.shape[1]
    values = evenly_spaced(survey.sample, max(8, _TESTED_CELLS // n_cols))
    holes = survey.holes.sum() / max(1, survey.n_filled_rows * n_cols)
    context = given.get("normalise_by", MappingOptions.normalise_by)
    scores = Distribution.fit(values, context, MappingOptions.outliers).normalise(values, "zscore")
    overall = Distribution.fit(scores, "overall", MappingOptions.outliers)
    distances = {
        method: _distance_from_even(overall.share_below(scores, method))
        for method in ("gaussian", "range", "poisson")
    }
    fitting = [method for method, distance in distances.items() if distance <= WORST_FIT / 4]
    best = fitting[0] if fitting else min(distances, key=distances.__getitem__)
    fits = distances[best] <= WORST_FIT
    n_items = max(given.get("n_items") or MappingOptions().alphabets(n_cols))
    closing = ("none",) if _within_clusters(scores, n_items) < TIGHT_CLUSTERS else ("statistical",)
    return {
        "normalise": "zscore" if fits else "rank",
        "discretise": best if fits else "depth",
        "missing": "relaxed" if holes > RELAXED_ABOVE else "delta" if holes > DELTA_ABOVE else "restrictive",
        "extend": closing,
        "filter": closing,
    }


def _distance_from_even(shares: Array) -> float:
    ordered = np.sort(shares[~np.isnan(shares)])
    return float(np.abs(ordered - (np.arange(len(ordered)) + 0.5) / max(1, len(ordered))).max(initial=0))


def _within_clusters(scores: Array, n_clusters: int) -> float:
    """The mean within-cluster variance once each row of z-scores is cut at its widest gaps."""
    variances = []
    for row in np.sort(scores, axis=1):
        row = row[np.isfinite(row)]
        if len(row) > n_clusters:
            starts = np.append(0, np.sort(np.argsort(-np.diff(row), kind="stable")[: n_clusters - 1]) + 1)
            between = (np.add.reduceat(row, starts) ** 2 / np.diff(starts, append=len(row))).sum()
            variances.append(((row**2).sum() - between) / len(row))
    return float(np.mean(variances)) if variances else 1.0


def reading_of_ties(sample: Ranks) -> str:
    """Ties are a pattern only where they are rare, yet some rows have many: a row-constant block."""
    # Five tied cells at the least, and most of the row's ties in that one group, which rounding would not do.
    size = (sample.codes == sample.largest_tie[:, None]).sum(axis=1) * (sample.largest_tie != sample.missing)
    n_with_long_tie = np.sum((size >= 5) & (size * (size - 1) >= sample.tied_pairs * 2 / 3))
    rare = sample.tied_pairs.sum() < COMMON_TIES * np.sum(sample.present * (sample.present - 1.0)) / 2
    return "xor" if rare and max(2, sample.n_rows / 100) <= n_with_long_tie else "strict"
