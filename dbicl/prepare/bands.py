"""Effects that hit a whole column, as seen in how often it holds each band of its rows' ranks."""

from statistics import NormalDist

import numpy as np

from dbicl.engine.runner import Engine
from dbicl.kernels.ranking import BAND_OF_PLACE, N_BANDS, tally_bands
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.offsets import FEWEST_FLAT, leading_axis
from dbicl.prepare.ranks import as_tested, rows_of
from dbicl.prepare.scales import unit_rows

_FIRST_OF_EIGHTH = BAND_OF_PLACE[:: len(BAND_OF_PLACE) // 8]
_EIGHTH_OF_BAND = np.repeat(np.arange(8), np.diff(_FIRST_OF_EIGHTH, append=N_BANDS))
_NOISY = 0.3
"""The bias of both outer eighths from which a sample counts as noisy."""
_FOLLOWS = 0.7
"""The rank correlation with a common order from which a row responds."""
_TAIL_LOADING = 0.75
"""The correlation of a normal value with the cube of its rank in one half."""
_COLS_AT_ONCE, _SECONDS_A_COUNT = 2**14, 5e-8


def count_bands(ranks: Ranks, n_modalities: int) -> Array:
    """Modalities × columns × bands."""
    tally = np.zeros((n_modalities, ranks.codes.shape[1], N_BANDS), np.int32)
    ranks = as_tested(ranks)
    tally_bands(ranks.codes, ranks.present, ranks.tied_pairs, ranks.modality, tally)
    return tally


def unresponsive(ranks: Ranks) -> Array:
    """Which rows follow no common order closely. A good share of them is always left."""
    unit, flat = unit_rows(_centred(as_tested(ranks))), ranks.varied
    fewest = max(FEWEST_FLAT * flat.sum(), 10)
    by_chance = 2 * NormalDist().cdf(-_FOLLOWS * np.sqrt(unit.shape[1] - 1))
    for _ in range(3):
        follows = flat & (np.abs(unit @ leading_axis(unit[flat])) > _FOLLOWS)
        if follows.sum() < (0.02 + 1.3 * by_chance) * flat.sum() or (flat & ~follows).sum() < fewest:
            break
        flat &= ~follows
    return flat


def band_bias(tally: Array, engine: Engine) -> Array:
    """Log of how much likelier each band is in each column than in the average column of its modality.

    The narrow bands differ from their eighth only as far as both ends agree: a noisy sample fills both ends
    of the rows' ranks, and a bicluster only one.
    """
    overall = np.einsum("mcb->mb", tally, dtype=np.int64)[:, None]
    blocks = np.array_split(tally, -(-tally.shape[1] // _COLS_AT_ONCE), axis=1)
    calls = [(block, overall) for block in blocks]
    return np.concatenate(engine.spread(_block_bias, calls, tally.size * _SECONDS_A_COUNT), axis=1)


def _block_bias(tally: Array, overall: Array) -> Array:
    eighths = _log_ratios(*(np.add.reduceat(each, _FIRST_OF_EIGHTH, axis=2) for each in (tally, overall)))
    coarse = eighths[..., _EIGHTH_OF_BAND]
    finer = _log_ratios(tally, overall) - coarse
    mirrored = finer[..., ::-1]
    # Noisy samples compete for a row's ends, so each is there less often than its noise alone would put it.
    competing = np.minimum(coarse, coarse[..., ::-1]) * (_EIGHTH_OF_BAND % 7 == 0)
    finer = np.clip(finer, np.minimum(mirrored, 0), np.maximum(mirrored, 0))
    return np.asarray(coarse + finer + np.maximum(competing - _NOISY, 0), np.float32)


def _log_ratios(tally: Array, overall: Array) -> Array:
    """Departures that sampling alone would give are shrunk away, so a small matrix keeps its power."""
    tally = tally.astype(np.float32)
    totals = tally.sum(axis=2, keepdims=True)
    shares = (overall / np.maximum(overall.sum(axis=2, keepdims=True), 1)).astype(np.float32)
    expected = totals * shares + 0.5
    excess = (tally + 0.5) / expected - 1
    misfit = (excess**2 * expected).sum(axis=2, keepdims=True)
    freedom = np.maximum((shares > 0).sum(axis=2, keepdims=True, dtype=np.float32) - 1, 1)
    typical = misfit.sum(axis=1, keepdims=True) / np.maximum((totals > 0).sum(axis=1, keepdims=True), 1)
    trust = 1 - freedom / np.maximum(np.maximum(typical, misfit / 3), freedom)
    return np.asarray(np.log1p(trust * excess), np.float32)


def shift_of(ranks: Ranks) -> float:
    """How far the columns are shifted beyond chance, in SDs of a row's noise.

    An offset fills one end of the rows' ranks and empties the other, where a bicluster moves one end alone.
    So a column's shift is the lesser of what the two ends say. One column that is far off counts too.
    """
    ranks = rows_of(ranks, ranks.varied)
    places = _centred(ranks) / ranks.present[:, None].astype(np.float32)
    counts = (ranks.codes != ranks.missing).sum(axis=0) + 1e-9
    cubes, ends = places * places * places, []
    for end in np.minimum(cubes, 0), np.maximum(cubes, 0):
        usual = end.sum() / counts.sum()
        variance = np.vdot(end, end) / counts.sum() - usual**2
        ends.append((end.sum(axis=0) / counts - usual) / _TAIL_LOADING / np.sqrt(max(variance, 1e-30)))
    agreed = np.abs(np.clip(ends[0], np.minimum(ends[1], 0), np.maximum(ends[1], 0)))
    typical = (counts @ agreed**2 - len(counts) - 3 * np.sqrt(2 * len(counts))) / counts.sum()
    return float(max(np.sqrt(max(typical, 0)), np.max(agreed - 3 / np.sqrt(counts)) / 3))


def _centred(ranks: Ranks) -> Array:
    """float32, with 0 for a missing cell."""
    centred = ranks.codes.astype(np.float32) - ((ranks.present[:, None] - 1) / 2).astype(np.float32)
    centred[ranks.codes == ranks.missing] = 0
    return np.asarray(centred)
