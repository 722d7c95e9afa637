"""The column step: given some of each bicluster's rows, which columns they order alike, and how.

A column belongs if it takes much the same position in every row. Its scatter is the variance of that position,
as a share of what a random column would have.
"""

import math
from typing import NamedTuple

import numpy as np

from dbicl.kernels.columns import position_moments
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, offsets

MOST_SCATTER = 0.45
GATHERED = 0.3
MOST_PIN_DISTANCE = 0.2
FEWEST_FIRST_COLS = 8


class Sample(NamedTuple):
    """Rows of several biclusters, in any order."""

    codes: Array
    falling: Array
    owners: Array
    """The bicluster of each row."""


def fit_columns(orders: Ragged, pins: Array | None, strict: bool, *samples: Sample) -> list[Array]:
    """A new order for each bicluster. An empty order starts from all columns.

    ``pins`` has for each bicluster the codes of a row that must keep following it. ``strict`` is for rows that
    have settled, among which a column must fit about as well as the others do.
    """
    codes, falling, owners = (np.concatenate(field) for field in zip(*samples, strict=True))
    n_orders, n_cols = orders.n_pieces, codes.shape[1]
    members = offsets(np.bincount(owners, minlength=n_orders)), np.argsort(owners, kind="stable")
    current = np.zeros((n_orders, n_cols), bool)
    current[np.repeat(np.arange(n_orders), orders.lengths), orders.values] = True
    fresh = (orders.lengths == 0)[:, None]
    current |= fresh

    count, position, scatter = _positions(position_moments(codes, falling, *members, current), current)
    if pins is not None:
        each = np.arange(n_orders + 1)
        pinned = position_moments(pins, np.zeros(n_orders, bool), each, each[:-1], current)
        scatter[np.abs(pinned[:, 1] - pinned[:, 0] * position) > MOST_PIN_DISTANCE] = np.inf
    level = np.where(fresh, 0, _quantile(scatter, current, 0.5, 0.0))
    outside = np.minimum(_quantile(scatter, ~current, 0.5, 1.0), 1.0)
    unlikely = _unlikely_share(count, n_cols) * outside
    if strict:
        unlikely = np.minimum(unlikely, 4 * level + 0.12 * outside)
    bound = np.minimum(np.maximum(unlikely, 2.5 * level + 1e-9), MOST_SCATTER)
    # A first order takes the best few columns in any case, and all that fit where far more do than chance gives.
    many_fit = ((scatter <= MOST_SCATTER) & (count >= 12)).mean(axis=1, keepdims=True) > 0.1
    fallback = np.maximum(
        _quantile(scatter, current, FEWEST_FIRST_COLS / n_cols, 0.0), MOST_SCATTER * many_fit
    )
    chosen = scatter <= np.where(fresh, np.maximum(bound, fallback), bound)

    # A block that lies above its background has every other column in one gap of its order, where they all fit.
    if (gathered := outside < GATHERED).any():
        everywhere = np.ones_like(current)
        _, rank, wander = _positions(position_moments(codes, falling, *members, everywhere), everywhere)
        apart = _stands_out(rank, ~current) | _stands_out(np.sqrt(wander), ~current)
        reach = 1.5 / np.maximum(orders.lengths[:, None], 1) + np.sqrt(outside / 12)
        gap = _quantile(position, ~current, 0.5, 0.0)
        as_loose = np.maximum(np.where(np.abs(gap) > 0.3, 0.03, 0.4) * outside, level)
        replaceable = (np.abs(position - gap) <= reach) & ~apart & ((scatter > as_loose) | (outside < 0.01))
        bound = np.where(gathered & apart, np.maximum(bound, 0.12), bound)
        chosen = np.where(gathered, (scatter <= bound) & ~replaceable, chosen)

    # Columns that each fit one gap of the order need not fit each other: the whole background of a block that
    # lies above it does so. Set among themselves, such columns scatter.
    _, position, scatter = _positions(position_moments(codes, falling, *members, chosen), chosen)
    crowded = 0.4 * _quantile(scatter, chosen, 0.9, 0.0)
    chosen &= fresh | (scatter <= np.maximum(bound, crowded))
    ranked = np.argsort(np.where(chosen, position, np.inf), axis=1, kind="stable")
    fitted = [
        order[:length].copy() for order, length in zip(ranked, chosen.sum(axis=1).tolist(), strict=True)
    ]
    for index in np.flatnonzero((outside[:, 0] < 2 * GATHERED) & ~fresh[:, 0]):
        rows = members[1][members[0][index] : members[0][index + 1]]
        fitted[index] = _without_loose_ends(fitted[index], codes[rows], falling[rows])
    return fitted


def _without_loose_ends(order: Array, codes: Array, falling: Array) -> Array:
    """Drop end columns that are merely below or above the rest, and in no order among themselves."""
    if len(order) < 6 or not len(codes):
        return order
    cells = codes[:, order]
    cells = np.where(cells < codes.shape[1], cells, np.nan) * np.where(falling, -1.0, 1.0)[:, None]
    for _ in range(2):
        if len(order) < 4:
            break
        swapped = (cells[:, 1:] < cells[:, :-1]).mean(axis=0)
        most = 0.13 + 2 * np.sort(swapped)[len(swapped) // 2]
        first = int(np.append(0, np.cumsum(swapped[:-2] - most)).argmax())
        # The last loose column is no better than the one before it, if that fits the rest as well.
        first += first > 0 and (cells[:, first + 1] < cells[:, first - 1]).mean() <= swapped[first] + 0.02
        order, cells = order[first:][::-1], -cells[:, first:][:, ::-1]
    return order.copy()


def _positions(moments: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """Count, mean and scatter. A column that most of the rows lack has infinite scatter."""
    count, total, squares = moments[:, 0], moments[:, 1], moments[:, 2]
    mean = total / np.maximum(count, 1)
    variance = np.maximum(squares - total * mean, 0) / np.maximum(count - 1, 1)
    length = np.maximum(chosen.sum(axis=1, keepdims=True), 2)
    random = np.where(chosen, 1 - 1 / length**2, 1 + 2 / length) / 12
    known = count >= np.maximum(2, count.max(axis=1, keepdims=True) / 2)
    return count, mean, np.where(known, variance / random, np.inf)


def _quantile(values: Array, among: Array, share: float, otherwise: float) -> Array:
    """For each line, of its finite values where ``among``, as a column."""
    ordered = np.sort(np.where(among, values, np.inf), axis=1)
    count = np.isfinite(ordered).sum(axis=1, keepdims=True)
    picked = np.take_along_axis(ordered, (min(share, 1) * np.maximum(count - 1, 0)).astype(np.int64), axis=1)
    return np.where(count > 0, picked, otherwise)


def _stands_out(values: Array, among: Array) -> Array:
    """Whether each value lies far from most of those of its line where ``among``."""
    distance = np.abs(values - _quantile(values, among, 0.5, 0.0))
    return np.asarray(distance > 3.5 * 1.48 * _quantile(distance, among, 0.5, np.inf))


def _unlikely_share(count: Array, n_cols: int) -> Array:
    """So low a scatter, over this many rows, that hardly one of the random columns would have it.

    A variance of uniform values is close to a chi-square of 2.5 times the degrees of freedom, taken here by
    Wilson and Hilferty's cube.
    """
    spread = 2 / (9 * 1.5 * np.maximum(count - 1, 1))
    deviate = math.sqrt(2 * math.log(4 * n_cols))
    return np.asarray(np.maximum(1 - spread - deviate * np.sqrt(spread), 0) ** 3)
