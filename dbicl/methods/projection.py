"""Tests biclusters that were found elsewhere. Nothing is searched for, so nothing is paid for searching."""

import math
from dataclasses import replace

import numpy as np

from dbicl.methods.find.columns import Sample, fit_columns
from dbicl.methods.lcs_seeds import fetch_rows
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import LOG_PENALTIES, steps_of, weigh

_MOST_TEACHING_ROWS = 256


def with_new_order(candidate: Candidate, prepared: Prepared) -> Candidate:
    """Half of the rows choose and order the columns. The other half, which is returned, had no say."""
    teaching = np.arange(0, len(candidate.rows), max(2, -(-len(candidate.rows) // _MOST_TEACHING_ROWS)))
    codes = fetch_rows(prepared.ranks, candidate.rows[teaching])
    sample = Sample(codes, candidate.signs[teaching] < 0, np.zeros(len(teaching), np.int64))
    orders = [np.empty(0, np.int64)]
    for _ in range(2):
        fitted = fit_columns(Ragged.of(orders), None, False, sample)
        orders = fitted if len(fitted[0]) > 2 else orders
    rows, signs = np.delete(candidate.rows, teaching), np.delete(candidate.signs, teaching)
    return replace(candidate, rows=rows, signs=signs, cols=orders[0], levels=None)


def confirm(candidates: list[Candidate], prepared: Prepared) -> list[tuple[float, float]]:
    """For each, log10 p and the mean share of column pairs that its rows have out of order."""
    confirmed = []
    for candidate, (ratios, disorder) in zip(candidates, weigh(candidates, prepared), strict=True):
        if len(steps_of(candidate)) == 2:
            disorder = (ratios[:, 0] <= 0).astype(float)
            ratios = np.where(ratios > 0, ratios, -np.inf)
        # Each row follows the order or is unrelated to it, at even odds, so strays do not sink the rest.
        totals = (np.logaddexp(ratios, 0) - math.log(2)).sum(axis=0)
        surprise = np.logaddexp.reduce(totals) - math.log(len(LOG_PENALTIES))
        confirmed.append((min(0.0, -float(surprise) / math.log(10)), float(disorder.mean())))
    return confirmed
