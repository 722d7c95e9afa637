"""Seeds from each row's nearest neighbours, for broad biclusters and the many modules of real data."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbicl.kernels.neighbours import OPPOSITE, centre_ranks, keep_nearest
from dbicl.methods.find.columns import Sample
from dbicl.methods.find.drafts import Draft
from dbicl.methods.find.grading import batches_of, hold_by_batch
from dbicl.methods.find.refine import refit
from dbicl.methods.lcs_seeds import fetch_rows
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared

N_NEIGHBOURS = 16
FEWEST_NEIGHBOURS = 6
FIRST_ANCHORS = 4096
MOST_PRODUCTS = 3 * 10**10
"""Bounds the anchors times the cells of the matrix, but for a least number of anchors."""
_ANCHOR_CELLS = 2**23
_TILE = 256, 1024


class Neighbours(NamedTuple):
    """Anchors × neighbours, the nearest first. An anchor is its own nearest."""

    correlations: Array
    rows: Array


def neighbour_seeds(prepared: Prepared, n_seeds: int, seed: int) -> list[Draft]:
    n_rows, n_cols = prepared.shape
    fewest = int(np.clip(2**27 // n_cols, 64, 512)) if n_cols >= 256 else 128
    n_anchors = max(fewest, MOST_PRODUCTS // (n_rows * n_cols))
    drawn = prepared.recipe.runs.draw(n_anchors, np.random.default_rng([seed, 1]))
    anchors = _in_turn(drawn, prepared.modality[drawn])[:n_anchors]
    n_first = min(FIRST_ANCHORS, max(fewest, 2 * n_anchors // 3))
    near = _neighbours(prepared, anchors[:n_first])
    # The other rows are worth their time only where many rows have close neighbours, as in real data.
    if len(anchors) > n_first and np.mean(_closeness(near, prepared) > 0) > 0.1:
        near = Neighbours(
            *map(np.concatenate, zip(near, _neighbours(prepared, anchors[n_first:]), strict=True))
        )
    closeness = _closeness(near, prepared)
    ranked = np.argsort(-closeness, kind="stable")[: int((closeness > 0).sum())]
    chosen = _covering(_in_turn(ranked, prepared.modality[anchors[ranked]]), near.rows, n_rows, n_seeds)
    return _fit(Neighbours(near.correlations[chosen], near.rows[chosen]), [None] * len(chosen), prepared)


def seeds_around(prepared: Prepared, rows: Array) -> list[Draft]:
    """One seed for each of these rising rows, pinned to it."""
    return _fit(_neighbours(prepared, rows), list(fetch_rows(prepared.ranks, rows)), prepared)


def _in_turn(items: Array, modality: Array) -> Array:
    """Reordered so that the modalities take turns, and a large one cannot crowd out a small one."""
    turns = np.empty(len(items), np.int64)
    for number in range(modality.max(initial=0) + 1):
        own = modality == number
        turns[own] = np.arange(own.sum())
    return np.asarray(items[np.argsort(turns, kind="stable")]) if modality.any() else items


def _neighbours(prepared: Prepared, anchors: Array) -> Neighbours:
    ranks, rising = prepared.ranks, np.sort(anchors)
    batches = ranks.batches(len(anchors), max(1, _ANCHOR_CELLS // prepared.shape[1]))
    found = ranks.reduce_batches(_nearest, _merge, [(fetch_rows(ranks, rising[batch]),) for batch in batches])
    places = np.searchsorted(rising, anchors)
    return Neighbours(*(np.concatenate(field)[places] for field in zip(*found, strict=True)))


def _nearest(ranks: Ranks, anchor_codes: Array) -> Neighbours:
    # Sums of products must stay below 2²⁴ to be exact.
    reach = max(1, min(127, math.isqrt(2**24 // ranks.codes.shape[1])))
    anchors, anchor_scales = centre_ranks(anchor_codes, reach)
    shape = len(anchors), N_NEIGHBOURS
    nearest, rows = np.zeros(shape, np.float32), np.zeros(shape, np.int64)
    height = max(16, min(_TILE[1], _ANCHOR_CELLS // 2 // ranks.codes.shape[1]))
    for start in range(0, ranks.n_rows, height):
        centred, scales = centre_ranks(ranks.codes[start : start + height], reach)
        for first in range(0, len(anchors), _TILE[0]):
            some = slice(first, first + _TILE[0])
            keep_nearest(
                anchors[some] @ centred.T, scales, ranks.first_row + start, nearest[some], rows[some]
            )
    return Neighbours(nearest * anchor_scales[:, None], rows)


def _merge(parts: list[Neighbours]) -> Neighbours:
    correlations, rows = (np.concatenate(field, axis=1) for field in zip(*parts, strict=True))
    best = np.argsort(-np.maximum(correlations, -OPPOSITE * correlations), axis=1, kind="stable")[
        :, :N_NEIGHBOURS
    ]
    return Neighbours(np.take_along_axis(correlations, best, axis=1), np.take_along_axis(rows, best, axis=1))


def _deviates(near: Neighbours, n_cols: int) -> Array:
    """By Fisher's transformation."""
    return np.asarray(
        np.arctanh(np.minimum(np.abs(near.correlations), 0.999)) * math.sqrt(max(n_cols - 3, 1))
    )


