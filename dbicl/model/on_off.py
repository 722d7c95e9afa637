"""Cuts a bicluster's activity into the samples where it is off and those where it is on."""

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
    """One value for each activity."""

    threshold: Array
    """Samples above it are on. Infinite where the activity does not vary."""
    gain: Array
    """The log likelihood ratio of two states of one variance against one Gaussian. Below 0 if graded."""
    separation: Array
    """The distance between the states' means, in SDs within a state."""


def two_states(activities: Array) -> TwoStates:
    """For each line of finite values, the cut that best fits two Gaussians of unequal weight."""
    values = np.sort(activities).astype(np.float64)
    states = np.zeros((3, len(values)))
    if values.shape[1] >= _FEWEST_TO_TRIM:
        # One extreme sample must not become the state, where a group lies behind it.
        states = _best_cuts(np.clip(values, values[:, 1:2], values[:, -2:-1]))
    states[:, states[1] <= 0] = _best_cuts(values[states[1] <= 0])
    return TwoStates(*states)


def _best_cuts(values: Array) -> Array:
    """The fields of :class:`TwoStates` × lines. Each line of ``values`` rises."""
    n, states = values.shape[1], np.tile([[np.inf], [0], [0]], len(values))
    if not (varied := (values[:, :1] < values[:, -1:]).any(axis=1)).any():
        return states
    values, share = values[varied], np.arange(1, n) / n
    centred = values - values.mean(axis=1, keepdims=True)
    variance = np.mean(centred**2, axis=1, keepdims=True)
    sums, squares = (np.cumsum(each[:, :-1], axis=1) / n for each in (centred, centred**2))
    shares = np.stack([share, 1 - share])[:, None]
    means = np.stack([sums, -sums]) / shares
    own = np.maximum(np.stack([squares, variance - squares]) / shares - means**2, 1e-12 * variance)
    pooled = (shares * own).sum(axis=0)
    fitted = _OWN_VARIANCE * own + (1 - _OWN_VARIANCE) * pooled
    entropy = -(shares * np.log(shares)).sum(axis=0)[0]
    misfit = (shares * (np.log(fitted) + own / fitted)).sum(axis=0) / 2 + _RARITY_COST * entropy
    lines, best = np.arange(len(values)), np.where(np.diff(values) > 0, misfit, np.inf).argmin(axis=1)
    states[:, varied] = (
        (values[lines, best] + values[lines, best + 1]) / 2,
        n * (np.log(variance[:, 0] / pooled[lines, best]) / 2 - entropy[best]),
        (means[1, lines, best] - means[0, lines, best]) / np.sqrt(pooled[lines, best]),
    )
    return states


def is_on(activity: Array) -> Array:
    """For each sample, whether it is above the cut. A sample with no activity is not."""
    return np.asarray(activity > two_states(activity[None, np.isfinite(activity)]).threshold)
