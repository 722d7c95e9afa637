"""An order of columns on its way to being a bicluster."""

from dataclasses import dataclass, replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.scales import unit_rows

SHORTEST = 3
SAME_PROFILE = 0.9
_MOST_COMPARED = 128
_PROFILE_WIDTH = 2**13
"""The columns of a wider matrix are folded onto this many, which keeps angles nearly as they are."""


@dataclass(frozen=True, eq=False)
class Pattern:
    order: Array
    score: float = 0.0
    """A rough significance, which only decides between patterns."""
    settled: bool = False
    borderless: bool = False
    """Most rows correlate with it, and no group stands apart: so far it is only a broad axis."""
    n_seeds: int = 1
    """How many seeds have led to it."""


def distinct(patterns: list[Pattern], n_cols: int) -> list[Pattern]:
    """Best first, without those too short or much like a better one: alike orders draw alike rows."""
    ranked = sorted(
        (each for each in patterns if len(each.order) >= SHORTEST),
        key=lambda each: (each.borderless, -each.score),
    )
    width = min(n_cols, _PROFILE_WIDTH)
    slopes, columns = np.zeros((2, len(ranked), width), np.float32)
    for slope, inside, pattern in zip(slopes, columns, ranked, strict=True):
        length, places = len(pattern.order), pattern.order % width
        slope[:] = np.bincount(places, np.arange(1 - length, length, 2), width)
        inside[places] = 1
    # Slopes alone would miss a difference in the middle of two orders.
    alike = (_cosines(slopes) > SAME_PROFILE) & (_cosines(columns) > SAME_PROFILE - 0.15)
    n_seeds, kept = np.array([each.n_seeds for each in ranked]), []
    for index, pattern in enumerate(ranked):
        if n_seeds[index]:
            kept.append(replace(pattern, n_seeds=int(n_seeds[alike[index]].sum())))
            n_seeds[alike[index]] = 0
    return kept


def remainders(orders: list[Array]) -> list[Pattern]:
    """What is left of an order that contains most of another, once that other is taken out.

    The rows that two biclusters share follow both orders at once, and draw seeds away from one of them.
    """
    columns = [set(each.tolist()) for each in orders[:_MOST_COMPARED]]
    left = {
        tuple(column for column in order.tolist() if column not in other)
        for order, own in zip(orders, columns, strict=False)
        for other in columns
        if 2 * len(own & other) > len(other) and len(own - other) > SHORTEST
    }
    return [Pattern(np.array(order)) for order in sorted(left)[:_MOST_COMPARED]]


def _cosines(lines: Array) -> Array:
    unit = unit_rows(lines)
    return np.asarray(np.abs(unit @ unit.T))
