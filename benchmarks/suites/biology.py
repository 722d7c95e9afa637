"""Whether the biclusters of real data are gene sets that biologists know."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import false_discovery_control, hypergeom

import dbicl
from benchmarks.datasets import filled, real_set
from benchmarks.figures import Share, at_least
from benchmarks.harness import Bench, Row, part
from benchmarks.peers import run_peer

GENE_SETS = {
    "yeast stress": "yeast_go_slim_bp.gmt",
    "yeast cell cycle": "yeast_go_slim_bp.gmt",
    "GDS181": "hallmark.gmt",
}
FEWEST_GENES = 5
CLUSTERS = 50
Modules = list[np.ndarray]


class Judge(NamedTuple):
    """The hypergeometric test, straight from scipy, so that no code under test scores itself."""

    gene_of_row: np.ndarray
    """Probes of one gene count once. A row without a gene is -1."""
    members: np.ndarray
    """Genes by sets."""

    @classmethod
    def of(cls, matrix: xr.DataArray, gmt: Path) -> "Judge":
        names = pd.Series(matrix.coords.get("symbol", matrix["feature"]).values, dtype=object)
        gene_of_row, genes = pd.factorize(names.mask(names == ""))
        sets = [line.split("\t")[2:] for line in gmt.read_text(encoding="utf-8").splitlines()]
        members = np.column_stack([genes.isin(each) for each in sets])
        return cls(gene_of_row, members[:, members.sum(axis=0) >= FEWEST_GENES])

    def p_values(self, modules: Modules) -> np.ndarray:
        """Modules by sets."""
        n_genes, n_sets = self.members.shape
        p_values = np.ones((len(modules), n_sets))
        for index, rows in enumerate(modules):
            genes = np.setdiff1d(self.gene_of_row[rows], [-1])
            hits = self.members[genes].sum(axis=0)
            p_values[index] = hypergeom.sf(hits - 1, n_genes, self.members.sum(axis=0), len(genes))
        return p_values.clip(0, 1)

    def tally(self, modules: Modules) -> dict[str, object]:
        enriched = self.p_values(modules) * self.members.shape[1] <= 0.01
        return {
            "modules": len(modules),
            "median rows": int(np.median([len(rows) for rows in modules] or [0])),
            "distinct terms": int(enriched.any(axis=0).sum()),
            "enriched": Share(enriched.any(axis=1).sum() / max(len(modules), 1)),
        }


def load(bench: Bench, name: str) -> tuple[xr.DataArray, Judge]:
    matrix = real_set(bench, name)[: bench.pick(None, 600)]
    return matrix, Judge.of(matrix, bench.data(f"gene-sets/{GENE_SETS[name]}"))


def standardised(matrix: xr.DataArray) -> np.ndarray:
    values = filled(matrix)
    values -= values.mean(axis=1, keepdims=True)
    return values / np.maximum(values.std(axis=1, keepdims=True), 1e-12)


def k_means(values: np.ndarray, seed: int) -> Modules:
    from sklearn.cluster import KMeans

    labels = KMeans(CLUSTERS, n_init=3, random_state=seed).fit_predict(values)
    return [np.flatnonzero(labels == label) for label in range(CLUSTERS)]


def independent_components(values: np.ndarray, seed: int) -> Modules:
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Centred rows have one dimension fewer than there are columns.
    model = FastICA(min(CLUSTERS, values.shape[1] - 1), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        loadings = model.fit_transform(values)
    return [np.flatnonzero(np.abs(component) > 3) for component in loadings.T]


def rows_of(result: dbicl.Biclusters) -> Modules:
    return [bicluster.rows for bicluster in result]


@part(timed=False)
def terms(bench: Bench) -> Iterator[Row]:
    """Distinct terms that at least one module is enriched in: hypergeometric test, Bonferroni 0.01 within a
    module, sets of 5 genes or more, the matrix's genes as background. Yeast uses GO slim processes, GDS181
    the Hallmark sets. k-means (50 clusters) and ICA (up to 50 components, genes beyond 3 SD) see
    standardised rows with missing cells at the row's mean."""
    for name in bench.pick(list(GENE_SETS), ["yeast stress"]):
        matrix, judge = load(bench, name)
        values = standardised(matrix)
        clusters = judge.tally(k_means(values, bench.seed))
        ours = judge.tally(rows_of(dbicl.find(matrix, seed=bench.seed)))
        if name == "yeast stress":
            ours["distinct terms"] = at_least(ours["distinct terms"], 55)
            ours["enriched"] = at_least(ours["enriched"], 0.6)
        elif name == "GDS181":
            ours["distinct terms"] = at_least(ours["distinct terms"], clusters["distinct terms"])
        yield {"data": name, "method": "`find`", **ours}
        yield {"data": name, "method": "k-means", **clusters}
        yield {"data": name, "method": "ICA", **judge.tally(independent_components(values, bench.seed))}


@part(timed=False)
def enriched_share(bench: Bench) -> Iterator[Row]:
    """The UniBic paper's measure: the share of biclusters with a term at Benjamini–Hochberg 0.05. Every
    method has its defaults. Distinct terms are counted as above."""
    for name in bench.pick(list(GENE_SETS), ["yeast cell cycle"]):
        matrix, judge = load(bench, name)
        results = {f"`{method}`": getattr(dbicl, method)(matrix) for method in ("find", "bicspam", "unibic")}
        # The C program needs many minutes for the rows of GDS181.
        if len(matrix) < 5000:
            results["UniBic"] = run_peer(bench, "unibic", filled(matrix), [], cap=bench.pick(300, 5)).found
        for method, result in results.items():
            if result is None:
                yield {"data": name, "method": method, "biclusters": None}
                continue
            adjusted = map(false_discovery_control, judge.p_values(rows_of(result)))
            enriched = sum(p_values.min() < 0.05 for p_values in adjusted)
            yield {
                "data": name,
                "method": method,
                "biclusters": len(result),
                "enriched": Share(enriched / max(len(result), 1)),
                "distinct terms": judge.tally(rows_of(result))["distinct terms"],
            }
