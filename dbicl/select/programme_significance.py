"""A programme's p-value.

Its order of all the columns is dear to name, and a few rows cannot pay for that. So a programme that is not
significant on it is also tested on cheaper patterns. docs/significance.md shares alpha out among the tests.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import log_choose, rows_cost, steps_of, weigh

STEP = 1.5
"""In SDs of the activity: the height of a step in the coarse pattern."""
STRIKING_SHARES = 1 / 4, 1 / 16, 1 / 64
"""The shares of all rows, those highest in some trait, among which a core is also looked for."""
_ENOUGH_COLS = 2048
"""Of a wider matrix about this many columns are tried first, since they nearly always suffice."""
_SURE = -10
"""At this log10 p, no further pattern is tried."""


class Pattern(NamedTuple):
    """Some rows along one pattern of the columns."""

    rows: Array
    signs: Array
    ratios: Array
    cost: float | Array
    """Log of the number of patterns that might have been named in its place."""


def assess_programmes(
    candidates: list[Candidate], activities: Array, traits: Array, prepared: Prepared
) -> list[Candidate]:
    """Fill in ``evidence``, ``log10_p`` and ``tolerance``.

    ``traits`` is traits × rows: sizes that no arrangement of a row's values changes. Few rows have high ones,
    so a choice among those alone costs less.
    """
    bars = np.sort(traits)[:, -1 - (np.array(STRIKING_SHARES) * prepared.usable.sum()).astype(int)].T
    log10_p = np.zeros(len(candidates))

    def test(places: Array, patterns: list[Pattern]) -> Array:
        for place, each in zip(places.tolist(), patterns, strict=True):
            log10_p[place] = min(log10_p[place], _log10_p(each, traits, bars, prepared))
        return np.flatnonzero(log10_p > _SURE)

    weighed = weigh(candidates, prepared)
    unsure = test(np.arange(len(candidates)), _as_patterns(candidates, weighed))
    for step in (steps := sorted({1 + prepared.shape[1] // _ENOUGH_COLS, 1}, reverse=True)):
        unsure = test(unsure, _on_hubs([candidates[index] for index in unsure], step, len(steps), prepared))
    coarse = [_in_steps(candidates[index], activities[index]) for index in unsure]
    test(unsure, _as_patterns(coarse, weigh(coarse, prepared)))
    return [
        replace(
            each,
            evidence=ratios[:, ratios.sum(axis=0).argmax()],
            log10_p=own,
            tolerance=float(disorder.max()),
        )
        for each, own, (ratios, disorder) in zip(candidates, log10_p.tolist(), weighed, strict=True)
    ]


def _as_patterns(candidates: list[Candidate], weighed: list[tuple[Array, Array]]) -> list[Pattern]:
    return [
        Pattern(each.rows, each.signs, ratios, _steps_cost(each))
        for each, (ratios, _) in zip(candidates, weighed, strict=True)
    ]


def _on_hubs(candidates: list[Candidate], step: int, n_tests: int, prepared: Prepared) -> list[Pattern]:
    """The hub's own order costs only naming the hub. It is no evidence, and nor are the hub's copies."""
    along, hubs = along_hubs(candidates, prepared, step)
    alone = [
        replace(each, rows=each.rows[[hub]], signs=each.signs[[hub]])
        for each, hub in zip(along, hubs, strict=True)
    ]
    ratios, patterns = [each for each, _ in weigh(along + alone, prepared)], []
    for each, hub, followed, own in zip(along, hubs, ratios, ratios[len(along) :], strict=False):
        others = np.arange(len(followed)) != hub
        cost = math.log(4 * n_tests * prepared.usable.sum()) + own[0] - followed[hub]
        patterns.append(Pattern(each.rows[others], each.signs[others], followed[others], cost))
    return patterns


def _steps_cost(candidate: Candidate) -> float:
    """Log of the number of ways to put all the columns in as many steps."""
    sizes, n_cols = np.diff(steps_of(candidate)), len(candidate.cols)
    placings = math.lgamma(n_cols + 1) - sum(map(math.lgamma, (sizes[sizes > 1] + 1).tolist()))
    return (
        placings + log_choose(n_cols - 1, len(sizes) - 1) + math.log(2 * len(sizes) * max(len(sizes) - 1, 1))
    )


def _log10_p(pattern: Pattern, traits: Array, bars: Array, prepared: Prepared) -> float:
    """Of the most significant core of the rows, which is a bicluster too. ``bars`` is shares × traits."""
    rows, signs, ratios, cost = pattern
    best = np.argsort(-ratios[:, ratios.clip(min=0).sum(axis=0).argmax()], kind="stable")
    own = traits[:, rows[best]]
    # Copies of a row are given back their cost among all rows, which is too much among fewer. So one counts.
    once = np.zeros(len(rows), bool)
    once[np.unique(own.prod(axis=0), return_index=True)[1]] = True
    inside = np.vstack([np.ones(len(rows), bool), *((own > bars[..., None]) & once)])
    sizes = inside.cumsum(axis=1)
    costs = rows_cost(sizes, (inside & (signs[best] < 0)).cumsum(axis=1), prepared)
    costs[1:] += sizes[1:] * np.log(STRIKING_SHARES).repeat(len(own))[:, None] + math.log(bars.size)
    surprise = (inside[..., None] * ratios[best]).cumsum(axis=1) - costs[..., None] - cost
    return -float(surprise[sizes > 1].max(initial=0)) / math.log(10) + 0.0


def _in_steps(candidate: Candidate, activity: Array) -> Candidate:
    steps = np.rint((activity[candidate.cols] - np.median(activity)) / (STEP * activity.std()))
    return replace(candidate, levels=np.cumsum(np.diff(steps, prepend=steps[0]) != 0))


def along_hubs(
    candidates: list[Candidate], prepared: Prepared, step: int = 1
) -> tuple[list[Candidate], list[int]]:
    """Each one's rows along its firmest row's order of every ``step``-th column, and that row's place."""
    if not candidates:
        return [], []
    firmness = [each.evidence if each.weights is None else each.weights for each in candidates]
    hubs = [int(np.argmax(np.asarray(each))) for each in firmness]
    rows, places = np.unique(
        [each.rows[hub] for each, hub in zip(candidates, hubs, strict=True)], return_inverse=True
    )
    along = []
    for each, hub, codes in zip(
        candidates, hubs, prepared.ranks.fetch(Ranks.codes_of, rows)[places], strict=True
    ):
        cols = step * np.argsort(codes[::step], kind="stable")[: np.count_nonzero(codes[::step] < len(codes))]
        levels = np.cumsum(np.diff(codes[cols], prepend=codes[cols[:1]]) > 0)
        along.append(Candidate(each.rows, each.signs * each.signs[hub], cols, levels))
    return along, hubs
