"""The row step: given each order's histogram of distances, how distant a row may be and still be a member.

Against unrelated rows, members are those that chance does not explain. In real data most rows correlate with
any broad order, and are beyond chance. There the members are the group that a valley in the histogram sets
apart. With no valley the order has no border yet, and its few best rows steer the next round.
"""

from typing import NamedTuple

import numpy as np

from dbicl.kernels.agreement import FALLING
from dbicl.model.arrays import Array
from dbicl.refine.kendall import N_DISTANCES, distance_scale

MOST_DISORDER = 0.3
GAP = 0.55
"""Membership ends where the next row has less than this share of the evidence of the one before."""
FEWEST_BEFORE_GAP = 5
STEERING_ROWS = 16
BETTER_SHARE = 0.7
VALLEY_DEPTH = 0.5
VALLEY_WIDTH = 0.05
_DISTANCES = np.arange(N_DISTANCES)


class Membership(NamedTuple):
    cuts: Array
    """Orders × modalities × directions: the greatest distance of a member, or -1."""
    better_cuts: Array
    """The same for the better part of the members."""
    n_better: Array
    n_rows: Array
    n_exact: Array
    evidence: Array
    """The members' summed −log chances."""
    borderless: Array


def choose_rows(histograms: Array, lengths: Array, fewest_rows: int) -> Membership:
    """``histograms`` is orders × modalities × 256. Each modality is judged against its own rows."""
    scale = distance_scale()
    counts = histograms.reshape(*histograms.shape[:2], 2, FALLING)[..., :N_DISTANCES]
    chance, disorder = scale.chance[lengths][:, None, None], scale.disorder[lengths][:, None, None]
    within = counts.cumsum(axis=-1)
    either = within.sum(axis=2, keepdims=True)

    beyond_chance = _best_cut(within, either[..., -1:] * chance, disorder <= MOST_DISORDER)
    valley = _valley_cut(either, disorder)
    correlated = _are_correlated(either, chance)
    borderless = correlated & (valley < 0)
    cuts = np.where(
        borderless, (either < STEERING_ROWS).sum(axis=-1), np.where(correlated, valley, N_DISTANCES)
    )
    cuts = np.minimum(cuts, beyond_chance)
    before_gap = _gap_cut(
        either, chance, np.maximum(fewest_rows, _at(within, cuts).sum(axis=2, keepdims=True) / 4)
    )
    cuts = np.minimum(cuts, before_gap)
    members = counts * (cuts[..., None] >= _DISTANCES)
    ranked = members.sum(axis=(1, 2)).cumsum(axis=-1)
    evidence = -np.log(chance[:, 0, 0])
    typical = _at(evidence, (ranked < np.maximum(ranked[:, -1:] / 3, 8)).sum(axis=-1))
    better_cuts = np.minimum(
        cuts, (evidence >= BETTER_SHARE * typical[:, None]).sum(axis=-1)[:, None, None] - 1
    )
    sizes = members.sum(axis=(2, 3))
    return Membership(
        cuts=cuts.astype(np.int8),
        better_cuts=better_cuts.astype(np.int8),
        n_better=_at(within, better_cuts).sum(axis=(1, 2)),
        n_rows=sizes.sum(axis=1),
        n_exact=ranked[:, 0],
        evidence=-(members * np.log(chance)).sum(axis=(1, 2, 3)),
        borderless=2 * (sizes * borderless[..., 0]).sum(axis=1) > sizes.sum(axis=1),
    )


def _at(cumulative: Array, cuts: Array) -> Array:
    picked = np.take_along_axis(cumulative, np.clip(cuts, 0, N_DISTANCES - 1)[..., None], axis=-1)[..., 0]
    return np.where(cuts < 0, 0, picked)


def _best_cut(within: Array, expected: Array, allowed: Array) -> Array:
    """The cut with most true members net of false ones, less a margin for having looked."""
    gains = np.where(allowed, within - 2 * expected - 1.5 * np.sqrt(expected), -1.0)
    return np.where(gains.max(axis=-1) > 0, gains.argmax(axis=-1), -1)


def _are_correlated(either: Array, chance: Array) -> Array:
    """Whether clearly fewer rows than chance would give are indifferent to the order."""
    n_rows = either[..., -1]
    half = np.maximum((chance <= 0.25).sum(axis=-1) - 1, 0)
    indifferent = n_rows - _at(either, half)
    return np.asarray(
        n_rows * (1 - 2 * _at(chance, half)) > 1.1 * (indifferent + 2 * np.sqrt(indifferent) + 1)
    )


def _valley_cut(either: Array, disorder: Array) -> Array:
    """The distance at which rows are scarcest after a clear peak of nearer ones, or -1."""
    width = np.maximum(1, np.rint(VALLEY_WIDTH * (N_DISTANCES - 1) / disorder[..., -1:])).astype(np.int64)
    padded = np.concatenate([np.zeros_like(either[..., :1]), either], axis=-1)
    ending = either - np.take_along_axis(padded, np.maximum(_DISTANCES + 1 - width, 0), axis=-1)
    following = np.take_along_axis(either, np.minimum(_DISTANCES + width, N_DISTANCES - 1), axis=-1) - either
    depth = (following + 2 * np.sqrt(following) + 2) / np.maximum(np.maximum.accumulate(ending, axis=-1), 1)
    # Beyond a valley the rows grow common again. Otherwise the peak was the correlated rows themselves.
    rises = 2 * following < np.maximum.accumulate(following[..., ::-1], axis=-1)[..., ::-1]
    depth = np.where((disorder <= MOST_DISORDER) & rises & (either <= 0.75 * either[..., -1:]), depth, np.inf)
    return np.where(depth.min(axis=-1) < VALLEY_DEPTH, depth.argmin(axis=-1), -1)


def _gap_cut(either: Array, chance: Array, fewest_rows: Array) -> Array:
    """Rows beyond a wide gap follow part of the order only, as those of an overlapping bicluster do."""
    evidence = np.broadcast_to(-np.log(chance), either.shape)
    occupied = np.diff(either, prepend=0) > 0
    poorest_so_far = np.minimum.accumulate(np.where(occupied, evidence, np.inf), axis=-1)
    enough = either[..., :-1] >= np.maximum(FEWEST_BEFORE_GAP, fewest_rows[..., None])
    gaps = occupied[..., 1:] & enough & (evidence[..., 1:] < GAP * poorest_so_far[..., :-1])
    return np.where(gaps.any(axis=-1), gaps.argmax(axis=-1), N_DISTANCES - 1)
