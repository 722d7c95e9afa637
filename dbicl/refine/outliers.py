"""Membership where most rows are exact and the others have an outlying cell or two.

One such cell puts many pairs out of order, so a count of pairs confuses its row with chance ones. The length
of the row's longest rising subsequence does not.
"""

import math

import numpy as np

from dbicl.kernels.agreement import FALLING
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.refine.kendall import distance_scale

WIDTHS = range(10, 25)
"""Shorter orders have no cell to spare. In longer ones a count of pairs is enough."""
FEWEST_EXACT = 0.25
_FALSE_ROWS = 0.7
_FALSE_SHARE = 0.002
_MOST_DISORDER = 0.35


def despite_outliers(
    ranks: Ranks, order: Array, distances: Array, members: Array, n_rows: int, height: int
) -> Array:
    """A partition's members, once those whose distance leaves doubt are judged by their cells out of place.

    The matrix has ``n_rows`` and the bicluster about ``height``, of which a few in a thousand may be false.
    """
    width, scale = len(order), distance_scale()
    distance = distances % FALLING
    doubtful = (n_rows * scale.chance[width] > _FALSE_SHARE * height) & (
        scale.disorder[width] <= _MOST_DISORDER
    )
    rows = np.flatnonzero(np.append(doubtful, False)[distance])
    cells = ranks.codes[rows][:, order].astype(np.int32)
    # A row with holes or ties keeps the verdict of its distance, which allows for them.
    plain = (cells != ranks.missing).all(axis=1) & (np.diff(np.sort(cells, axis=1)) > 0).all(axis=1)
    rows, cells = rows[plain], cells[plain]
    outliers = count_outliers(np.where(distances[rows, None] >= FALLING, -cells, cells))
    return np.union1d(
        np.setdiff1d(members, rows),
        rows[outliers <= _most_outliers(n_rows, width, max(_FALSE_ROWS, _FALSE_SHARE * height))],
    )


def _most_outliers(n_rows: int, width: int, false_rows: float) -> int:
    """How many cells may be out of place before chance would give that many such rows."""
    fitting = (
        outliers
        for outliers in range(width // 4 + 1)
        if n_rows * math.comb(width, outliers) <= false_rows * math.factorial(width - outliers)
    )
    return max(fitting, default=0)


def count_outliers(cells: Array) -> Array:
    """For each row, the fewest cells to leave out so that the rest rise strictly."""
    longest = np.ones(cells.shape, np.int8)
    for place in range(1, cells.shape[1]):
        longest[:, place] += (longest[:, :place] * (cells[:, :place] < cells[:, place, None])).max(axis=1)
    return np.asarray(cells.shape[1] - longest.max(axis=1))
