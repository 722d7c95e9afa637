"""Effects that hit a whole column, as seen in how often it holds each band of its rows' ranks."""

from statistics import NormalDist

import numpy as np

from dbicl.kernels.ranking import tally_bands
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks

N_BANDS = 8
_PROBIT_GRID = np.linspace(-4, 4, 161)
_PROBIT_SHARES = np.array([NormalDist().cdf(z) for z in _PROBIT_GRID])


def count_bands(ranks: Ranks, n_modalities: int) -> Array:
    """Modalities × columns × bands."""
    tally = np.zeros((n_modalities, ranks.codes.shape[1], N_BANDS), np.int32)
    tally_bands(ranks.codes, ranks.present, ranks.tied_pairs, ranks.modality, tally)
    return tally


def pull(tally: Array) -> Array:
    """Log of how much likelier each band is in each column than in the average column of its modality.

    Departures that sampling alone would give are shrunk away, so a small matrix keeps its power.
    """
    totals = tally.sum(axis=2, keepdims=True)
    shares = tally.sum(axis=1, keepdims=True) / np.maximum(totals.sum(axis=1, keepdims=True), 1)
    expected = totals * shares + 0.5
    excess = (tally + 0.5) / expected - 1
    misfit = (excess**2 * expected).sum(axis=2, keepdims=True)
    freedom = np.maximum((shares > 0).sum(axis=2, keepdims=True) - 1, 1)
    typical = misfit.sum(axis=1, keepdims=True) / np.maximum((totals > 0).sum(axis=1, keepdims=True), 1)
    trust = 1 - freedom / np.maximum(np.maximum(typical, misfit / 3), freedom)
    return np.asarray(np.log1p(trust * excess), np.float32)


def has_offsets(tally: Array) -> bool:
    """Whether the columns of one modality are shifted as wholes, by enough to be worth removing.

    A bicluster moves the tail of a column that it lies in, and leaves the other tail almost alone. An offset
    moves both alike. So a column's shift is the least that its low, middle and high ranks agree on.
    """
    tally = tally[tally.sum(axis=1) > 0]
    if len(tally) < 2:
        return False
    totals = tally.sum(axis=1, keepdims=True)
    below = tally.cumsum(axis=1)[:, [0, N_BANDS // 2 - 1, N_BANDS - 2]]
    overall = below.sum(axis=0) / totals.sum()
    usable = (overall > 0.02) & (overall < 0.98)
    if not usable.any():
        return False
    shifts = (_probit(overall) - _probit((below + 0.5) / (totals + 1)))[:, usable]
    agreed = np.maximum(np.maximum(shifts.min(axis=1), -shifts.max(axis=1)), 0)
    spread, widest = np.sqrt(np.mean(agreed**2)), np.sqrt(np.mean(np.abs(shifts).max(axis=1) ** 2))
    error = 1.6 / np.sqrt(totals[:, 0])
    if spread > 0.35 + error.mean() / 2 or (agreed > 0.6 + 2 * error).any():
        return True
    return bool(spread > max(0.12 + error.mean() / 2, widest / 2))


def _probit(shares: Array) -> Array:
    return np.asarray(np.interp(shares, _PROBIT_SHARES, _PROBIT_GRID))
