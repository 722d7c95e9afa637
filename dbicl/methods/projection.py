"""Tests orders that were found elsewhere. Nothing is searched for, so nothing is paid for searching."""

import math

import numpy as np
from scipy import special

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import step_sizes, weigh


def confirm(pairs: list[tuple[Candidate, Candidate | None]], prepared: Prepared) -> list[tuple[float, float]]:
    """For each order, log10 p and the mean share of column pairs that its rows have out of order.

    Each comes with the same order over other rows, if there are any. Its own rows must beat those too, as in
    real data most genes follow a broad order a little.
    """
    candidates = [each for pair in pairs for each in pair if each is not None]
    weighed = (
        _as_tested(each, *found)
        for each, found in zip(candidates, weigh(candidates, prepared).pieces(), strict=True)
    )
    confirmed = []
    for _, others in pairs:
        ratios, disorder = next(weighed)
        # Each row follows the order or is unrelated to it, at even odds, so strays do not sink the rest.
        totals = (np.logaddexp(ratios, 0) - math.log(2)).sum(axis=0)
        log_p = min(0.0, math.log(len(totals)) - np.logaddexp.reduce(totals))
        if others is not None:
            usual = next(weighed)[1]
            error = max(usual.std(), 1e-3) * math.sqrt(1 / len(disorder) + 1 / len(usual))
            log_p = max(log_p, special.log_ndtr((disorder.mean() - usual.mean()) / error))
        confirmed.append((float(log_p) / math.log(10), float(disorder.mean())))
    return confirmed


def _as_tested(candidate: Candidate, ratios: Array, disorder: Array) -> tuple[Array, Array]:
    """A row of a constant block is tied throughout, or does not belong."""
    if len(step_sizes(candidate)) > 1:
        return ratios, disorder
    return np.where(ratios > 0, ratios, -np.inf), (ratios[:, 0] <= 0).astype(float)
