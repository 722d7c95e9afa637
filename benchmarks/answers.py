"""Scores of modules against what is known. They use scipy alone, so that no code under test scores itself."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.stats import hypergeom

from benchmarks.figures import Share

FEWEST_GENES = 5
Rows = Sequence[np.ndarray]

LUNG_PROGRAMMES = {
    "RPS4Y1 DDX3Y KDM5D EIF1AY USP9Y UTY ZFY": 50,
    "HLA-DRA HLA-DRB1 HLA-DPA1 HLA-DPB1 HLA-DMA CD74": 50,
    "IFIT1 IFIT3 MX1 OAS1 OAS2 IFI44L ISG15": 100,
    "FOS FOSB EGR1 DUSP1 ZFP36 ATF3": 50,
    "AKR1C1 AKR1C2 AKR1C3 NQO1 GCLM TXNRD1 SRXN1": 100,
    "MT1E MT1F MT1G MT1X MT2A MT1H": 50,
    "HBA1 HBA2 HBB": 50,
    "TOP2A MKI67 CCNB1 BUB1 CDC20": 200,
    "DNAI1 DNAI2 TEKT1 RSPH1 DNAH9": 200,
    "CD2 CD3D CD3E CD247": 200,
}
"""Marker genes, and the most genes of a module that stands for them."""


def _membership(groups: Rows, n_items: int) -> sparse.csr_array:
    indptr = np.cumsum([0, *map(len, groups)])
    items = np.concatenate([np.empty(0, int), *groups])
    return sparse.csr_array((np.ones(len(items)), items, indptr), (len(groups), n_items))


def _jaccard(first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
    shared = (first @ second.T).toarray()
    return shared / (first.sum(axis=1)[:, None] + second.sum(axis=1) - shared)


def _mean_bests(table: np.ndarray) -> tuple[float, float]:
    return (table.max(axis=0).mean(), table.max(axis=1).mean()) if table.size else (0.0, 0.0)


class Judge(NamedTuple):
    gene_of_row: np.ndarray
    """Probes of one gene count once. A row without a gene is -1."""
    sets: sparse.csr_array
    """Distinct sets by genes."""

    @classmethod
    def of(cls, matrix: xr.DataArray, gmts: Iterable[Path]) -> "Judge":
        names = pd.Series(matrix.coords.get("symbol", matrix["feature"]).values, dtype=object)
        gene_of_row, genes = pd.factorize(names.mask(names == ""))
        places = {gene: place for place, gene in enumerate(genes)}
        lines = [line for gmt in gmts for line in gmt.read_text(encoding="utf-8").splitlines()]
        sets = dict.fromkeys(
            frozenset(places[gene] for gene in line.split("\t")[2:] if gene in places) for line in lines
        )
        kept = [np.array(sorted(each)) for each in sets if len(each) >= FEWEST_GENES]
        return cls(gene_of_row, _membership(kept, len(genes)))

    def _genes(self, modules: Rows) -> sparse.csr_array:
        return _membership(
            [np.setdiff1d(self.gene_of_row[rows], [-1]) for rows in modules], self.sets.shape[1]
        )

    def p_values(self, modules: Rows) -> np.ndarray:
        """Modules by sets: the hypergeometric test, with the matrix's genes as background."""
        genes = self._genes(modules)
        hits, sizes = (genes @ self.sets.T).toarray(), genes.sum(axis=1)[:, None]
        tails = hypergeom.sf(hits - 1, self.sets.shape[1], self.sets.sum(axis=1), sizes)
        return np.where(hits, tails, 1).clip(0, 1)

    def terms(self, modules: Rows) -> int:
        """The sets that some module is enriched in, at Bonferroni 0.01 within a module."""
        return int((self.p_values(modules) * self.sets.shape[0] <= 0.01).any(axis=0).sum())

    def matched(self, modules: Rows) -> int:
        """The sets that are some module's best match, at a Jaccard index of 0.2 or more."""
        table = _jaccard(self._genes(modules), self.sets)
        return len({line.argmax() for line in table if line.max(initial=0) >= 0.2})

    def agreement(self, modules: Rows) -> float:
        """The harmonic mean of recovery and relevance."""
        recovery, relevance = _mean_bests(_jaccard(self._genes(modules), self.sets))
        return 2 * recovery * relevance / (recovery + relevance) if recovery else 0.0


def class_matches(active: np.ndarray, labels: pd.Series, name: str) -> np.ndarray:
    """Each module's Jaccard index with a class, over labelled samples: the better of on and off."""
    on, inside = active[:, labels.notna()], (labels.dropna() == name).to_numpy()
    return np.maximum(*((side & inside).sum(axis=1) / (side | inside).sum(axis=1) for side in (on, ~on)))


def classes_found(active: np.ndarray, classes: Iterable[tuple[pd.Series, str]]) -> float:
    return float(np.mean([class_matches(active, *each).max(initial=0) for each in classes]))


def twins(activity: np.ndarray) -> Share:
    """The share of modules whose activity correlates with another's beyond ±0.9."""
    if len(activity) < 2:
        return Share(0)
    alike = np.abs(np.corrcoef(np.nan_to_num(activity))) - np.eye(len(activity))
    return Share((alike.max(axis=1) > 0.9).mean())


def lung_programmes(modules: Rows, genes: np.ndarray) -> int:
    """Those of which one module, of no more than its size, holds 80% of the markers."""
    held = [set(genes[rows]) for rows in modules]
    return sum(
        any(len(each) <= most and np.mean([gene in each for gene in markers.split()]) >= 0.8 for each in held)
        for markers, most in LUNG_PROGRAMMES.items()
    )


def recurrence(first: Rows, second: Rows, n_rows: int) -> float:
    """The mean best Jaccard index of each list's modules in the other."""
    return float(np.mean(_mean_bests(_jaccard(_membership(first, n_rows), _membership(second, n_rows)))))
