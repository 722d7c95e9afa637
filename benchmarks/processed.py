"""Structureless data as people hold it: measured with technical effects, and then processed.

Each kind takes ``signal``, log fold changes that are zero in noise, and marks its well-measured rows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import rankdata, zscore

Kind = Callable[[Generator, np.ndarray], np.ndarray]


def levels(random: Generator, signal: np.ndarray, mean: float, sd: float) -> np.ndarray:
    """One for each row. Rows that carry a signal are well above the average, and so well measured."""
    deviates = random.normal(size=(len(signal), 1))
    return mean + sd * np.where(signal.any(axis=1, keepdims=True), 1 + np.abs(deviates) / 2, deviates)


def counts(random: Generator, signal: np.ndarray, depth_sd: float = 0.35, mean: float = 3.5) -> np.ndarray:
    """Negative binomial, with a dispersion for each gene and a depth for each sample."""
    means = np.exp(levels(random, signal, mean, 2.5))
    dispersion = 0.02 + 0.3 / means**0.5 + random.gamma(1, 0.08, means.shape)
    expected = means * np.exp(random.normal(0, depth_sd, signal.shape[1]) + signal)
    return random.poisson(random.gamma(1 / dispersion, expected * dispersion)).astype(float)


def failed_libraries(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Counts, of which the last two samples were sequenced a hundredth as deeply."""
    values = counts(random, signal, mean=5)
    values[:, -2:] = random.binomial(values[:, -2:].astype(int), 0.01)
    return values


def arrays(random: Generator, signal: np.ndarray, offset_sd: float = 0.3) -> np.ndarray:
    """Log intensities."""
    noise = random.normal(size=signal.shape) * random.gamma(4, 0.1, (len(signal), 1))
    return levels(random, signal, 8, 2.5) + signal + noise + random.normal(0, offset_sd, signal.shape[1])