def _chance_deviate(place: float, prepared: Prepared) -> float:
    """What the neighbour at this place would have among unrelated rows."""
    return -NormalDist().inv_cdf(min(0.4, place / 2 / max(1, int(prepared.usable.sum()))))


def _closeness(near: Neighbours, prepared: Prepared) -> Array:
    """Above 0 where an anchor's neighbours are nearer than chance would bring them."""
    deviates = _deviates(near, prepared.shape[1])[:, 1:]
    few = deviates[:, : FEWEST_NEIGHBOURS - 1].mean(axis=1) - _chance_deviate(2.2, prepared) - 0.6
    many = deviates.mean(axis=1) - _chance_deviate(6.0, prepared) - 0.4
    return np.asarray(np.where(np.maximum(few, many) > 0, np.maximum(many, 1e-3 * few), 0))


def _covering(ranked: Array, neighbours: Array, n_rows: int, n_seeds: int) -> Array:
    """Anchors in their order, but for those whose neighbourhood earlier ones have mostly reached."""
    reached, chosen = np.zeros(n_rows, bool), []
    for anchor in ranked.tolist():
        rows = neighbours[anchor]
        if not reached[rows[0]] and np.count_nonzero(reached[rows]) <= N_NEIGHBOURS // 2:
            reached[rows] = True
            chosen.append(anchor)
            if len(chosen) == n_seeds:
                break
    return np.array(chosen, np.int64)


def _fit(near: Neighbours, pins: list[Array | None], prepared: Prepared) -> list[Draft]:
    """The columns that each neighbourhood orders alike."""
    deviates = _deviates(near, prepared.shape[1])
    close = (deviates > _chance_deviate(2.0, prepared)) | (np.arange(N_NEIGHBOURS) < FEWEST_NEIGHBOURS)
    close &= deviates > 0
    drafts = [
        Draft(np.empty(0, np.int64), pin, score)
        for pin, score in zip(pins, deviates.sum(axis=1).tolist(), strict=True)
    ]
    batches = batches_of(len(drafts), N_NEIGHBOURS, prepared)
    calls = [
        [(part, near.rows[batch], near.correlations[batch] < 0, close[batch]) for part in prepared.ranks.held]
        for batch in batches
    ]
    samples = hold_by_batch(_sample_rows, calls, prepared)
    return refit([[drafts[index] for index in batch] for batch in batches], samples, False, prepared)


def _sample_rows(ranks: Ranks, rows: Array, falling: Array, wanted: Array) -> Sample:
    here = wanted & (rows >= ranks.first_row) & (rows < ranks.first_row + ranks.n_rows)
    return Sample(ranks.codes[rows[here] - ranks.first_row], falling[here], np.nonzero(here)[0])
