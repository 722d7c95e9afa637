"""A programme's p-value.

Its order of all the columns is dear to name, and a few rows cannot pay for that. So a programme that is not
significant on it is also tested on cheaper patterns. docs/significance.md shares alpha out among the tests.
"""

import math
from dataclasses import replace

import numpy as np

from dbicl.engine.fetch import fetch_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import log_choose, rows_cost, steps_of, weigh

STEP = 1.5
"""In SDs of the activity: the height of a step in the coarse pattern."""
PEAKED_SHARES = 1 / 4, 1 / 16, 1 / 64
"""The shares of all rows, those with the highest peaks, among which a core is also looked for."""
_SURE = -10
"""At this log10 p, no further pattern is tried."""


def assess_programmes(
    candidates: list[Candidate], activities: list[Array], peaks: Array, prepared: Prepared
) -> list[Candidate]:
    """Fill in ``evidence``, ``log10_p`` and ``tolerance``. ``peaks`` has each row's furthest cell."""
    weighed = weigh(candidates, prepared)
    log10_p = np.array(
        [
            _log10_p(ratios, each.signs, _steps_cost(each), prepared)
            for each, (ratios, _) in zip(candidates, weighed, strict=True)
        ]
    )
    unsure = np.flatnonzero(log10_p > _SURE)
    coarse = [_in_steps(candidates[index], activities[index]) for index in unsure]
    log10_p[unsure] = np.minimum(log10_p[unsure], _test_steps(coarse, peaks, prepared))
    unsure = np.flatnonzero(log10_p > _SURE)
    log10_p[unsure] = np.minimum(
        log10_p[unsure], _test_on_hubs([candidates[index] for index in unsure], prepared)
    )
    return [
        replace(
            each,
            evidence=ratios[:, ratios.sum(axis=0).argmax()],
            log10_p=own,
            tolerance=float(disorder.max()),
        )
        for each, own, (ratios, disorder) in zip(candidates, log10_p.tolist(), weighed, strict=True)
    ]


def _test_steps(candidates: list[Candidate], peaks: Array, prepared: Prepared) -> list[float]:
    """Few rows have high peaks, wherever these fall, so a choice among those alone costs less."""
    if not candidates:
        return []
    least_peaks = np.quantile(peaks, 1 - np.array(PEAKED_SHARES) * prepared.usable.sum() / len(peaks))
    tested = []
    for each, (ratios, _) in zip(candidates, weigh(candidates, prepared), strict=True):
        cost = _steps_cost(each)
        log10_p, cost = _log10_p(ratios, each.signs, cost, prepared), cost + math.log(len(PEAKED_SHARES))
        for share, least in zip(PEAKED_SHARES, least_peaks, strict=True):
            if log10_p > _SURE and (own := peaks[each.rows] > least).sum() > 1:
                log10_p = min(
                    log10_p, _log10_p(ratios[own] - math.log(share), each.signs[own], cost, prepared)
                )
        tested.append(log10_p)
    return tested


def _test_on_hubs(candidates: list[Candidate], prepared: Prepared) -> list[float]:
    """The hub's own order costs only naming the hub. It is no evidence, and nor are the hub's copies."""
    along, hubs = along_hubs(candidates, prepared)
    alone = [
        replace(each, rows=each.rows[[hub]], signs=each.signs[[hub]])
        for each, hub in zip(along, hubs, strict=True)
    ]
    ratios, tested = [each for each, _ in weigh(along + alone, prepared)], []
    for each, hub, followed, own in zip(along, hubs, ratios, ratios[len(along) :], strict=False):
        cost, others = (
            math.log(4 * prepared.usable.sum()) + own[0] - followed[hub],
            np.arange(len(followed)) != hub,
        )
        tested.append(_log10_p(followed[others], each.signs[others], cost, prepared))
    return tested


def _steps_cost(candidate: Candidate) -> float:
    """Log of the number of ways to put all the columns in as many steps."""
    sizes, n_cols = np.diff(steps_of(candidate)), len(candidate.cols)
    placings = math.lgamma(n_cols + 1) - sum(map(math.lgamma, (sizes[sizes > 1] + 1).tolist()))
    return (
        placings + log_choose(n_cols - 1, len(sizes) - 1) + math.log(2 * len(sizes) * max(len(sizes) - 1, 1))
    )


def _log10_p(ratios: Array, signs: Array, cost: float | Array, prepared: Prepared) -> float:
    """Of the most significant core of the rows, which is a bicluster too. ``cost`` is that of the pattern."""
    best = np.argsort(-ratios[:, ratios.clip(min=0).sum(axis=0).argmax()], kind="stable")
    costs = rows_cost(np.arange(1, len(best) + 1), np.cumsum(signs[best] < 0), prepared)
    surprise = ratios[best].cumsum(axis=0) - costs[:, None] - cost
    return min(0.0, -float(surprise[1:].max(initial=0)) / math.log(10))


def _in_steps(candidate: Candidate, activity: Array) -> Candidate:
    steps = np.rint((activity[candidate.cols] - np.median(activity)) / (STEP * activity.std()))
    return replace(candidate, levels=np.cumsum(np.diff(steps, prepend=steps[0]) != 0))


def along_hubs(candidates: list[Candidate], prepared: Prepared) -> tuple[list[Candidate], list[int]]:
    """Each one's rows along the order of its firmest row, and that row's place among them."""
    if not candidates:
        return [], []
    firmness = [each.evidence if each.weights is None else each.weights for each in candidates]
    hubs = [int(np.argmax(np.asarray(each))) for each in firmness]
    rows, places = np.unique(
        [each.rows[hub] for each, hub in zip(candidates, hubs, strict=True)], return_inverse=True
    )
    along = []
    for each, hub, codes in zip(candidates, hubs, fetch_rows(prepared.ranks, rows)[places], strict=True):
        cols = np.argsort(codes, kind="stable")[: np.count_nonzero(codes < len(codes))]
        levels = np.cumsum(np.diff(codes[cols], prepend=codes[cols[:1]]) > 0)
        along.append(Candidate(each.rows, each.signs * each.signs[hub], cols, levels))
    return along, hubs
