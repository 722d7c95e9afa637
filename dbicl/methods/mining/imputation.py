"""Estimates of missing cells from the most similar rows, for δ-replace."""

import numpy as np

from dbicl.methods.mining.distribution import Distribution
from dbicl.model.arrays import Array

N_NEIGHBOURS = 10
_REFERENCE_CELLS = 2**18
_REFERENCE_ROWS = 32, 2048


def _standardised(values: Array) -> tuple[Array, Distribution]:
    rows = Distribution.fit(values, "rows", np.inf)
    return np.where(np.isfinite(values), rows.normalise(values, "zscore"), np.nan), rows


def reference_rows(sample: Array) -> Array:
    """The rows among which neighbours are sought: few enough to go with every task."""
    most = int(np.clip(_REFERENCE_CELLS // sample.shape[1], *_REFERENCE_ROWS))
    return _standardised(sample[:: -(-len(sample) // most)])[0].astype(np.float32)


def estimate_missing(values: Array, reference: Array, delta: float) -> tuple[Array, Array]:
    """Bounds for every cell: its own value, or ``delta`` of its row's SD either side of an estimate.

    The estimate is the mean of the nearest rows that have the cell, by mean squared difference of z-scores.
    """
    low, high = values.astype(np.float64), values.astype(np.float64)
    holes = np.isnan(values)
    rows = np.flatnonzero(holes.any(axis=1) & ~holes.all(axis=1))
    standard, fitted = _standardised(values[rows])
    has, known = (~np.isnan(standard)).astype(np.float64), (~np.isnan(reference)).astype(np.float64)
    mine, theirs = np.nan_to_num(standard), np.nan_to_num(reference).astype(np.float64)
    n_shared = has @ known.T
    squares = mine**2 @ known.T - 2 * mine @ theirs.T + has @ (theirs**2).T
    distance = np.where(n_shared > 1, squares / np.maximum(n_shared, 1), np.inf)
    n_nearest = min(N_NEIGHBOURS, len(reference))
    nearest = np.argpartition(distance, n_nearest - 1, axis=1)[:, :n_nearest]
    line, col = np.nonzero(holes[rows])
    cells = nearest[line], col[:, None]
    scores = theirs[cells].sum(axis=1) / np.maximum(known[cells].sum(axis=1), 1)
    mean, sd = fitted.mean[line, 0], fitted.sd[line, 0]
    low[rows[line], col], high[rows[line], col] = mean + sd * (scores - delta), mean + sd * (scores + delta)
    return low, high
