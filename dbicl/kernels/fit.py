"""How well rows fit a bicluster whose order is noisy."""

import numpy as np

from dbicl.kernels.arrays import empty, zeros
from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array

_TINY = np.float32(1e-20)
"""Keeps sums clear of the subnormal numbers, which are a hundred times slower."""


@kernel
def order_likelihoods(
    codes: Array, present: Array, rows: Array, signs: Array, cols: Array, chances: Array, ratios: Array
) -> None:
    """``ratios[i, model]``: how much likelier row ``rows[i]`` is if its true values rise along ``cols``.

    ``chances[seen, true, model]`` is the chance of a cell's band of rank given its true band; the last
    ``seen`` is a missing cell. This is the forward algorithm over true bands that may only rise.
    """
    n_bands, n_models = chances.shape[1], chances.shape[2]
    paths, below = zeros((n_bands, n_models), np.float32), empty(n_models, np.float32)
    for index in range(len(rows)):
        row = rows[index]
        ties = 1.0
        for place in range(len(cols)):
            code = codes[row, cols[place]]
            seen = n_bands
            if code < present[row]:
                seen = int((code + 0.5) * n_bands / present[row])
                seen = seen if signs[index] > 0 else n_bands - 1 - seen
                n_equal = 1
                for earlier in range(place):
                    n_equal += codes[row, cols[earlier]] == code
                # Each cell within a band gets a half, where t tied cells should get 1 / t! together.
                ties *= min(1.0, 2 / n_equal)
            for model in range(n_models):
                below[model] = _TINY if place else 1
            ways, carried = np.float32(place + 1), np.float32(0.5 if place else 0)
            for band in range(n_bands):
                for model in range(n_models):
                    half = carried * paths[band, model]
                    paths[band, model] = ways * chances[seen, band, model] * (below[model] + half)
                    below[model] += half + half
        for model in range(n_models):
            below[model] = 0
        for band in range(n_bands):
            for model in range(n_models):
                below[model] += paths[band, model]
        for model in range(n_models):
            ratios[index, model] = below[model] * ties
