"""The search for programmes, which are rows that move together beyond the broad axes, and for those axes."""

import math
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from dbicl.kernels.borders import take_new
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, GRADED, Candidate
from dbicl.model.ragged import Ragged
from dbicl.prepare.background import Background, measure_background
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.profiles import chance_cosine
from dbicl.prepare.scales import unit_rows
from dbicl.refine.programmes import Group, follow_axes, grow, sums_of
from dbicl.seeds.axes import broad_axes
from dbicl.seeds.coverage import Coverage, plan_coverage
from dbicl.seeds.neighbours import Neighbours, find_neighbours
from dbicl.select.programme_significance import assess_programmes
from dbicl.select.programmes import TWINS, once_each, over_samples

WAVE = 1024
EVEN_WAVES, LARGEST_WAVE = 8, 32 * WAVE
"""Each wave passes over all the rows. So after that many, one takes half as many seeds as all before it."""
FALSE_JOINS = 0.05
SUBTYPE_BONUS = 4.0
COUNTED_ANYWAY, SURE_ROW = 20, 6.0
"""A programme is ranked as if it had at most so many rows, and one more for each such fall in log10 p."""
FEWEST_ON_AXIS = 20
CORE_SHARE = 0.2
"""A programme with less than this share of an axis's rows is only its core, and both are reported."""
ONE_ASSAY = 0.9
"""A programme with more than this share of its rows in one assay is that assay's."""
APART = 2.1
"""A programme's margin, weighted as below, is this many SDs."""
RAISING, MOST_RAISED = 1.25, 1.75
"""That bar rises, with this power and by up to this factor, as typical rows' neighbours beat chance."""
ROOM = 4.0
"""It falls where few samples leave fewer SDs than this between chance and a cosine of 1."""
_CELLS_AT_ONCE, _SECONDS_A_SAMPLE = 2**14, 2e-7


class Weighting(NamedTuple):
    """The powers of a group's size and of its rows' relative SD by which its margin is multiplied."""

    size: float
    spread: float

    def of(self, groups: list[Group], background: Background) -> Array:
        members = Ragged.of([each.rows for each in groups])
        sizes, logs = members.lengths, np.log(background.relative_sds[members.values])
        spreads = np.exp(np.bincount(members.owners, logs, len(groups)) / sizes)
        return np.asarray([each.margin for each in groups] * sizes**self.size * spreads**self.spread)


TO_STAND = Weighting(0.25, 0.5)
TO_RANK = Weighting(0.5, 0.6)


class Grown(NamedTuple):
    programmes: list[Group]
    others: list[Group]
    """Too faint to stand as programmes. An order may still lie behind them."""


class Survey(NamedTuple):
    """What the rows' neighbours lead to, before anything is tested."""

    background: Background
    coverage: Coverage
    neighbours: Neighbours
    grown: Grown
    axes: list[Group]


def survey(
    prepared: Prepared,
    fewest_rows: int,
    containing: Array | None,
    covered_rows: int | None,
    seed: int,
) -> Survey:
    stage, background = prepared.engine.stage, measure_background(prepared)
    named = np.empty(0, np.int64) if containing is None else containing
    coverage = plan_coverage(prepared.shape, prepared.ranks.borders, covered_rows)
    neighbours = stage("finding neighbours", find_neighbours, background.white, coverage, seed)
    grown = stage("growing programmes", grow_programmes, background, neighbours, coverage, fewest_rows, named)
    grown = grown._replace(programmes=with_named(grown.programmes, named, background))
    return Survey(background, coverage, neighbours, grown, stage("following axes", grow_axes, background))


