"""The column step: given some of each bicluster's rows, which columns they order alike, and how.

A column belongs if it takes much the same position in every row. Its scatter is the variance of that
position, as a share of what a random column would have.
"""

import math

import numpy as np

from dbicl.kernels.columns import best_chains, position_moments
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged

FAIR_SCATTER, MINED_SCATTER = 0.45, 0.6
SLACK = 0.12
"""The scatter allowed among exact rows, so that a few outlying cells do not cost a column."""
EXACT, BEYOND_CHANCE = 0.01, 10
"""Rows with less scatter than the first are exact, and chance gives none on as many columns as the second."""
GATHERED = 0.3
"""Outsiders with less scatter than this gather in one gap."""
END = 0.3
"""Positions run from −0.5 to 0.5, and those beyond this are at an end."""
FEWEST_FIRST_COLS = 8


def fit_columns(
    codes: Array, members: Ragged, orders: Ragged, strict: bool, mined: bool = False
) -> list[Array]:
    """A new order for each bicluster. An empty order starts from all columns.

    ``members`` has each one's rows of ``codes``, as ``~row`` where the row falls.
    ``strict`` is for rows that have settled, among which a column must fit about as well as the others do.
    A ``mined`` order may be a few columns of a noisy one, with outlying cells, that spans most of the others.
    """
    current = _as_masks(orders, codes.shape[1])
    fresh = (orders.lengths == 0)[:, None]
    current |= fresh

    count, position, scatter = _positions(codes, members, current)
    level = np.where(fresh, 0, _quantile(scatter, current, 0.5, 0.0))
    outside = np.minimum(_quantile(scatter, ~current, 0.5, 1.0), 1.0)
    if mined:
        # Outsiders that each keep to a gap of their own are part of the order, and no standard of chance.
        spread = _quantile(position, ~current, 0.75, 0.0) - _quantile(position, ~current, 0.25, 0.0)
        outside = np.where(outside < GATHERED, np.minimum(outside + 4 * spread**2, 1.0), outside)
    # A rough order's own columns chose its rows and look better than they are. The best outsider did not.
    # But chance makes no rows exact on many columns, and those must not be joined by merely typical samples.
    exact = (level < EXACT) & (orders.lengths[:, None] >= BEYOND_CHANCE)
    standard = np.where(strict | exact, level, np.maximum(level, _quantile(scatter, ~current, 0.0, 0.0)))
    fair = MINED_SCATTER if mined else FAIR_SCATTER
    bound = np.where(fresh, _first_bound(scatter, count), _bound(level, standard, outside, count, fair))
    chosen = scatter <= bound

    # A block that lies above its background, or spreads far wider, has every other column in one gap of its
    # order, where they all fit. A column in that gap must then differ from them by its rank in the whole row.
    gap = _quantile(position, ~current, 0.5, 0.0)
    if ((gathered := outside < GATHERED) | exact).any():
        _, rank, wander = _positions(codes, members, np.ones_like(current))
        spread = np.sqrt(wander / 12)
        typical = _quantile(spread, ~current, 0.5, 0.0)
        apart = _stands_out(rank, ~current, 0.7 * typical) | _stands_out(spread, ~current, 0.3 * typical)
        bound = np.where(gathered & apart, np.maximum(bound, SLACK), bound)
        length = np.maximum(current.sum(axis=1, keepdims=True), 1)
        in_gap = np.abs(position - gap) <= 1.5 / length + np.sqrt(outside / 12)
        replaceable = gathered & in_gap & ~apart & _no_better(scatter, level, outside, length, gap)
        # A reference sample lies amid every row, and so amid any order: more steadily in the row, even.
        # While exact columns are still coming in, it would only disturb them.
        growing = ((scatter < EXACT / 10) & ~current).any(axis=1, keepdims=True) & ~current
        replaceable |= exact & ~gathered & (scatter > EXACT) & (growing | (scatter > wander))
        chosen = (scatter <= bound) & ~replaceable

    # Columns that each fit a gap need not fit each other. Set among themselves, such columns scatter.
    _, position, scatter = _positions(codes, members, chosen)
    chosen &= fresh | (scatter <= np.maximum(bound, 0.4 * _quantile(scatter, chosen, 0.9, 0.0)))
    ranked = np.argsort(np.where(chosen, position, np.inf), axis=1, kind="stable")
    fitted = [
        order[:length].copy() for order, length in zip(ranked, chosen.sum(axis=1).tolist(), strict=True)
    ]
    for index in np.flatnonzero((outside < 2 * GATHERED) & (np.abs(gap) > END) & ~fresh):
        rows, falling = _unsigned(members.values[members.indptr[index] : members.indptr[index + 1]])
        turn = 1 if gap[index, 0] < 0 else -1
        if len(order := fitted[index][::turn]) >= 6:
            cells = codes[rows][:, order]
            cells = np.where(cells < codes.shape[1], cells, np.nan) * np.where(falling, -turn, turn)[:, None]
            fitted[index] = _without_loose_start(order, cells)[::turn].copy()
    return fitted


