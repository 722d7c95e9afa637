"""Where a programme ends, and which seeds are new."""

import numpy as np

from dbicl.kernels.arrays import empty, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

BEST_ROWS = 5
NEXT_ROWS = 3
CLEAR_GAP = 0.015


@helper
def _mean(values: Array, start: int, count: int, padding: float) -> float:
    total = 0.0
    for place in range(start, start + count):
        total += values[place] if place < len(values) else padding
    return total / count


@kernel
def draw_borders(
    indptr: Array, nearness: Array, limits: Array, shares: tuple[float, float, float], most: int
) -> tuple[Array, Array]:
    """How many rows of each list are members, and by how many SDs their mean exceeds the next rows'.

    List ``i`` is ``nearness[indptr[i]:indptr[i + 1]]``, falling. ``limits[:, i]`` are the least nearness of
    a member, that of rows which the list lacks, and the SD. The list is cut at its widest gap between the
    first two ``shares`` of its best rows' mean; a lower gap counts by the third. Past ``most`` rows only a
    clear gap counts.
    """
    n_lists = len(indptr) - 1
    sizes, margins = zeros(n_lists, np.int64), zeros(n_lists)
    for index in range(n_lists):
        values, floor, noise = nearness[indptr[index] : indptr[index + 1]], limits[1, index], limits[2, index]
        best = _mean(values, 0, BEST_ROWS, floor)
        lowest, widest, size = max(limits[0, index], shares[0] * best), -1.0, 0
        for place in range(len(values)):
            if values[place] < limits[0, index] or not (size or values[place] >= lowest):
                break
            following = max(values[place + 1], floor) if place + 1 < len(values) else floor
            gap = (values[place] - following) * (1 if values[place] >= lowest else shares[2])
            may_end = place + 1 >= BEST_ROWS and following < shares[1] * best
            if (may_end or (following <= lowest and not size)) and gap > widest:
                widest, size = gap, place + 1
        sizes[index] = size = size if widest > CLEAR_GAP else min(size, most)
        if size:
            margins[index] = (_mean(values, 0, size, floor) - _mean(values, size, NEXT_ROWS, floor)) / noise
    return sizes, margins


@kernel
def take_new(anchors: Array, neighbours: Array, reached: Array, n_wanted: int) -> tuple[Array, int]:
    """The first anchors that are not ``reached``, nor their nearest neighbour, and how many were looked at.

    Each anchor that is taken marks itself and its neighbours as reached.
    """
    taken, n_taken, place = empty(n_wanted, np.int64), 0, 0
    while place < len(anchors) and n_taken < n_wanted:
        anchor, place = anchors[place], place + 1
        if not (reached[anchor] or reached[neighbours[anchor, 0]]):
            taken[n_taken], n_taken, reached[anchor] = anchor, n_taken + 1, True
            for neighbour in neighbours[anchor]:
                reached[neighbour] = True
    return taken[:n_taken], place
