"""Rows and cells whose order a correction would decide, because the data leaves them tied."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.effects import Correction
from dbicl.prepare.ranks import encode
from dbicl.prepare.scales import FAINT_MEAN_COUNT, mean

MOST_TIED_SHARE = 0.15
MOST_SINGLE_READS = 0.15


def too_coarse(values: Array, correction: Correction, min_count: float | None, pooled: float) -> Array:
    """Rows with so few distinct values that a correction, and not the data, would decide their order.

    ``pooled`` samples go into each column of the search.
    """
    if correction.counts:
        floor = FAINT_MEAN_COUNT if min_count is None else min_count
        return np.asarray(mean(values, axis=1) * pooled < floor)
    if min_count == 0 or pooled > 1:
        return np.zeros(len(values), bool)
    if correction.single_read is not None:
        singles = (values == correction.single_read).sum(axis=1)
        return np.asarray(singles > MOST_SINGLE_READS * (np.abs(values) > 0).sum(axis=1))
    above_floor = encode(np.where(on_floor(values), np.nan, values))
    pairs = above_floor.present * (above_floor.present - 1.0) / 2
    return np.asarray(above_floor.tied_pairs > MOST_TIED_SHARE * pairs)


def on_floor(values: Array) -> Array:
    """Cells that tie for their row's least value: zeros, or a detection limit."""
    least = values == np.fmin.reduce(values, axis=1, keepdims=True)
    return np.asarray(least & (least.sum(axis=1, keepdims=True) > 1))
