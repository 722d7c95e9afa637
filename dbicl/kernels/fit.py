"""How well rows and columns fit a bicluster whose order is noisy."""

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

_TINY = np.float32(1e-20)
"""Keeps sums clear of the subnormal numbers, which are a hundred times slower."""


@helper
def _balance(cells: Array) -> tuple[int, int, int]:
    """Rising, falling and tied pairs among the cells that are not -1."""
    rising = falling = tied = 0
    for later in range(len(cells)):
        for earlier in range(later):
            both = (cells[earlier] >= 0) & (cells[later] >= 0)
            rising += both & (cells[earlier] < cells[later])
            falling += both & (cells[earlier] > cells[later])
            tied += both & (cells[earlier] == cells[later])
    return rising, falling, tied


@kernel
def plausible_rows(codes: Array, cols: Array, both_ways: bool, most_disorder: float, signs: Array) -> None:
    """Set ``signs`` to the way each row runs along ``cols``, or to 0. A tie is half a pair out of order."""
    cells = np.empty(len(cols), np.int32)
    for row in range(len(codes)):
        for place in range(len(cols)):
            code = codes[row, cols[place]]
            cells[place] = code if code < codes.shape[1] else -1
        rising, falling, tied = _balance(cells)
        reverse = both_ways and falling > rising
        disorder = (rising if reverse else falling) + tied / 2
        fits = disorder < most_disorder * (rising + falling + tied)
        signs[row] = (-1 if reverse else 1) * fits


@kernel
def order_likelihoods(
    codes: Array, present: Array, rows: Array, signs: Array, cols: Array, chances: Array, ratios: Array
) -> None:
    """``ratios[i, model]``: how much likelier row ``rows[i]`` is if its true values rise along ``cols``.

    ``chances[seen, true, model]`` is the chance of a cell's band of rank given its true band; the last
    ``seen`` is a missing cell. This is the forward algorithm over true bands that may only rise.
    """
    n_bands, n_models = chances.shape[1], chances.shape[2]
    paths, below = np.zeros((n_bands, n_models), np.float32), np.empty(n_models, np.float32)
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


@kernel
def compare_with_anchors(
    codes: Array, present: Array, signs: Array, anchors: Array, wins: Array, heights: Array
) -> None:
    """Add up, over the rows turned by their signs, how each column lies against each of ``anchors``.

    ``wins[0, a, c]`` gains 2 where column c is above anchor a and 1 for a tie, and ``wins[1, a, c]`` gains 2
    where both are present. ``heights[0, c]`` gains the cell's rank in 1,024ths, and ``heights[1, c]`` 1,024.
    """
    n_cols = codes.shape[1]
    cells = np.empty(n_cols, np.int32)
    for row in range(len(codes)):
        scale = 1024 / max(1, present[row])
        for col in range(n_cols):
            code = np.int32(codes[row, col])
            turned = code if signs[row] > 0 else present[row] - 1 - code
            has = code < present[row]
            cells[col] = turned if has else -1
            heights[0, col] += int((turned + 0.5) * scale) if has else 0
            heights[1, col] += 1024 * has
        for anchor in range(len(anchors)):
            level = cells[anchors[anchor]]
            if level >= 0:
                for col in range(n_cols):
                    wins[0, anchor, col] += np.int32(cells[col] > level) + np.int32(cells[col] >= level)
                    wins[1, anchor, col] += 2 * np.int32(cells[col] >= 0)
