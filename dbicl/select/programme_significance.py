"""A programme's p-value.

Its order of all the columns is dear to name, and a few rows cannot pay for that. So a programme that is not
significant on it is also tested on cheaper patterns. docs/significance.md shares alpha out among the tests.
"""

import math
from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, Candidate
from dbicl.model.ragged import Ragged
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import Weighed, log_choose, rows_cost, step_sizes, weigh

STEP = 1.5
"""In SDs of the activity: the height of a step in the coarse pattern."""
FAR = 2.0
"""In the same SDs: from here on a sample stands out."""
STRIKING_SHARES = 1 / 4, 1 / 16, 1 / 64
"""The shares of all rows, those highest in some trait, among which a core is also looked for."""
_ENOUGH_COLS = 2048
"""Of a wider matrix about this many columns are tried first, since they nearly always suffice."""
_SURE = -10
"""At this log10 p, no further pattern is tried."""


def assess_programmes(
    candidates: list[Candidate], activities: Array, traits: Array, prepared: Prepared
) -> list[Candidate]:
    """Fill in ``evidence``, ``log10_p`` and ``tolerance``.

    ``traits`` is traits × rows: sizes that no arrangement of a row's values changes. Few rows have high ones,
    so a choice among those alone costs less.
    """
    bars = np.sort(traits)[:, -1 - (np.array(STRIKING_SHARES) * prepared.usable.sum()).astype(int)].T
    weighed = weigh(candidates, prepared)
    log10_p = _log10_p(weighed, _steps_costs(candidates), traits, bars, prepared)
    for step in (steps := sorted({1 + prepared.shape[1] // _ENOUGH_COLS, 1}, reverse=True)):
        unsure = np.flatnonzero(log10_p > _SURE)
        on_hubs = _on_hubs([candidates[index] for index in unsure], step, len(steps), prepared)
        log10_p[unsure] = np.minimum(log10_p[unsure], _log10_p(*on_hubs, traits, bars, prepared))
    # An axis that shows in a few samples only is a blend of some smaller patterns.
    may_be_rare = np.array([each.kind != AXIS for each in candidates], bool)
    for coarsen, tried in (_in_steps, True), (_in_two_states, may_be_rare):
        unsure = np.flatnonzero((log10_p > _SURE) & tried)
        coarse = [coarsen(candidates[index], activities[index]) for index in unsure]
        on_steps = _log10_p(weigh(coarse, prepared), _steps_costs(coarse), traits, bars, prepared)
        log10_p[unsure] = np.minimum(log10_p[unsure], on_steps)
    return [
        replace(
            each,
            evidence=ratios[:, ratios.sum(axis=0).argmax()],
            log10_p=own,
            tolerance=float(disorder.max()),
        )
        for each, own, (ratios, disorder) in zip(candidates, log10_p.tolist(), weighed.pieces(), strict=True)
    ]


def _on_hubs(
    candidates: list[Candidate], step: int, n_tests: int, prepared: Prepared
) -> tuple[Weighed, Array]:
    """The hub's own order costs only naming the hub. It is no evidence, and nor are the hub's copies."""
    along, hubs = along_hubs(candidates, prepared, step)
    alone = [
        Candidate(each.rows[hub : hub + 1], each.signs[hub : hub + 1], each.cols, each.levels)
        for each, hub in zip(along, hubs, strict=True)
    ]
    (indptr, rows), signs, ratios, disorder = weigh(along + alone, prepared)
    indptr, places = indptr[: len(along) + 1], indptr[: len(along)] + np.array(hubs, np.int64)
    costs = math.log(4 * n_tests * prepared.usable.sum()) + ratios[indptr[-1] :] - ratios[places]
    others = np.delete(np.arange(indptr[-1]), places)
    members = Ragged(indptr - np.arange(len(indptr)), rows[others])
    return Weighed(members, signs[others], ratios[others], disorder[others]), costs


def _steps_costs(candidates: list[Candidate]) -> Array:
    """As a column: log of the number of ways to put all of each one's columns in as many steps."""
    costs = np.empty((len(candidates), 1))
    for cost, each in zip(costs, candidates, strict=True):
        sizes, n_cols = step_sizes(each), len(each.cols)
        placings = math.lgamma(n_cols + 1) - sum(map(math.lgamma, (sizes[sizes > 1] + 1).tolist()))
        cost[0] = (
            placings
            + log_choose(n_cols - 1, len(sizes) - 1)
            + math.log(2 * len(sizes) * max(len(sizes) - 1, 1))
        )
    return costs


def _log10_p(weighed: Weighed, costs: Array, traits: Array, bars: Array, prepared: Prepared) -> Array:
    """For each candidate, that of its most significant core of rows, which is a bicluster too.

    ``costs`` are the logs of how many patterns might have been named instead. ``bars`` is shares × traits.
    """
    (members, signs, ratios, _), owners = weighed, weighed.rows.owners
    best = _sums_so_far(ratios.clip(0), owners)[members.indptr[owners + 1] - 1].argmax(axis=1)
    ranked = np.lexsort((-ratios[np.arange(len(best)), best], owners))
    own = traits[:, members.values[ranked]]
    # Copies of a row are given back their cost among all rows, which is too much among fewer. So one counts.
    once = np.zeros(len(ranked), bool)
    once[np.unique(owners << 32 | own.prod(axis=0).view(np.uint32), return_index=True)[1]] = True
    choices = [(np.ones(len(ranked), bool), 0.0, 0.0)] + [
        (once & (trait > bar), math.log(share), math.log(bars.size))
        for share, line in zip(STRIKING_SHARES, bars, strict=True)
        for trait, bar in zip(own, line, strict=True)
    ]
    surprises = np.zeros(members.n_pieces)
    for inside, log_share, naming in choices:
        places, whose = ranked[inside], owners[inside]
        sizes, n_reversed = _sums_so_far(np.ones_like(places), whose), _sums_so_far(signs[places] < 0, whose)
        gains = (_sums_so_far(ratios[places], whose) - costs[whose]).max(axis=1)
        gains -= rows_cost(sizes, n_reversed, prepared) + sizes * log_share + naming
        np.maximum.at(surprises, whose[sizes > 1], gains[sizes > 1])
    return -surprises / math.log(10) + 0.0


def _sums_so_far(values: Array, owners: Array) -> Array:
    """Running sums, which start afresh with each of the rising ``owners``."""
    totals = values.cumsum(axis=0)
    return np.asarray(totals - (totals - values)[owners.searchsorted(owners)])


def _in_steps(candidate: Candidate, activity: Array) -> Candidate:
    rising = activity[candidate.cols]
    median = (rising[len(rising) // 2] + rising[(len(rising) - 1) // 2]) / 2
    steps = np.rint((rising - median) / (STEP * activity.std())).astype(np.int64)
    return Candidate(candidate.rows, candidate.signs, candidate.cols, steps - steps[0])


def _in_two_states(candidate: Candidate, activity: Array) -> Candidate:
    """The samples that stand out most, against all others: a rare subtype is cheap to name."""
    rising = activity[candidate.cols] - activity.mean()
    sign = 1 if rising[-1] > -rising[0] else -1
    apart = sign * rising >= min(FAR * activity.std(), np.abs(rising).max())
    return Candidate(candidate.rows, candidate.signs, candidate.cols, (apart == (sign > 0)).astype(np.int64))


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
    codes = prepared.ranks.fetch(Ranks.codes_of, rows)[:, ::step]
    orders = np.argsort(codes, axis=1, kind="stable")
    codes = np.take_along_axis(codes, orders, axis=1)
    levels = np.cumsum(np.diff(codes, prepend=codes[:, :1]) > 0, axis=1)
    lengths = (codes < prepared.shape[1]).sum(axis=1)[places]
    return [
        Candidate(each.rows, each.signs * each.signs[hub], step * orders[at, :length], levels[at, :length])
        for each, hub, at, length in zip(candidates, hubs, places.tolist(), lengths.tolist(), strict=True)
    ], hubs
