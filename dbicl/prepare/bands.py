"""Effects that hit a whole column, as seen in how often it holds each band of its rows' ranks."""

from statistics import NormalDist

import numpy as np

from dbicl.kernels.ranking import BAND_OF_PLACE, N_BANDS, tally_bands
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.offsets import FEWEST_FLAT, leading_axis
from dbicl.prepare.ranks import as_tested, rows_of

_FIRST_OF_EIGHTH = BAND_OF_PLACE[:: len(BAND_OF_PLACE) // 8]
_EIGHTH_OF_BAND = np.repeat(np.arange(8), np.diff(_FIRST_OF_EIGHTH, append=N_BANDS))
_NOISY = 0.3
"""The bias of both outer eighths from which a sample counts as noisy."""
_FOLLOWS = 0.7
"""The rank correlation with a common order from which a row responds."""
_PROBIT_GRID = np.linspace(-4, 4, 161)
_PROBIT_SHARES = np.array([NormalDist().cdf(z) for z in _PROBIT_GRID])


def count_bands(ranks: Ranks, n_modalities: int) -> Array:
    """Modalities × columns × bands."""
    tally = np.zeros((n_modalities, ranks.codes.shape[1], N_BANDS), np.int32)
    ranks = as_tested(ranks)
    tally_bands(ranks.codes, ranks.present, ranks.tied_pairs, ranks.modality, tally)
    return tally


def bands_of(ranks: Ranks) -> Array:
    """1 × columns × bands, whatever the rows' modality."""
    return count_bands(ranks._replace(modality=np.zeros_like(ranks.modality)), 1)


def without_responders(ranks: Ranks) -> Ranks:
    """Without the rows that closely follow a common order, so long as a good share of rows does not."""
    unit = _centred(as_tested(ranks))
    unit /= np.maximum(np.sqrt(np.einsum("rc,rc->r", unit, unit)), 1e-9)[:, None]
    flat = ranks.varied
    fewest = max(FEWEST_FLAT * flat.sum(), 10)
    by_chance = 2 * NormalDist().cdf(-_FOLLOWS * np.sqrt(unit.shape[1] - 1))
    for _ in range(3):
        follows = flat & (np.abs(unit @ leading_axis(unit[flat])) > _FOLLOWS)
        if follows.sum() < (0.02 + 1.3 * by_chance) * flat.sum() or (flat & ~follows).sum() < fewest:
            break
        flat &= ~follows
    return rows_of(ranks, flat)


def band_bias(tally: Array) -> Array:
    """Log of how much likelier each band is in each column than in the average column of its modality.

    The narrow bands differ from their eighth only as far as both ends agree: a noisy sample fills both ends
    of the rows' ranks, and a bicluster only one.
    """
    eighths = _log_ratios(np.add.reduceat(tally, _FIRST_OF_EIGHTH, axis=2))
    coarse = eighths[..., _EIGHTH_OF_BAND]
    finer = _log_ratios(tally) - coarse
    mirrored = finer[..., ::-1]
    # Noisy samples compete for a row's ends, so each is there less often than its noise alone would put it.
    competing = np.minimum(coarse, coarse[..., ::-1]) * (_EIGHTH_OF_BAND % 7 == 0)
    finer = np.clip(finer, np.minimum(mirrored, 0), np.maximum(mirrored, 0))
    return np.asarray(coarse + finer + np.maximum(competing - _NOISY, 0), np.float32)


def _log_ratios(tally: Array) -> Array:
    """Departures that sampling alone would give are shrunk away, so a small matrix keeps its power."""
    totals = tally.sum(axis=2, keepdims=True)
    shares = tally.sum(axis=1, keepdims=True) / np.maximum(totals.sum(axis=1, keepdims=True), 1)
    expected = totals * shares + 0.5
    excess = (tally + 0.5) / expected - 1
    misfit = (excess**2 * expected).sum(axis=2, keepdims=True)
    freedom = np.maximum((shares > 0).sum(axis=2, keepdims=True) - 1, 1)
    typical = misfit.sum(axis=1, keepdims=True) / np.maximum((totals > 0).sum(axis=1, keepdims=True), 1)
    trust = 1 - freedom / np.maximum(np.maximum(typical, misfit / 3), freedom)
    return np.asarray(np.log1p(trust * excess), np.float32)


def has_offsets(ranks: Ranks) -> bool:
    """Whether the columns of one modality are shifted as wholes, by enough to be worth removing.

    A bicluster moves the tail of a column that it lies in, and leaves the other tail almost alone. An offset
    moves both alike. So a column's shift is the least that its low, middle and high ranks agree on.
    """
    tally = bands_of(ranks)[0]
    tally = tally[tally.sum(axis=1) > 0]
    if len(tally) < 2:
        return False
    totals = tally.sum(axis=1, keepdims=True)
    below = tally.cumsum(axis=1)[:, BAND_OF_PLACE[[15, 63, 111]]]
    overall = below.sum(axis=0) / totals.sum()
    usable = (overall > 0.02) & (overall < 0.98)
    if not usable.any():
        return False
    shifts = (_probit(overall) - _probit((below + 0.5) / (totals + 1)))[:, usable]
    agreed = np.maximum(np.maximum(shifts.min(axis=1), -shifts.max(axis=1)), 0)
    spread, widest = np.sqrt(np.mean(agreed**2)), np.sqrt(np.mean(np.abs(shifts).max(axis=1) ** 2))
    error = 1.6 / np.sqrt(totals[:, 0])
    # Rows that go against a large offset fill the other tail, but cannot hide it from the mean ranks.
    middles = np.bincount(BAND_OF_PLACE, np.linspace(0, np.sqrt(12), len(BAND_OF_PLACE))) / np.bincount(
        BAND_OF_PLACE
    )
    if (tally @ middles / totals[:, 0]).std() > 0.35 + error.mean() / 2 or (agreed > 0.6 + 2 * error).any():
        return True
    return bool(spread > max(0.12 + error.mean() / 2, widest / 2))


def shift_of(ranks: Ranks) -> float:
    """How far the columns' mean ranks differ beyond chance, in SDs of a row's ranks."""
    scores = _centred(ranks) * (ranks.varied / np.maximum(ranks.present, 1)).astype(np.float32)[:, None]
    sums, squares = scores.sum(axis=0), np.einsum("rc,rc->c", scores, scores)
    counts = (ranks.codes[ranks.varied] != ranks.missing).sum(axis=0)
    excess = np.sum((sums**2 - squares * (1 + 3 * np.sqrt(2 / len(sums)))) / np.maximum(counts, 1))
    return float(np.sqrt(max(excess, 0) / max(squares.sum(), 1e-9)))


def _centred(ranks: Ranks) -> Array:
    """float32, with 0 for a missing cell."""
    centred = ranks.codes.astype(np.float32) - ((ranks.present[:, None] - 1) / 2).astype(np.float32)
    centred[ranks.codes == ranks.missing] = 0
    return np.asarray(centred)


def _probit(shares: Array) -> Array:
    return np.asarray(np.interp(shares, _PROBIT_SHARES, _PROBIT_GRID))
