"""Whether a bicluster's genes move together in another cohort, more than random genes like them do."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, spatial, stats

from dbicl.model.arrays import Array
from dbicl.prepare.member_rows import Reader, Rows

FEWEST_GENES = 3
_MOST_GENES = 500
"""More say no more about a mean correlation, so of a larger bicluster this many are taken, evenly."""
_FEWEST_OTHERS = 20
_ALIKE = 100
"""A gene's stand-in is drawn from this many that are nearest in level and variance."""
_MOST_COLUMNS = 1024
_POOL_CELLS = 2**22
_DRAWS = 200, 2000
"""The second, where the first leave the verdict open."""
_SURE_Z = 20
_HOPELESS_Z = 1.5
_LEAST_P = 1e-300


class Coherence(NamedTuple):
    correlation: float
    expected: float
    z: float
    p: float


class Pool:
    """The members, and other genes of the cohort to draw random sets from."""

    def __init__(self, reader: Reader, members: Array) -> None:
        n_cols = reader.matrix.shape[1]
        most = _POOL_CELLS // min(n_cols, _MOST_COLUMNS)
        assays = (np.flatnonzero(reader.modality == each) for each in np.unique(reader.modality[members]))
        rows = np.unique(np.concatenate([members, *(evenly(each, most) for each in assays)]))
        moments = pd.DataFrame(reader.moments(rows))
        vectors = np.concatenate(reader.standardised(rows).gather(_unit_rows))
        varied = np.isfinite(vectors).all(axis=1)
        self.rows, self.vectors, assay = rows[varied], vectors[varied], reader.modality[rows[varied]]
        ranks = moments[varied].groupby(assay).rank(pct=True).to_numpy()
        self.places = np.column_stack([ranks, 10 * assay])
        """Each row's rank by level and by variance, and its assay, far from the others."""

    def alike(self, members: Array) -> Array | None:
        """For each of these rows, the places of the other rows that are most like it, if there are enough."""
        own = np.searchsorted(self.rows, members)
        others = np.delete(np.arange(len(self.rows)), own)
        if len(others) < _FEWEST_OTHERS:
            return None
        count = min(_ALIKE, len(others) // 2)
        tree = spatial.KDTree(self.places[others], balanced_tree=False, compact_nodes=False)
        return np.asarray(others[tree.query(self.places[own], count)[1]])

    def coherence(self, members: Array, signs: Array, alike: Array) -> Coherence:
        own = np.searchsorted(self.rows, members)
        observed = self._mean_correlation(own[None], signs)[0]
        rng = np.random.default_rng(0)
        for n_draws in _DRAWS:
            drawn = alike[np.arange(len(own)), rng.integers(alike.shape[1], size=(n_draws, len(own)))]
            chance = self._mean_correlation(drawn, signs)
            z = (observed - chance.mean()) / max(chance.std(), 1e-6)
            if not _HOPELESS_Z < z < _SURE_Z:
                break
        # A mean correlation is a sum of squares, with a gamma's tail. The skew is rounded up by its error.
        skew = max(0.0, np.mean((chance - chance.mean()) ** 3) / max(chance.std(), 1e-6) ** 3)
        p = stats.pearson3.sf(z, skew + 2 * math.sqrt(6 / n_draws))
        return Coherence(observed, chance.mean(), z, max(p, np.mean(chance >= observed), _LEAST_P))

    def _mean_correlation(self, sets: Array, signs: Array) -> Array:
        """For each line of places, over its signed pairs of different rows."""
        n_sets, size = sets.shape

        def summed(weights: Array) -> sparse.csr_array:
            lines = np.arange(n_sets).repeat(size)
            cells = np.tile(weights.astype(np.float32), n_sets), (lines, sets.ravel())
            return sparse.csr_array(cells, (n_sets, len(self.rows)))

        signed, counts = summed(signs), summed(np.ones(size))
        total = np.square(signed @ self.vectors, dtype=np.float64).sum(axis=1) - signed.power(2).sum(axis=1)
        return np.asarray(total / np.maximum(size**2 - counts.power(2).sum(axis=1), 1))


def evenly(values: Array, most: int = _MOST_GENES) -> Array:
    return values[np.arange(most) * len(values) // most] if len(values) > most else values


def _unit_rows(part: Rows) -> Array:
    """Rows whose products are their correlations. A flat row is NaN."""
    values = np.nan_to_num(part.values)
    if values.shape[1] > _MOST_COLUMNS:
        # Summing cells under random signs keeps each product to ±0.03, and random sets get the same error.
        values *= np.random.default_rng(0).choice(np.array([-1, 1], np.float32), values.shape[1])
        values = np.add.reduceat(values, evenly(np.arange(values.shape[1]), _MOST_COLUMNS), axis=1)
    with np.errstate(invalid="ignore"):
        return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True))
