"""UniBic's preprocessing: keep the up- and down-regulated cells of each row, and merge them into ranks."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.ranks import encode

NO_SEPARATION = 0.5
_CELLS_AT_ONCE = 2**16


def separate(values: Array, q: float) -> Array:
    """+1 for an up-regulated cell, -1 for a down-regulated one, and 0 for an inactive or a missing one.

    A cell is regulated if it lies further from its row's median than the nearer of the quantiles q and 1 − q
    does. With ``NO_SEPARATION`` every cell is, those at the median upwards.
    """
    ordered = np.sort(values, axis=1)
    last = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    tail = np.minimum(np.maximum(1, np.rint(q * (last + 1)).astype(int)), last // 2)
    low, lower_middle, upper_middle, high = (
        np.take_along_axis(ordered, place, axis=1)
        for place in (tail, last // 2, (last + 1) // 2, last - tail)
    )
    if q >= NO_SEPARATION:
        return np.asarray((values >= upper_middle).astype(np.int8) - (values < upper_middle))
    with np.errstate(invalid="ignore", over="ignore"):  # Infinite cells are extreme, and no fault.
        median = lower_middle / 2 + upper_middle / 2
        reach = np.fmin(median - low, high - median)
        return np.asarray((values - median > reach).astype(np.int8) - (median - values > reach))


def granulate(values: Array, sides: Array, r: int) -> Array:
    """Each side of a row in ``r`` ranks of equal size: -r to -1 and 1 to r, rising with the values.

    Tied cells share a rank. Cells on neither side become NaN.
    """
    ranks = encode(values)
    codes = ranks.codes.astype(np.int64)
    from_end = np.where(sides > 0, ranks.present[:, None] - 1 - codes, codes)
    n_up, n_down = ((sides == side).sum(axis=1, keepdims=True) for side in (1, -1))
    outwards = r - from_end * r // np.maximum(np.where(sides > 0, n_up, n_down), 1)
    return np.where(sides == 0, np.nan, sides * outwards)


def granulated_ranks(values: Array, first_row: int, q: float, r: int) -> Ranks:
    """A partition after both steps."""
    r = min(r, values.shape[1])
    granules = np.empty(values.shape, np.float32)
    step = max(1, _CELLS_AT_ONCE // values.shape[1])
    for start in range(0, len(values), step):
        block = values[start : start + step]
        granules[start : start + step] = granulate(block, separate(block, q), r)
    return encode(granules, first_row)
