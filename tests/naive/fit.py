"""The statistics of closing, by their definitions."""

import math
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np


def order_likelihood(seen, chances):
    """Sum over every rising list of true bands. Two neighbours in one band are in order half the time."""
    total = 0.0
    for bands in combinations_with_replacement(range(chances.shape[1]), len(seen)):
        in_order = 0.5 ** sum(first == second for first, second in pairwise(bands))
        total += in_order * math.prod(chances[band, true] for band, true in zip(seen, bands, strict=True))
    return math.factorial(len(seen)) * total


def disorder(row):
    """The share of pairs out of order, a tie counting half. A half where there is no pair."""
    pairs = [(1 + np.sign(a - b)) / 2 for a, b in combinations(row[~np.isnan(row)], 2)]
    return np.mean(pairs) if pairs else 0.5


def mean_squared_residue(block):
    return ((block - block.mean(axis=0) - block.mean(axis=1, keepdims=True) + block.mean()) ** 2).mean()


def overlapping(cell_sets, overlap):
    """Compare all pairs. Each set that follows none leads the later ones that overlap it enough."""
    groups, left = [], list(range(len(cell_sets)))
    while left:
        leader = cell_sets[left[0]]
        group = [
            index
            for index in left
            if len(leader & cell_sets[index]) >= overlap * min(len(leader), len(cell_sets[index])) - 1e-9
        ]
        groups.append(group)
        left = [index for index in left if index not in group]
    return groups