def grow_programmes(
    background: Background, neighbours: Neighbours, coverage: Coverage, fewest_rows: int, named: Array
) -> Grown:
    """Seeds go tightest first, in waves, for as long as they are beyond chance or the last wave found any."""
    white, nearest = background.white, np.abs(neighbours.cosines[:, 0])
    # Two rows that are each other's nearest go by their next neighbours, and not by their places in the file.
    anchors = np.argsort(np.abs(neighbours.cosines) @ [-1, -1e-7])[: np.count_nonzero(nearest)]
    grown = Grown(grow([Group(row[None], np.ones(1), anchor=int(row)) for row in named], background), [])
    if not len(anchors):
        return grown
    noise = white.usual_noise
    typical = float(chance_cosine(math.log(2), 2 * coverage.n_pairs / white.n_rows, noise))
    bar = APART * float(np.clip((nearest[anchors[len(anchors) // 2]] / typical) ** RAISING, 1, MOST_RAISED))
    bar *= min(1.0, (1 - typical) / max(noise, 1e-9) / ROOM)
    beyond_chance = chance_cosine(1, coverage.n_pairs, noise)
    reached, n_seeds, fruitful = np.zeros(white.n_rows, bool), min(WAVE, 64 + white.n_rows // 16), True
    n_tried = 0
    while len(anchors) and (fruitful or nearest[anchors[0]] > beyond_chance):
        taken, n_seen = take_new(anchors, neighbours.rows, reached, n_seeds)
        anchors, n_seeds, fruitful = anchors[n_seen:], min(WAVE, 2 * n_seeds), False
        if (n_tried := n_tried + len(taken)) >= EVEN_WAVES * WAVE:
            n_seeds = min(LARGEST_WAVE, n_tried // 2)
        groups = [
            each for each in grow(_seeds(taken, neighbours), background) if len(each.rows) >= fewest_rows
        ]
        for group, stands in zip(groups, (TO_STAND.of(groups, background) > bar).tolist(), strict=True):
            fruitful, reached[group.rows] = fruitful or stands, True
            (grown.programmes if stands else grown.others).append(group)
    return grown


def with_named(programmes: list[Group], named: Array, background: Background) -> list[Group]:
    """Each named row also joins the programme that it is nearest to, if it is nearer than chance."""
    if not (programmes and len(named)):
        return programmes
    white = background.white
    directions = unit_rows(sums_of(programmes, white.profiles))
    cosines = sums_of([Group(row[None], np.ones(1)) for row in named], white.profiles) @ directions.T
    least, joined = chance_cosine(FALSE_JOINS, len(programmes), white.noise(directions)), list(programmes)
    for row, own in zip(named.tolist(), cosines, strict=True):
        best = int(np.argmax(np.abs(own) / least))
        if abs(own[best]) > least[best] and row not in (group := joined[best]).rows:
            place = group.rows.searchsorted(row)
            joined[best] = group._replace(
                rows=np.insert(group.rows, place, row), cosines=np.insert(group.cosines, place, own[best])
            )
    return joined


def grow_axes(background: Background) -> list[Group]:
    groups = follow_axes(broad_axes(background), background.plain)
    return [each for each in groups if len(each.rows) >= min(FEWEST_ON_AXIS, background.plain.n_rows / 2)]


def axes_through(rows: Array, background: Background) -> list[Group]:
    """For rows that have no programme of their own: the rows that share their broad axes."""
    selves = [Group(row[None], np.ones(1)) for row in rows]
    return follow_axes(unit_rows(sums_of(selves, background.plain.profiles)), background.plain)


def as_biclusters(
    programmes: list[Group], axes: list[Group], background: Background, prepared: Prepared, alpha: float
) -> list[Candidate]:
    """Each once, and tested. A significant programme with an axis's activity takes its place."""
    own, lines = _tested(programmes, GRADED, background, prepared)
    stands, kept = np.array([each.log10_p <= math.log10(alpha) for each in own], bool), []
    for axis, line in zip(*_tested(axes, AXIS, background, prepared), strict=True):
        score = axis.score
        if axis.levels is not None:
            # An axis that splits the samples cleanly marks subtypes, the more so the more even its sides.
            score *= 1 + SUBTYPE_BONUS * np.bincount(axis.levels).min() / len(axis.levels)
        twins = np.flatnonzero((np.abs(lines @ line) > TWINS) & stands)
        if len(twins) and len((twin := own[twins[0]]).rows) > CORE_SHARE * len(axis.rows):
            own[twins[0]] = replace(twin, score=float(max(score, twin.score)))
        else:
            kept.append(replace(axis, score=float(score)))
    return kept + own


def in_turn(programmes: list[Candidate], modality: Array) -> list[Candidate]:
    """The scores handed out again, so that each assay, and programmes that span assays, take turns."""
    if not modality.any():
        return programmes
    programmes, turns = sorted(programmes, key=lambda each: -each.score), Counter[int]()
    places = []
    for each in programmes:
        counts = np.bincount(modality[each.rows])
        own = int(counts.argmax()) if counts.max() > ONE_ASSAY * len(each.rows) else -1
        turns[own] += 1
        places.append(turns[own])
    order = np.argsort(places, kind="stable")
    return [
        replace(programmes[index], score=each.score) for index, each in zip(order, programmes, strict=True)
    ]


def _tested(
    groups: list[Group], kind: str, background: Background, prepared: Prepared
) -> tuple[list[Candidate], Array]:
    """The distinct ones, and their directions."""
    scores = TO_RANK.of(groups, background)
    ranked = np.argsort(-scores, kind="stable")
    lines = unit_rows(sums_of(groups, background.plain.profiles))
    kept = ranked[once_each([groups[index] for index in ranked], lines[ranked])]
    activities = sums_of([groups[index] for index in kept], background.standard)
    step = max(1, _CELLS_AT_ONCE // activities.shape[1])
    calls = [
        ([groups[index] for index in kept[at : at + step]], activities[at : at + step], kind)
        for at in range(0, len(kept), step)
    ]
    candidates = prepared.engine.spread(over_samples, calls, activities.size * _SECONDS_A_SAMPLE)
    tested = assess_programmes(list(chain(*candidates)), activities, background.traits, prepared)
    scored = zip(tested, scores[kept].tolist(), strict=True)
    return [replace(each, score=score * _sureness(each)) for each, score in scored], lines[kept]


def _sureness(programme: Candidate) -> float:
    """Hundreds of genes may stand apart in one odd sample, which gives little evidence for any of them."""
    counted = COUNTED_ANYWAY - programme.log10_p / SURE_ROW
    return float(min(1, counted / len(programme.rows)) ** TO_RANK.size)


def _seeds(anchors: Array, neighbours: Neighbours) -> list[Group]:
    """Each anchor with its neighbours. An empty place among them has no weight."""
    rows = np.column_stack([anchors, neighbours.rows[anchors]])
    cosines = np.column_stack([np.abs(neighbours.cosines[anchors, 0]), neighbours.cosines[anchors]])
    order = rows.argsort(axis=1)
    return list(
        map(Group, np.take_along_axis(rows, order, axis=1), np.take_along_axis(cosines, order, axis=1))
    )