def proteins(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Log intensities, missing more often the dimmer they are, and then centred on their medians."""
    values = arrays(random, signal) + 17
    values[random.random(values.shape) < expit(1.5 * (22.5 - values))] = np.nan
    unseen = np.flatnonzero(np.isnan(values).all(axis=1))
    values[unseen, random.integers(signal.shape[1], size=len(unseen))] = 21
    return values - np.nanmedian(values, axis=0) + np.nanmedian(values)


def cycles(random: Generator, signal: np.ndarray) -> np.ndarray:
    """qPCR's Ct, which stops at 40."""
    values = levels(random, signal, -32, 5) + 3 * signal + random.normal(size=signal.shape)
    return np.minimum(random.normal(size=signal.shape[1]) - values, 40)


def steady_rows(random: Generator, signal: np.ndarray) -> np.ndarray:
    noise = (3 * signal + random.normal(size=signal.shape)) * random.lognormal(-0.7, 1, (len(signal), 1))
    return random.normal(8, 2, (len(signal), 1)) + noise + random.normal(0, 0.05, signal.shape[1])


def betas(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Methylation arrays whose ranges differ by 3%."""
    tall = len(signal), 1
    logits = np.where(random.random(tall) < 0.5, random.normal(-3, 0.6, tall), random.normal(2, 1, tall))
    noise = random.normal(size=signal.shape) * random.gamma(4, 0.08, tall)
    return np.asarray(expit(logits * random.normal(1, 0.03, signal.shape[1]) + signal + noise))


def plain(random: Generator, signal: np.ndarray) -> np.ndarray:
    return 3 * signal + random.normal(size=signal.shape)


def cpm(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=0) * 1e6


def edger(values: np.ndarray) -> np.ndarray:
    """``cpm(log=TRUE)``, whose prior count grows with depth."""
    depth = values.sum(axis=0)
    prior = 2 * depth / depth.mean()
    return np.log2((values + prior) / (depth + 2 * prior) * 1e6)


def voom(values: np.ndarray) -> np.ndarray:
    return np.log2((values + 0.5) / (values.sum(axis=0) + 1) * 1e6)


def log_tpm(random: Generator, signal: np.ndarray) -> np.ndarray:
    return np.log2(1 + cpm(counts(random, signal) / random.lognormal(0, 0.7, (len(signal), 1))))


def quantile_normalised(values: np.ndarray) -> np.ndarray:
    typical = np.sort(values, axis=0).mean(axis=1)
    return np.interp(rankdata(values, axis=0) - 1, np.arange(len(values)), typical)


def centred(values: np.ndarray, axis: int = 1) -> np.ndarray:
    return values - values.mean(axis=axis, keepdims=True)


def row_z_scores(values: np.ndarray) -> np.ndarray:
    return centred(values) / np.maximum(values.std(axis=1, keepdims=True), 1e-9)


def imputed(fill: Callable[[np.ndarray], np.ndarray]) -> Kind:
    return lambda random, signal: np.where(np.isnan(values := proteins(random, signal)), fill(values), values)


def downshifted(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Perseus's imputation."""
    values = proteins(random, signal)
    drawn = np.nanmean(values, axis=0) + np.nanstd(values, axis=0) * random.normal(-1.8, 0.3, values.shape)
    return np.where(np.isnan(values), drawn, values)


def filled_in_places(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Log ratios, of which the poorer samples have many written as 0."""
    share = np.where(random.random(signal.shape[1]) < 0.3, 0.35, 0)
    return np.where((random.random(signal.shape) < share) & (signal == 0), 0, plain(random, signal))


def repeated_samples(values: np.ndarray) -> np.ndarray:
    values[:, -2:] = values[:, -4:-2]
    return values


def shifted_copies(values: np.ndarray) -> np.ndarray:
    values[:, -2:] = values[:, -4:-2] + 0.537
    return values


def repeated_rows(values: np.ndarray) -> np.ndarray:
    values[-9:], values[-60:-10] = values[-1], values[-10]
    return values


def unfiltered(values: np.ndarray) -> np.ndarray:
    values[-len(values) // 4 :] = 0
    return values


def after(measure: Kind, *steps: Callable[[np.ndarray], np.ndarray]) -> Kind:
    def kind(random: Generator, signal: np.ndarray) -> np.ndarray:
        values = measure(random, signal)
        for step in steps:
            values = step(values)
        return values

    return kind


def with_offsets(sd: float) -> Kind:
    return lambda random, signal: plain(random, signal) + random.normal(0, sd, signal.shape[1])


def gains(random: Generator, signal: np.ndarray) -> np.ndarray:
    return arrays(random, signal, 0) * random.normal(1, 0.08, signal.shape[1])


def bends(random: Generator, signal: np.ndarray) -> np.ndarray:
    """Each array has its own background, which lifts dim probes."""
    return np.log2(2 ** arrays(random, signal) + random.lognormal(4, 0.4, signal.shape[1]))


def noisy_arrays(random: Generator, signal: np.ndarray) -> np.ndarray:
    values = arrays(random, signal)
    values[:, -3:] += random.normal(0, 1.5, (len(values), 3))
    return values


def unequal_spread(random: Generator, signal: np.ndarray) -> np.ndarray:
    return 3 * signal + random.normal(0, random.lognormal(0, 0.5, signal.shape[1]), signal.shape)


low_quantile = partial(np.nanquantile, q=0.01, axis=0)
saved = partial(np.round, decimals=3)

PROCESSED: dict[str, Kind] = {
    "counts": counts,
    "log counts": after(counts, np.log1p),
    "CPM": after(counts, cpm),
    "log CPM of shallow, uneven runs": after(partial(counts, depth_sd=0.6, mean=2.5), cpm, np.log1p),
    "log TPM": after(log_tpm, saved),
    "edgeR's log CPM": after(counts, edger),
    "edgeR's log CPM, unfiltered": after(counts, unfiltered, edger),
    "edgeR's log CPM, rows centred": after(counts, edger, centred),
    "voom": after(counts, voom),
    "voom, rows centred": after(counts, voom, centred),
    "voom, rows centred, 3 decimals": after(counts, voom, centred, saved),
    "voom, rows z-scored": after(counts, voom, row_z_scores),
    "log TPM, rows z-scored": after(log_tpm, row_z_scores, saved),
    "log counts, quantile-normalised": after(counts, np.log1p, quantile_normalised),
    "log counts, columns z-scored": after(counts, np.log1p, zscore),
    "centred log ratios of counts": after(counts, np.log1p, partial(centred, axis=0)),
    "proteins with missing cells": proteins,
    "proteins, a low quantile imputed": imputed(low_quantile),
    "proteins, each sample's mean imputed": imputed(partial(np.nanmean, axis=0)),
    "proteins, each row's mean imputed": imputed(partial(np.nanmean, axis=1, keepdims=True)),
    "proteins, half of each row's least imputed": imputed(lambda each: np.nanmin(each, axis=1)[:, None] - 1),
    "proteins, zero imputed": imputed(np.zeros_like),
    "proteins, imputed as in Perseus": downshifted,
    "log ratios with zeros filled in": filled_in_places,
    "Ct capped at 40": after(cycles, partial(np.round, decimals=2)),
    "ΔCt": after(cycles, lambda values: values - np.median(values, axis=0)),
    "small offsets beside steady rows": steady_rows,
    "methylation of unequal range": betas,
    "arrays of unequal gain": gains,
    "arrays of unequal background": bends,
    "intensities with a detection limit": after(arrays, np.exp2, partial(np.maximum, 40)),
    "unequal spread": unequal_spread,
    "whole numbers with offsets": after(with_offsets(0.5), np.round),
    "whole numbers with large offsets": after(with_offsets(3), np.round),
    "counts, two samples listed twice": after(counts, repeated_samples),
    "two samples listed twice": after(plain, repeated_samples),
    "rows listed 9 and 51 times": after(plain, repeated_rows),
    "square roots of counts": after(counts, np.sqrt),
    "voom, rows centred, 2 decimals": after(counts, voom, centred, partial(np.round, decimals=2)),
    "proteins, a low quantile imputed, rows z-scored": after(imputed(low_quantile), row_z_scores),
    "arrays with offsets, rows z-scored": after(arrays, row_z_scores),
    "three noisy arrays": noisy_arrays,
    "Ct, rows centred": after(cycles, centred),
    "ΔCt, rows centred": after(cycles, lambda values: values - np.median(values, axis=0), centred),
    "two arrays listed again with an offset": after(arrays, shifted_copies, partial(np.round, decimals=2)),
    "arrays of unequal gain, rows centred": after(gains, centred),
    "proteins, zero imputed, rows z-scored": after(imputed(np.zeros_like), row_z_scores),
    "voom, as ratios to a control": after(counts, voom, lambda values: values - values[:, -1:]),
    "counts with two failed libraries": failed_libraries,
    "log CPM with two failed libraries": after(failed_libraries, cpm, np.log1p),
    "voom with two failed libraries": after(failed_libraries, voom),
}


def processed(kind: str, shape: tuple[int, int], seed: int, block: tuple[int, int] = (0, 0)) -> np.ndarray:
    """The first ``block`` rows rise along the first ``block`` columns, and vary as widely in the others."""
    signal = np.zeros(shape)
    random = np.random.default_rng([seed, list(PROCESSED).index(kind)])
    signal[: block[0]] = random.uniform(-2.5, 2.5, (block[0], shape[1]))
    signal[: block[0], : block[1]] = np.linspace(-2.5, 2.5, block[1])
    return PROCESSED[kind](random, signal)


def time_course(shape: tuple[int, int], share: float, seed: int) -> tuple[np.ndarray, int]:
    """Log values, and how many of the first rows rise."""
    random, n_rising = np.random.default_rng(seed), int(shape[0] * share)
    values = random.normal(0, 0.3, shape) + random.normal(8, 2, (shape[0], 1))
    values[:n_rising] += random.uniform(2, 6, (n_rising, 1)) * np.linspace(0, 1, shape[1])
    return values, n_rising
