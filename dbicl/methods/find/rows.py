"""The row step: given each order's histogram of grades, how poor a grade still makes a member."""

from typing import NamedTuple

import numpy as np

from dbicl.kernels.agreement import FALLING
from dbicl.methods.find.grades import N_GRADES, grade_scale
from dbicl.model.arrays import Array

MOST_DISORDER = 0.25
CORE_ROWS = 5
CORE_SHARE = 0.85
"""A row is in the core if its rank correlation with the order is this share of the best rows' or more."""
GAP = 0.55
"""Membership ends where the next row has less than this share of the evidence of the one before."""
_GRADES = np.arange(N_GRADES)


class Membership(NamedTuple):
    cuts: Array
    """Orders × modalities × directions: the poorest grade of a member, or -1."""
    n_rows: Array
    evidence: Array
    """The members' summed −log chances."""


def choose_rows(histograms: Array, lengths: Array, fewest_rows: int) -> Membership:
    """``histograms`` is orders × modalities × 256. Each modality is judged against its own rows."""
    scale = grade_scale()
    counts = histograms.reshape(*histograms.shape[:2], 2, FALLING)[..., :N_GRADES]
    chance, disorder = scale.chance[lengths][:, None, None], scale.disorder[lengths][:, None, None]
    within = counts.cumsum(axis=-1)
    either = within.sum(axis=2, keepdims=True)
    n_graded = either[..., -1:]
    allowed = disorder <= MOST_DISORDER

    beyond_chance = _best_cut(within, n_graded * chance, allowed)
    widened = _widened_chance(either, chance, disorder)
    beyond_background = _best_cut(within, n_graded * widened, allowed)
    enough = (either.sum(axis=1, keepdims=True) < fewest_rows).sum(axis=-1)
    cuts = np.minimum(beyond_chance, np.maximum(beyond_background, _core_cut(either, disorder)))
    cuts = np.minimum(cuts, _gap_cut(either, chance, _at(within, cuts).sum(axis=2, keepdims=True)))
    cuts = np.maximum(cuts, np.minimum(beyond_chance, enough))
    members = counts * (_GRADES <= cuts[..., None])
    evidence = -(members * np.log(chance)).sum(axis=(1, 2, 3))
    return Membership(cuts.astype(np.int8), members.sum(axis=(1, 2, 3)), evidence)


def _at(cumulative: Array, cuts: Array) -> Array:
    picked = np.take_along_axis(cumulative, np.clip(cuts, 0, N_GRADES - 1)[..., None], axis=-1)[..., 0]
    return np.where(cuts < 0, 0, picked)


def _best_cut(within: Array, expected: Array, allowed: Array) -> Array:
    """The cut with most true members net of false ones, less a margin for having looked."""
    gains = np.where(allowed, within - 2 * expected - 1.5 * np.sqrt(expected), -1.0)
    return np.where(gains.max(axis=-1) > 0, gains.argmax(axis=-1), -1)


def _widened_chance(either: Array, chance: Array, disorder: Array) -> Array:
    """The null, stretched to fit the bulk of the rows.

    In real data most rows lean towards any broad order or away from it, and that is no sign of membership.
    The stretch is how much emptier than expected the middle of the distribution is.
    """
    n_graded = either[..., -1:]
    half = np.maximum((chance <= 0.25).sum(axis=-1, keepdims=True) - 1, 0)
    expected = n_graded * (1 - 2 * np.take_along_axis(chance, half, axis=-1))
    observed = n_graded - np.take_along_axis(either, half, axis=-1)
    stretch = np.maximum(1, expected / (observed + 2 * np.sqrt(observed) + 1))
    shrunk = 0.5 - (0.5 - disorder) / stretch
    places = np.clip(shrunk * (N_GRADES - 1) / disorder[..., -1:], 0, N_GRADES - 1)
    places = np.where(stretch > 1, places, _GRADES)
    logs, low = np.log(chance), np.minimum(places.astype(np.int64), N_GRADES - 2)
    below, above = np.take_along_axis(logs, low, axis=-1), np.take_along_axis(logs, low + 1, axis=-1)
    return np.asarray(np.exp(below + (places - low) * (above - below)))


def _core_cut(either: Array, disorder: Array) -> Array:
    best = np.minimum((either < CORE_ROWS).sum(axis=-1, keepdims=True), N_GRADES - 1)
    correlation = 1 - 2 * disorder
    return np.asarray(
        (correlation >= CORE_SHARE * np.take_along_axis(correlation, best, axis=-1)).sum(axis=-1) - 1
    )


def _gap_cut(either: Array, chance: Array, n_members: Array) -> Array:
    """Rows beyond a wide gap follow part of the order only, as those of an overlapping bicluster do."""
    evidence = np.broadcast_to(-np.log(chance), either.shape)
    occupied = np.diff(either, axis=-1, prepend=0) > 0
    poorest_so_far = np.minimum.accumulate(np.where(occupied, evidence, np.inf), axis=-1)
    settled = either[..., :-1] >= np.maximum(CORE_ROWS, n_members[..., None] / 4)
    gaps = occupied[..., 1:] & settled & (evidence[..., 1:] < GAP * poorest_so_far[..., :-1])
    return np.where(gaps.any(axis=-1), gaps.argmax(axis=-1), N_GRADES - 1)
