"""Makes biclusters of programmes, tests them, and keeps each once."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from dbicl.engine.fetch import fetch_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, ON_OFF, Candidate
from dbicl.model.on_off import two_states
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.profiles import unit_lines
from dbicl.refine.programmes import Group
from dbicl.select.shortlist import shared_rows
from dbicl.select.significance import log_choose, rows_cost, steps_of, weigh

TWINS = 0.9
"""Activities that correlate beyond this are one programme's."""
MOST_SHARED = 0.35
"""So are two groups that each have more than this share of their rows in the other."""
ALIKE = 0.85
"""It is enough that the smaller one has, if their activities correlate beyond this."""
SEPARATION = 4.0
"""A programme is on/off if its two states lie this many SDs apart."""
STEP = 1.5
"""In SDs of the activity: the height of a step in the coarse pattern."""
FEW_ROWS = 16
PEAKED_SHARES = 1 / 4, 1 / 16, 1 / 64
"""The shares of all rows, those with the highest peaks, among which a core is also looked for."""
_SURE = -10
NEARLY_EXACT = 0.6
"""An order whose rows have this share of an exact row's evidence."""
RELATED = 0.45
"""An exact order's rows may have this rank correlation outside its columns, and a rough one's less."""


def once_each(groups: list[Group], activities: Array) -> Array:
    """The places of the groups that repeat no earlier one that is kept."""
    units = unit_lines(activities)
    kept = np.zeros(len(groups), bool)
    sizes, holders = np.array([len(each.rows) for each in groups]), defaultdict[int, list[int]](list)
    for start in range(0, len(groups), 1024):
        for index, alike in enumerate(np.abs(units[start : start + 1024] @ units.T), start):
            rows = groups[index].rows.tolist()
            shared = np.bincount([each for row in rows for each in holders[row]], minlength=len(groups))
            nested = (shared > MOST_SHARED * np.minimum(sizes, len(rows))) & (alike > ALIKE)
            repeated = kept & (
                (alike > TWINS) | nested | (shared > MOST_SHARED * np.maximum(sizes, len(rows)))
            )
            if not repeated.any():
                kept[index] = True
                for row in rows:
                    holders[row].append(index)
    return np.flatnonzero(kept)


def as_bicluster(group: Group, activity: Array, score: float, kind: str = GRADED) -> Candidate:
    """Its columns are all the samples, by activity: in two steps where it is either on or off."""
    signs, cols = np.where(group.cosines < 0, -1, 1).astype(np.int8), np.argsort(activity, kind="stable")
    states, levels = two_states(activity), None
    if states.separation > SEPARATION and states.gain > 0:
        kind, levels = ON_OFF, (activity[cols] > states.threshold).astype(np.int64)
    return Candidate(group.rows, signs, cols, levels, score, weights=np.abs(group.cosines), kind=kind)


