"""The statistical test of a row: is it likelier to be a noisy member of a bicluster than background?

A member's true values are sorted along the pattern. Each is then seen with some jitter or, with some chance,
replaced by an unrelated value. Both amounts, and the share of members, are fitted to each bicluster.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

from dbicl.engine.partitions import Partitions, add
from dbicl.kernels.fit import order_likelihoods
from dbicl.methods.members import evenly_spaced, over_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

N_BANDS = 64
MOST_TESTED_COLS = 20
"""A longer pattern is tested on this many of its columns, which are proof enough."""
MOST_DISORDER = 0.36
"""Rows with more of their column pairs out of order are not tested."""
NORMAL_JITTERS = (0.0, 0.05, 0.1, 0.17, 0.27, 0.4)
"""In SDs of the row."""
EVEN_JITTERS = (0.025, 0.05)
"""As shares of the row's ranks, for values that are spread evenly."""
REPLACED_SHARES = (0.0, 0.03, 0.08, 0.15)

_LOG_RATIOS = np.arange(-8, 44, 0.25)
_MEMBER_SHARES = 2 ** -np.arange(1, 22, 0.25)


def _band_chances(jitter: float, normal: bool) -> Array:
    """Seen band × true band."""
    if not jitter:
        return np.eye(N_BANDS)
    fine = (np.arange(4 * N_BANDS) + 0.5) / (4 * N_BANDS)
    places = np.array([NormalDist().inv_cdf(share) for share in fine]) if normal else fine
    joint = np.exp(-0.5 * ((places[:, None] - places) / jitter) ** 2)
    joint = joint.reshape(N_BANDS, 4, N_BANDS, 4).sum(axis=(1, 3))
    # Ranks are evenly spread both before and after the noise.
    for _ in range(30):
        joint /= joint.sum(axis=1, keepdims=True)
        joint /= joint.sum(axis=0)
    return np.asarray(joint)


@cache
def noise_models() -> Array:
    """Seen band, or missing × true band × model. The first model has no noise."""
    jitters = [_band_chances(each, True) for each in NORMAL_JITTERS]
    jitters += [_band_chances(each, False) for each in EVEN_JITTERS]
    models = [(1 - share) * each + share / N_BANDS + 1e-9 for share in REPLACED_SHARES for each in jitters]
    missing = np.full((1, N_BANDS, len(models)), 1 / N_BANDS)
    return np.concatenate([np.stack(models, axis=2), missing]).astype(np.float32)


def plausible_signs(codes: Array, missing: int, both_ways: bool) -> Array:
    """The way each row runs along the columns, or 0 if too loosely. A tie is half a pair out of order."""
    high = np.ascontiguousarray(codes.T)
    low, n_present = np.where(high == missing, 0, high), (high != missing).sum(axis=0)
    lead = np.zeros(len(codes), np.int16)
    for place in range(1, len(high)):
        lead += (high[:place] < low[place]).sum(axis=0, dtype=np.int16)
        lead -= (low[:place] > high[place]).sum(axis=0, dtype=np.int16)
    least = (1 - 2 * MOST_DISORDER) * n_present * (n_present - 1) / 2 + 1e-9
    return np.asarray((lead > least).astype(np.int8) - (both_ways & (lead < -least)))


def _likelihood_ratios(ranks: Ranks, cols: Array, both_ways: bool, models: Array) -> tuple[Array, ...]:
    """The plausible rows, their signs, and their ratios under each model."""
    cols = np.array(evenly_spaced(cols, MOST_TESTED_COLS), np.int64)
    signs = plausible_signs(ranks.codes[:, cols], ranks.missing, both_ways)
    rows = np.flatnonzero(signs)
    ratios = np.empty((len(rows), models.shape[2]), np.float32)
    order_likelihoods(ranks.codes, ranks.present, rows, signs[rows], cols, models, ratios)
    return rows, signs[rows], ratios / (1 + both_ways)


def _tally_ratios(ranks: Ranks, cols: Array, both_ways: bool) -> Array:
    """Models × bins of log ratio. Rows that were not tested fall in the lowest bin."""
    rows, _, ratios = _likelihood_ratios(ranks, cols, both_ways, noise_models())
    n_models, n_bins = ratios.shape[1], len(_LOG_RATIOS)
    bins = np.rint((np.log(ratios + 1e-30) - _LOG_RATIOS[0]) / (_LOG_RATIOS[1] - _LOG_RATIOS[0]))
    bins = np.clip(bins, 0, n_bins - 1).astype(np.int64) + n_bins * np.arange(n_models)
    tally = np.bincount(bins.ravel(), minlength=n_models * n_bins).reshape(n_models, n_bins)
    tally[:, 0] += np.count_nonzero(ranks.present) - len(rows)
    return tally


@cache
def _log_mixtures() -> Array:
    return np.asarray(np.log1p(np.expm1(_LOG_RATIOS)[:, None] * _MEMBER_SHARES))


def passing_rows(
    ranks: Partitions[Ranks], sample: Partitions[Ranks], candidates: Sequence[Candidate], both_ways: bool
) -> list[tuple[Array, Array]]:
    """The likely members of each order, and their signs. Noise and their share are fitted on ``sample``."""
    tests, tallies = (
        [],
        over_rows(sample, _tally_ratios, [(each.cols, both_ways) for each in candidates], add),
    )
    for each, tally in zip(candidates, tallies, strict=True):
        likelihoods = tally @ _log_mixtures()
        # Noise must earn its place: a few chance rows should not loosen an exact bicluster.
        likelihoods[1:] -= math.log(len(likelihoods))
        model, share = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
        tests.append((each.cols, int(model), max(3.0, 1 / float(_MEMBER_SHARES[share]) - 1), both_ways))
    return over_rows(ranks, _passing_rows, tests)


def _passing_rows(ranks: Ranks, cols: Array, model: int, least: float, both_ways: bool) -> tuple[Array, ...]:
    alone = np.ascontiguousarray(noise_models()[:, :, model : model + 1])
    rows, signs, ratios = _likelihood_ratios(ranks, cols, both_ways, alone)
    passes = ratios[:, 0] >= least
    return rows[passes] + ranks.first_row, signs[passes]
