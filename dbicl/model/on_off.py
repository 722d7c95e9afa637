"""Cuts a bicluster's activity into the samples where it is off and those where it is on."""

import math
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array

_RARITY_COST = 2 / 3
"""How much the states' shares count. At 1 a graded activity is cut at its furthest sample, and at 0 a rare
state is lost in the halving of the common one. Below 0.73 a Gaussian is cut in the middle."""
_OWN_VARIANCE = 0.4
"""How far each state has a variance of its own: "off" is often a floor, and "on" a wide range."""
_FEWEST_TO_TRIM = 20


class TwoStates(NamedTuple):
    threshold: float
    """Samples above it are on. Infinite where the activity does not vary."""
    gain: float
    """The log likelihood ratio of two states of one variance against one Gaussian. Below 0 if graded."""
    separation: float
    """The distance between the states' means, in SDs within a state."""


def two_states(activity: Array) -> TwoStates:
    """The cut that best fits two Gaussians of unequal weight. NaN is skipped."""
    values = np.sort(activity[np.isfinite(activity)]).astype(np.float64)
    if len(values) >= _FEWEST_TO_TRIM:
        # One extreme sample must not become the state, where a group lies behind it.
        trimmed = _best_cut(np.clip(values, values[1], values[-2]))
        if trimmed.gain > 0:
            return trimmed
    return _best_cut(values)


def _best_cut(values: Array) -> TwoStates:
    """``values`` rise."""
    n = len(values)
    if n < 2 or values[0] == values[-1]:
        return TwoStates(math.inf, 0.0, 0.0)
    centred = values - values.mean()
    variance = float(np.mean(centred**2))
    below = np.flatnonzero(np.diff(values) > 0) + 1
    share = below / n
    sums, squares = (np.cumsum(each)[below - 1] / n for each in (centred, centred**2))
    shares = np.stack([share, 1 - share])
    means = np.stack([sums, -sums]) / shares
    own = np.maximum(np.stack([squares, variance - squares]) / shares - means**2, 1e-12 * variance)
    pooled = (shares * own).sum(axis=0)
    fitted = _OWN_VARIANCE * own + (1 - _OWN_VARIANCE) * pooled
    entropy = -(shares * np.log(shares)).sum(axis=0)
    best = np.argmin((shares * (np.log(fitted) + own / fitted)).sum(axis=0) / 2 + _RARITY_COST * entropy)
    return TwoStates(
        threshold=float(values[below[best] - 1] + values[below[best]]) / 2,
        gain=float(n * (np.log(variance / pooled[best]) / 2 - entropy[best])),
        separation=float((means[1, best] - means[0, best]) / np.sqrt(pooled[best])),
    )


def is_on(activity: Array) -> Array:
    """For each sample, whether it is above the cut. A sample with no activity is not."""
    return np.asarray(activity > np.float64(two_states(activity).threshold))