def assess_programmes(
    candidates: list[Candidate], activities: list[Array], peaks: Array, prepared: Prepared
) -> list[Candidate]:
    """Few rows cannot pay for naming an order of all the columns, so cheaper patterns are tested too."""
    assessed = []
    for each, (ratios, disorder) in zip(candidates, weigh(candidates, prepared), strict=True):
        log10_p = _log10_p(ratios, each.signs, _steps_cost(each), prepared)
        evidence = ratios[:, ratios.sum(axis=0).argmax()]
        assessed.append(replace(each, evidence=evidence, log10_p=log10_p, tolerance=float(disorder.max())))
    few = [index for index, each in enumerate(assessed) if len(each.rows) <= FEW_ROWS or each.log10_p > _SURE]
    coarse = [_in_steps(candidates[index], activities[index]) for index in few]
    along, hubs = _along_hubs([candidates[index] for index in few], prepared)
    alone = [
        replace(each, rows=each.rows[[hub]], signs=each.signs[[hub]])
        for each, hub in zip(along, hubs, strict=True)
    ]
    weighed = [ratios for ratios, _ in weigh(coarse + along + alone, prepared)]
    least_peaks = (
        np.quantile(peaks, 1 - np.array(PEAKED_SHARES) * prepared.usable.sum() / len(peaks)) if few else []
    )
    for place, index in enumerate(few):
        stepped, followed, own = weighed[place :: len(few)]
        # The hub's own order is no evidence, and costs only naming the hub.
        hub_cost, others = math.log(4 * prepared.usable.sum()), np.arange(len(followed)) != hubs[place]
        log10_p = min(
            assessed[index].log10_p,
            _log10_p(stepped, coarse[place].signs, _steps_cost(coarse[place]), prepared),
            _log10_p(
                followed[others],
                along[place].signs[others],
                hub_cost + own[0] - followed[hubs[place]],
                prepared,
            ),
        )
        # Few rows have high peaks, wherever these fall, so a choice among those alone costs less.
        for share, least in zip(PEAKED_SHARES, least_peaks, strict=True):
            if (own := peaks[coarse[place].rows] > least).sum() > 1 and log10_p > _SURE:
                cost = _steps_cost(coarse[place]) + math.log(len(PEAKED_SHARES))
                log10_p = min(
                    log10_p,
                    _log10_p(stepped[own] - math.log(share), coarse[place].signs[own], cost, prepared),
                )
        assessed[index] = replace(assessed[index], log10_p=log10_p)
    return assessed


def unexplained(orders: list[Candidate], programmes: list[Candidate], prepared: Prepared) -> list[Candidate]:
    """The orders but for those whose rows a programme describes better."""
    rivals = {
        order: own for order in orders if (own := [each for each in programmes if _share_rows(order, each)])
    }
    beaten = {
        order
        for (order, own), elsewhere in zip(
            rivals.items(), _correlations_elsewhere(list(rivals), prepared), strict=True
        )
        if elsewhere > RELATED * exactness(order) or not all(_is_sharper(order, each) for each in own)
    }
    return [each for each in orders if each not in beaten]


def without_echoes(programmes: list[Candidate], orders: list[Candidate]) -> list[Candidate]:
    """The rows of an order correlate too, and so are also found as a programme."""
    return [each for each in programmes if not any(shared_rows(each, order).mean() > 0.5 for order in orders)]


def _share_rows(order: Candidate, programme: Candidate) -> bool:
    return bool(2 * shared_rows(order, programme).sum() > min(len(order.rows), len(programme.rows)))


def exactness(order: Candidate) -> float:
    """Its rows' mean evidence, as a share of an exact row's."""
    assert order.evidence is not None
    return float(order.evidence.mean()) / math.lgamma(len(order.cols) + 1)


def _is_sharper(order: Candidate, programme: Candidate) -> bool:
    assert order.evidence is not None
    assert programme.evidence is not None
    own, other = (
        order.evidence[shared_rows(order, programme)],
        programme.evidence[shared_rows(programme, order)],
    )
    return bool(own.mean() > other.mean()) or exactness(order) > NEARLY_EXACT


def _correlations_elsewhere(orders: list[Candidate], prepared: Prepared) -> list[float]:
    """Kendall's, of each order's rows with its hub on the other columns, less two standard errors."""
    along, hubs = _along_hubs(orders, prepared)
    outside = [~np.isin(each.cols, order.cols) for each, order in zip(along, orders, strict=True)]
    tested = [index for index, each in enumerate(outside) if each.sum() > 2]
    others = [replace(along[index], cols=along[index].cols[outside[index]], levels=None) for index in tested]
    correlations = [0.0] * len(orders)
    for index, each, (_, disorder) in zip(tested, others, weigh(others, prepared), strict=True):
        error = 2 / 3 / math.sqrt(len(each.cols) * len(each.rows))
        correlations[index] = 1 - 2 * float(np.delete(disorder, hubs[index]).mean()) - 2 * error
    return correlations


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


def _along_hubs(candidates: list[Candidate], prepared: Prepared) -> tuple[list[Candidate], list[int]]:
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
