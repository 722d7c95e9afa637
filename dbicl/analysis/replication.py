"""Whether a bicluster's genes move together in another cohort, more than random genes like them do."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, spatial, special

from dbicl.kernels.profiles import standardise_rows
from dbicl.model.arrays import Array, evenly
from dbicl.model.candidate import Candidate
from dbicl.prepare.member_rows import Reader

FEWEST_GENES = 3
_MOST_GENES = 500
"""More say no more about a mean correlation, so of a larger bicluster this many are taken, evenly."""
_FEWEST_OTHERS = 20
_NEAREST = 100
"""A gene's control is drawn from this many that are nearest in level and variance."""
_MATCHING_ERROR = 0.5
"""Controls are only roughly like the members, so the correlation that they show is unsure by this share.
Genes that a cohort does not express, such as the Y's in women, follow an array's background more closely
than other faint genes do. At 0 they replicate."""
_MOST_CONTROLS = 1000
_MOST_COLUMNS = 1024
_POOL_CELLS = 2**22
_DRAWS = 50, 200, 2000
"""More random sets are drawn while the verdict is open."""
_SURE_P = 1e-7
_HOPELESS_Z = 1
_LEAST_P = 1e-300


class Genes(NamedTuple):
    """One bicluster's genes that vary in a cohort, by their places in its ``rows``."""

    places: Array
    signs: Array
    controls: Array
    """For each, the places of the other genes most like it. Empty if the cohort has too few."""


class GenePool:
    """The biclusters' genes in another matrix, and other genes there to draw random sets from."""

    def __init__(self, reader: Reader, biclusters: Sequence[Candidate]) -> None:
        members = np.concatenate([each.rows[evenly(len(each.rows), _MOST_GENES)] for each in biclusters])
        most = _POOL_CELLS // min(reader.matrix.shape[1], _MOST_COLUMNS)
        assays = (np.flatnonzero(reader.modality == each) for each in np.unique(reader.modality[members]))
        rows = np.unique(np.concatenate([members, *(each[evenly(len(each), most)] for each in assays)]))
        lines = reader.summarised(rows, _summary)
        varied = np.isfinite(lines).all(axis=1)
        self.rows, assay = rows[varied], reader.modality[rows[varied]]
        self.vectors, self.presence = (each[varied] for each in np.hsplit(lines[:, 2:], 2))
        ranks = pd.DataFrame(lines[varied, :2]).groupby(assay).rank(pct=True)
        # By level and by variance, with each assay far from the others.
        self.tree = spatial.KDTree(np.column_stack([ranks, 10 * assay]))

    def with_controls(self, bicluster: Candidate) -> Genes:
        some = evenly(len(bicluster.rows), _MOST_GENES)
        some = some[np.isin(bicluster.rows[some], self.rows)]
        own, n_others = np.searchsorted(self.rows, bicluster.rows[some]), len(self.rows) - len(some)
        if n_others < _FEWEST_OTHERS or not len(own):
            return Genes(own, bicluster.signs[some], np.empty((len(own), 0), np.intp))
        count = min(_NEAREST, n_others // 2)
        # Only rarely are many members each other's neighbours, and then the query must reach past them all.
        for reach in min(len(own), count // 4), len(own):
            nearest = self.tree.query(self.tree.data[own], count + reach)[1]
            is_other = ~np.isin(nearest, own, kind="table")
            if is_other.sum(axis=1).min() >= count:
                break
        controls = nearest[is_other & (is_other.cumsum(axis=1) <= count)].reshape(len(own), count)
        return Genes(own, bicluster.signs[some], controls)

    def control_order(self, order: Candidate, genes: Genes) -> Candidate | None:
        """The same order over the control genes, each under the sign of the member that it is like."""
        places, first = np.unique(genes.controls.T, return_index=True)
        some = evenly(len(places), _MOST_CONTROLS)
        signs = genes.signs[first[some] % len(genes.signs)]
        return replace(order, rows=self.rows[places[some]], signs=signs) if len(places) else None

    def coherence(self, genes: Genes) -> dict[str, float]:
        """The genes' mean correlation, against that of random sets of their controls."""
        observed = self._mean_correlation(genes.places[None], genes.signs)[0]
        rng, (size, count) = np.random.default_rng(0), genes.controls.shape
        for n_draws in _DRAWS:
            drawn = genes.controls[np.arange(size), rng.integers(count, size=(n_draws, size))]
            chance = self._mean_correlation(drawn, genes.signs)
            spread = max(chance.std(), 1e-6)
            z = (observed - chance.mean()) / math.hypot(spread, _MATCHING_ERROR * chance.mean())
            skew = np.mean((chance - chance.mean()) ** 3) / spread**3
            # A sum of squares, as a mean correlation is, has a gamma tail. The skew errs on the high side.
            shape = (2 / (max(0.0, skew) + 2 * math.sqrt(6 / n_draws))) ** 2
            p = special.gammaincc(shape, max(0.0, shape + z * math.sqrt(shape)))
            if z < _HOPELESS_Z or p < _SURE_P:
                break
        log10_p = math.log10(max(p, np.mean(chance >= observed), _LEAST_P))
        # A missing cell counts as 0, which shrinks a correlation by the share of samples that its pair lacks.
        presence = self.presence[genes.places].astype(float)
        shared = (np.square(presence.sum(axis=0)).sum() - np.square(presence).sum()) / (size**2 - size)
        correlation, expected = np.clip(np.array([observed, chance.mean()]) / max(shared, 1e-6), -1, 1)
        return {"correlation": correlation, "expected": expected, "z": z, "log10_p": log10_p}

    def _mean_correlation(self, sets: Array, signs: Array) -> Array:
        """For each line of places, over its signed pairs of different rows."""
        n_sets, size = sets.shape
        indptr, shape = np.arange(n_sets + 1) * size, (n_sets, len(self.rows))
        # A row that is drawn twice must not count its correlation with itself, so repeats are summed: their
        # signs in the real part, and their number in the imaginary.
        drawn = sparse.csr_array((np.tile(signs + 1j, n_sets), sets.flatten(), indptr), shape, np.complex64)
        drawn.sum_duplicates()
        selves, repeats = np.add.reduceat(np.square([drawn.data.real, drawn.data.imag]), drawn.indptr[:-1], 1)
        total = np.square(drawn.real @ self.vectors, dtype=np.float64).sum(axis=1) - selves
        return np.asarray(total / np.maximum(size**2 - repeats, 1))


def _summary(values: Array) -> Array:
    """Each row's mean and SD, then two unit vectors: of its values, and of which cells it has.

    Products of the first are correlations. A flat row's is NaN.
    """
    standard, deviations = standardise_rows(values)
    known = np.isfinite(standard)
    standard[~known] = 0
    if values.shape[1] > _MOST_COLUMNS:
        # Summing cells under random signs keeps each product to ±0.03, and random sets get the same error.
        standard *= np.random.default_rng(0).choice(np.array([-1, 1], np.float32), values.shape[1])
        standard = np.add.reduceat(standard, evenly(values.shape[1], _MOST_COLUMNS + 1)[:-1], axis=1)
    with np.errstate(invalid="ignore"):
        means = values.sum(axis=1, where=known) / known.sum(axis=1)
        directions = standard / np.linalg.norm(standard, axis=1, keepdims=True)
    seen = known[:, evenly(values.shape[1], _MOST_COLUMNS)]
    presence = seen / np.sqrt(seen.sum(axis=1, keepdims=True).clip(1))
    return np.column_stack([means, deviations, directions, presence]).astype(np.float32)
