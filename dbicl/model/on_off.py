"""Cuts a bicluster's activity into the samples where it is off and those where it is on."""

import math
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array


class TwoStates(NamedTuple):
    threshold: float
    """Samples above it are on. Infinite where the activity does not vary."""
    gain: float
    """The log likelihood ratio of two states against one Gaussian, over all samples. Below 0 if graded."""
    separation: float
    """The distance between the states' means, in SDs within a state."""


def two_states(activity: Array) -> TwoStates:
    """The cut that best fits two Gaussians of one variance and unequal weight. NaN is skipped."""
    values = np.sort(activity[np.isfinite(activity)]).astype(np.float64)
    n = len(values)
    if n < 2 or values[0] == values[-1]:
        return TwoStates(math.inf, 0.0, 0.0)
    centred = values - values.mean()
    variance = float(np.mean(centred**2))
    below = np.flatnonzero(np.diff(values) > 0) + 1
    share = below / n
    gap = -np.cumsum(centred)[below - 1] / (below * (1 - share))
    within = np.maximum(variance - share * (1 - share) * gap**2, 1e-12 * variance)
    gains = n * (np.log(variance / within) / 2 + share * np.log(share) + (1 - share) * np.log1p(-share))
    best = int(gains.argmax())
    threshold = (values[below[best] - 1] + values[below[best]]) / 2
    return TwoStates(float(threshold), float(gains[best]), float(gap[best] / np.sqrt(within[best])))


def is_on(activity: Array) -> Array:
    """For each sample, whether it is above the cut. A sample with no activity is not."""
    return np.asarray(activity > np.float64(two_states(activity).threshold))
