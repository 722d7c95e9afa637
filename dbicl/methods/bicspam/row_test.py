"""The statistical test of a row: is it likelier to be a noisy member of a bicluster than background?

A member's true values are sorted along the pattern. Each is then seen with some jitter or, with some chance,
replaced by an unrelated value. Both amounts, and the share of members, are fitted to each bicluster.
On the paper's short, noisy orders this keeps far more members than the count of pairs in ``refine`` does.

In real data most genes follow a broad order more or less, or its reverse, and a third of them would pass.
There a member must also be nearly as good as the best rows.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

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
LEAST_TAU = 0.28
"""Rows that follow an order less closely are not tested."""
NORMAL_JITTERS = (0.0, 0.05, 0.1, 0.17, 0.27, 0.4)
"""In SDs of the row."""
EVEN_JITTERS = (0.025, 0.05)
"""As shares of the row's ranks, for values that are spread evenly."""
REPLACED_SHARES = (0.0, 0.03, 0.08, 0.15)
LEAST_UNRELATED = 0.85
"""If a smaller share of the other rows is unrelated to an order, the background is correlated with it."""
MOST_WEAK = 2
"""The most members nearer the cut-off, for each one nearer the best rows. Even heavy noise gives fewer."""
BEST_ROWS, CLOSE_TO_BEST = 8, 0.8
"""Past either limit, a member needs this share of the evidence that so many best rows have."""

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


def concordance(codes: Array, missing: int) -> tuple[Array, Array]:
    """Each row's Kendall's tau with the order of the columns, and its SD in noise. A tie counts as 0."""
    high = np.ascontiguousarray(codes.T)
    low, n_present = np.where(high == missing, 0, high), (high != missing).sum(axis=0).clip(2)
    net = np.zeros(len(codes), np.int16)
    for place in range(1, len(high)):
        net += (high[:place] < low[place]).sum(axis=0, dtype=np.int16)
        net -= (low[:place] > high[place]).sum(axis=0, dtype=np.int16)
    n_pairs = n_present * (n_present - 1) / 2
    return net / n_pairs, np.sqrt((2 * n_present + 5) / (9 * n_pairs))


def passing_rows(
    ranks: Partitions[Ranks], sample: Partitions[Ranks], candidates: Sequence[Candidate], both_ways: bool
) -> list[tuple[Array, Array]]:
    """The likely members of each order, and their signs. Noise and their share are fitted on ``sample``."""
    orders = [(evenly_spaced(each.cols, MOST_TESTED_COLS).astype(np.int64), both_ways) for each in candidates]
    if sample is ranks and len(ranks) == 1:
        return over_rows(ranks, _fit_and_pass, orders)
    fits = [_fit(*tally) for tally in over_rows(sample, _tally, orders, add)]
    return over_rows(ranks, _pass, [(*order, *fit) for order, fit in zip(orders, fits, strict=True)])


class _Weighed(NamedTuple):
    """The rows of a partition that are worth testing."""

    rows: Array
    signs: Array
    ratios: Array
    """Rows × models."""
    n_rows: int
    """With those not tested."""
    n_unrelated: float
    """An estimate of how many of them ignore the order."""

    def tally(self) -> tuple[Array, float]:
        """Models × bins of log ratio, with the untested rows in the lowest."""
        n_models, n_bins = self.ratios.shape[1], len(_LOG_RATIOS)
        bins = np.rint((np.log(self.ratios + 1e-30) - _LOG_RATIOS[0]) / (_LOG_RATIOS[1] - _LOG_RATIOS[0]))
        bins = np.clip(bins, 0, n_bins - 1).astype(np.int64) + n_bins * np.arange(n_models)
        tally = np.bincount(bins.ravel(), minlength=n_models * n_bins).reshape(n_models, n_bins)
        tally[:, 0] += self.n_rows - len(self.rows)
        return tally, self.n_unrelated

    def passing(self, model: int, least: float) -> tuple[Array, Array]:
        passes = self.ratios[:, model] >= least
        return self.rows[passes], self.signs[passes]


def _weigh(ranks: Ranks, cols: Array, both_ways: bool, models: Array) -> _Weighed:
    tau, sd = concordance(ranks.codes[:, cols], ranks.missing)
    rows = np.flatnonzero((np.abs(tau) if both_ways else tau) > LEAST_TAU)
    signs, ratios = np.sign(tau[rows]).astype(np.int8), np.empty((len(rows), models.shape[2]), np.float32)
    order_likelihoods(ranks.codes, ranks.present, rows, signs, cols, models, ratios)
    # This weight has mean 1 over unrelated rows, and is near 0 for one that follows the order either way.
    weights = math.sqrt(2) * np.exp(-0.5 * (tau / sd)[ranks.present > 0] ** 2)
    return _Weighed(rows + ranks.first_row, signs, ratios / (1 + both_ways), len(weights), weights.sum())


def _tally(ranks: Ranks, cols: Array, both_ways: bool) -> tuple[Array, float]:
    return _weigh(ranks, cols, both_ways, noise_models()).tally()


def _pass(ranks: Ranks, cols: Array, both_ways: bool, model: int, least: float) -> tuple[Array, Array]:
    return _weigh(ranks, cols, both_ways, noise_models().take([model], axis=2)).passing(0, least)


def _fit_and_pass(ranks: Ranks, cols: Array, both_ways: bool) -> tuple[Array, Array]:
    weighed = _weigh(ranks, cols, both_ways, noise_models())
    return weighed.passing(*_fit(*weighed.tally()))


def _fit(tally: Array, n_unrelated: float) -> tuple[int, float]:
    """The likeliest noise model, and the least ratio of a member under it."""
    likelihoods = tally @ _log_mixtures()
    # Noise must earn its place: a few chance rows should not loosen an exact bicluster.
    likelihoods[1:] -= math.log(len(likelihoods))
    model, share = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
    least = math.log(max(3, 1 / _MEMBER_SHARES[share] - 1))
    counts = tally[model]
    best = _LOG_RATIOS[::-1][(counts[::-1].cumsum() >= min(BEST_ROWS, counts.sum())).argmax()]
    borders = [least, (least + max(least, best)) / 2]
    n_others, n_weak, n_strong = np.bincount(np.digitize(_LOG_RATIOS, borders), counts, 3)
    correlated = n_unrelated < LEAST_UNRELATED * n_others - math.sqrt(n_others)
    fading = n_weak > MOST_WEAK * (n_strong + math.sqrt(n_weak + n_strong))
    if correlated or fading:
        least = max(least, CLOSE_TO_BEST * best)
    return int(model), math.exp(least)


@cache
def _log_mixtures() -> Array:
    return np.asarray(np.log1p(np.expm1(_LOG_RATIOS)[:, None] * _MEMBER_SHARES))
