"""Makes biclusters of programmes, keeps each once, and decides between a programme and an order."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, ON_OFF, Candidate
from dbicl.model.on_off import two_states
from dbicl.model.ragged import Ragged, flatten, offsets
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.scales import unit_rows
from dbicl.refine.programmes import Group
from dbicl.select.programme_significance import along_hubs
from dbicl.select.shortlist import shared_rows
from dbicl.select.significance import weigh

TWINS = 0.9
"""Activities that correlate beyond this are one programme's."""
MOST_SHARED = 0.35
"""So are two groups that each have more than this share of their rows in the other."""
ALIKE = 0.85
"""It is enough that the smaller one has, if their activities correlate beyond this."""
SEPARATION = 4.0
"""A programme is on/off if its two states lie this many SDs apart."""
NEARLY_EXACT = 0.6
"""An order whose rows have this share of an exact row's evidence."""
SHARPER = 1.12
"""Merely leaving out a programme's noisiest columns raises its evidence by less than this factor."""
FRAGMENT = 2.0
"""A programme of under half an order's rows is more than a piece of it at this many times their evidence."""
SLICE_COLS = 10
RELATED = 0.45
"""An exact order's rows may have this rank correlation outside its columns, and a rough one's less."""


def once_each(groups: list[Group], activities: Array) -> Array:
    """The places of the groups that repeat no earlier one that is kept."""
    units, members = unit_rows(activities), Ragged.of([each.rows for each in groups])
    sizes, kept = members.lengths, np.ones(len(groups), bool)
    holders = Ragged(offsets(np.bincount(members.values)), members.owners[members.values.argsort()])
    for index, group in enumerate(groups):
        if kept[index]:
            later, size = slice(index + 1, None), len(group.rows)
            shared = np.bincount(holders.take(group.rows).values, minlength=len(groups))[later]
            alike = np.abs(units[later] @ units[index])
            nested = (shared > MOST_SHARED * np.minimum(sizes[later], size)) & (alike > ALIKE)
            kept[later] &= ~(
                (alike > TWINS) | nested | (shared > MOST_SHARED * np.maximum(sizes[later], size))
            )
    return np.flatnonzero(kept)


def over_samples(groups: Sequence[Group], activities: Array, kind: str = GRADED) -> list[Candidate]:
    """Each one's columns are all the samples, by activity: in two steps where it is either on or off."""
    states, found = two_states(activities), []
    are_on_off = (states.separation > SEPARATION) & (states.gain > math.log(activities.shape[1]))
    for group, activity, threshold, is_on_off in zip(
        groups, activities, states.threshold, are_on_off, strict=True
    ):
        signs, cols = np.where(group.cosines < 0, -1, 1).astype(np.int8), np.argsort(activity, kind="stable")
        levels = (activity[cols] > threshold).astype(np.int64) if is_on_off else None
        own_kind = ON_OFF if is_on_off else kind
        found.append(Candidate(group.rows, signs, cols, levels, weights=np.abs(group.cosines), kind=own_kind))
    return found


def unexplained(orders: list[Candidate], programmes: list[Candidate], prepared: Prepared) -> list[Candidate]:
    """The orders but for those whose rows a programme describes better."""
    rivals = {
        order: own for order in orders if (own := [each for each in programmes if _share_rows(order, each)])
    }
    beaten = {
        order
        for (order, own), elsewhere in zip(
            rivals.items(), correlations_elsewhere(list(rivals), prepared), strict=True
        )
        if elsewhere > RELATED * exactness(order) or not all(_is_sharper(order, each) for each in own)
    }
    return [each for each in orders if each not in beaten]


def apart_from_orders(programmes: list[Candidate], orders: list[Candidate]) -> list[Candidate]:
    """The rows of an order correlate too, and so are also found as a programme."""
    ordered = flatten([each.rows for each in orders], np.int64)
    return [each for each in programmes if np.isin(each.rows, ordered).mean() <= 0.5]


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
    # Many of a graded programme's rows are exact on a few far-apart columns, which is little of its evidence.
    is_slice = programme.kind != ON_OFF and len(order.cols) < SLICE_COLS and 2 * own.mean() < other.mean()
    # The most alike few of a noisy order's rows look like a programme too.
    needed = SHARPER if 2 * len(own) > len(order.rows) else 1 / FRAGMENT
    return bool(own.mean() > needed * other.mean() or (exactness(order) > NEARLY_EXACT and not is_slice))


def correlations_elsewhere(orders: list[Candidate], prepared: Prepared) -> list[float]:
    """Kendall's, of each order's rows with its hub on the other columns, less two standard errors."""
    along, hubs = along_hubs(orders, prepared)
    outside = [~np.isin(each.cols, order.cols) for each, order in zip(along, orders, strict=True)]
    tested = [
        index
        for index, each in enumerate(outside)
        if len(np.unique(np.asarray(along[index].levels)[each])) > 2
    ]
    others = [replace(along[index], cols=along[index].cols[outside[index]], levels=None) for index in tested]
    correlations = [0.0] * len(orders)
    for index, each, (_, disorder) in zip(tested, others, weigh(others, prepared).pieces(), strict=True):
        error = 2 / 3 / math.sqrt(len(each.cols) * len(each.rows))
        correlations[index] = 1 - 2 * float(np.delete(disorder, hubs[index]).mean()) - 2 * error
    return correlations
