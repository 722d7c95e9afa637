"""The hypergeometric upper tail for many tests at once, as a logarithm so that it never underflows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from dbicl.model.arrays import Array


def log_tail(hits: ArrayLike, population: ArrayLike, marked: ArrayLike, drawn: ArrayLike) -> Array:
    """ln P[X ≥ hits], where X counts the marked among ``drawn`` of the population. Arguments broadcast."""
    hits, population, marked, drawn = np.broadcast_arrays(hits, population, marked, drawn)
    log_p = np.zeros(hits.shape)
    # Each sum runs away from the mode, so that its terms shrink and it soon ends.
    uncertain = hits > np.maximum(0, marked + drawn - population)
    high = uncertain & (hits > (marked + 1.0) * (drawn + 1.0) // (population + 2))
    low = uncertain & ~high
    log_p[high] = _log_sum(hits[high], population[high], marked[high], drawn[high])
    misses, unmarked = drawn[low] - hits[low] + 1, population[low] - marked[low]
    log_p[low] = np.log1p(-np.exp(_log_sum(misses, population[low], unmarked, drawn[low])))
    return log_p


def _log_choose(whole: Array, part: Array) -> Array:
    return np.asarray(gammaln(whole + 1) - gammaln(part + 1) - gammaln(whole - part + 1))


def _log_sum(hits: Array, population: Array, marked: Array, drawn: Array) -> Array:
    ways = _log_choose(marked, hits) + _log_choose(population - marked, drawn - hits)
    total = np.ones(len(hits))
    # The 2 × 2 table's cells. Each step moves one item from both off-diagonal cells to the diagonal.
    cells = np.array([hits, population - marked - drawn + hits, marked - hits, drawn - hits], float)
    term, active = total.copy(), np.arange(len(hits))
    while len(active):
        cells[:2] += 1
        term *= cells[2] * cells[3] / (cells[0] * cells[1])
        cells[2:] -= 1
        total[active] += term
        going = term > 1e-17
        if going.mean() < 0.7:
            term, active, cells = term[going], active[going], cells[:, going]
    return np.asarray(ways - _log_choose(population, drawn) + np.log(total))