def chain_groups(codes: Array, members: Ragged) -> list[tuple[Array, float]]:
    """For each group, columns that its rows keep exactly in order, and by how many links those stand out."""
    rows, falling = _unsigned(members.values)
    chains, leads = best_chains(codes, falling, members.indptr, rows)
    return [
        (chain[chain >= 0][::-1].copy(), lead) for chain, lead in zip(chains, leads.tolist(), strict=True)
    ]


def fit_groups(codes: Array, members: Ragged) -> list[tuple[Array, float]]:
    """For each group, columns that its rows order roughly alike, and how much less those scatter."""
    orders = fit_columns(codes, members, Ragged.of([np.empty(0)] * members.n_pieces), False)
    chosen = _as_masks(Ragged.of(orders), codes.shape[1])
    scatter = _positions(codes, members, chosen)[2]
    shares = _quantile(scatter, chosen, 0.5, 1.0) / _quantile(scatter, ~chosen, 0.5, 1.0).clip(1e-9, 1)
    return list(zip(orders, (1 - shares[:, 0]).tolist(), strict=True))


def _unsigned(rows: Array) -> tuple[Array, Array]:
    return np.maximum(rows, ~rows), rows < 0


def _as_masks(orders: Ragged, n_cols: int) -> Array:
    masks = np.zeros((orders.n_pieces, n_cols), bool)
    masks[orders.owners, orders.values] = True
    return masks


def _first_bound(scatter: Array, count: Array) -> Array:
    """The best few columns in any case, and all that fit fairly where far more do than chance would give."""
    n_cols = scatter.shape[1]
    many_fit = ((scatter <= FAIR_SCATTER) & (count >= 12)).mean(axis=1, keepdims=True) > 0.1
    best_few = _quantile(scatter, np.ones_like(scatter, bool), FEWEST_FIRST_COLS / n_cols, 0.0)
    unlikely = np.minimum(_unlikely_share(count, n_cols), FAIR_SCATTER)
    return np.asarray(np.maximum(np.maximum(best_few, FAIR_SCATTER * many_fit), unlikely))


def _bound(level: Array, standard: Array, outside: Array, count: Array, fair: float) -> Array:
    """``level`` is the typical scatter of an order's own columns, and ``outside`` that of the others."""
    unlikely = _unlikely_share(count, count.shape[1]) * outside
    entry = np.minimum(unlikely, 4 * standard + SLACK * outside)
    # Very noisy columns count only while the rest of the matrix is plainly noisier.
    most = np.maximum(fair, np.minimum(1.8 * level, np.where(outside > 0.85, unlikely, 0)))
    return np.asarray(np.minimum(np.maximum(entry, 2.5 * level + 1e-9), most))


def _no_better(scatter: Array, level: Array, outside: Array, length: Array, gap: Array) -> Array:
    """Whether a column in the outsiders' gap fits there no better than they do."""
    # An outsider also falls on either side of that column, which is no fault of its own.
    straddling = np.maximum(0.01, 5 / length**2)
    at_an_end = (scatter > np.maximum(0.03 * outside, level)) | (outside < straddling)
    return np.asarray(np.where(np.abs(gap) > END, at_an_end, scatter >= 0.4 * (outside - straddling)))


def _without_loose_start(order: Array, cells: Array) -> Array:
    """Drop first columns that are merely below the rest, and in no order among themselves."""
    swapped = (cells[:, 1:] < cells[:, :-1]).mean(axis=0)
    most = 0.13 + 2 * np.sort(swapped)[len(swapped) // 2]
    first = int(np.append(0, np.cumsum(swapped[:-2] - most)).argmax())
    # The last loose column is no better than the one before it, if that fits the rest as well.
    first += first > 0 and (cells[:, first + 1] < cells[:, first - 1]).mean() <= swapped[first] + 0.02
    return order[first:]


def _positions(codes: Array, members: Ragged, chosen: Array) -> tuple[Array, Array, Array]:
    """Count, mean and scatter. A column that most of the rows lack has infinite scatter."""
    rows, falling = _unsigned(members.values)
    count, total, squares = position_moments(codes, falling, members.indptr, rows, chosen).swapaxes(0, 1)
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


def _stands_out(values: Array, among: Array, least: Array) -> Array:
    """Whether each value lies far, and ``least`` or more, from most of those of its line where ``among``."""
    distance = np.abs(values - _quantile(values, among, 0.5, 0.0))
    return np.asarray(distance > np.maximum(least, 3.5 * 1.48 * _quantile(distance, among, 0.5, np.inf)))


def _unlikely_share(count: Array, n_cols: int) -> Array:
    """So low a scatter, over this many rows, that hardly one of the random columns would have it.

    The variance of uniform values is taken as a chi-square with half as many degrees of freedom again, by
    Wilson and Hilferty's cube.
    """
    spread = 2 / (9 * 1.5 * np.maximum(count - 1, 1))
    deviate = math.sqrt(2 * math.log(4 * n_cols))
    return np.asarray(np.maximum(1 - spread - deviate * np.sqrt(spread), 0) ** 3)
