"""Single cells: the lineages of blood, and an atlas-sized h5ad with and without programmes."""

import sys

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import dbicl
from benchmarks.figures import at_least, at_most, holds
from benchmarks.harness import command, part

_CELLS_AT_ONCE = 2000


def write_atlas(path, shape, n_programmes, seed):
    """Reads are dealt to genes one by one, which takes a time that follows the reads, not the zeros."""
    random, (n_genes, n_cells) = np.random.default_rng(seed), shape
    means = random.lognormal(-3.3, 1.6, n_genes)
    deck = np.repeat(np.arange(n_genes, dtype=np.int32), np.ceil(500 * means).astype(int))
    depths, free = random.lognormal(0, 0.5, n_cells), random.permutation(np.flatnonzero(means > 0.02))
    programmes = np.split(free, random.integers(10, 150, n_programmes).cumsum())[:-1]
    gains = [means[genes] * random.uniform(2, 7, len(genes)) for genes in programmes]
    shares = np.geomspace(0.01, 0.3, n_programmes)
    frames = (pd.DataFrame(index=np.arange(size).astype(str)) for size in (n_cells, n_genes))
    anndata.AnnData(None, *frames).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, n_cells, _CELLS_AT_ONCE):
            depth = depths[start : start + _CELLS_AT_ONCE]
            cells = np.repeat(np.arange(len(depth)), random.poisson(depth * means.sum()))
            places = cells * n_genes + random.choice(deck, len(cells))
            counts = np.bincount(places, minlength=len(depth) * n_genes).reshape(-1, n_genes)
            for number, (genes, gain) in enumerate(zip(programmes, gains, strict=True)):
                graded, on = random.gamma(0.5, 1, len(depth)), random.random(len(depth)) < shares[number]
                counts[:, genes] += random.poisson(np.outer(depth * (on if number % 2 else graded), gain))
            places = np.flatnonzero(counts > 0)
            indptr = places.searchsorted(np.arange(len(depth) + 1) * n_genes)
            values, genes = counts.ravel()[places].astype(np.float32), (places % n_genes).astype(np.int32)
            block = sparse.csr_matrix((values, genes, indptr), counts.shape)
            if start:
                anndata.io.sparse_dataset(file["X"]).append(block)
            else:
                anndata.io.write_elem(file, "X", block)
    return [set(genes.tolist()) for genes in programmes]


@part(timed=True)
def atlas(bench):
    """`dbicl run` as a whole command, on an h5ad of Poisson counts with cells as compressed rows. Depth
    varies tenfold. Each programme has 10 to 150 genes with a mean count from 0.02 up, which rise three to
    eight times: by degrees, or in 1% to 30% of the cells. Recovery is the Jaccard index over genes.
    """
    shape = bench.pick((20_000, 200_000), (2000, 4000))
    path, saved = bench.scratch / "atlas.h5ad", bench.scratch / "result.zarr"
    for n_programmes in bench.pick(20, 4), 0:
        planted = write_atlas(path, shape, n_programmes, bench.seed)
        ran = command([sys.executable, "-m", "dbicl", "run", path, "-o", saved, "--overwrite"], cap=1200)
        found = [set(each.rows.tolist()) for each in dbicl.open_result(saved)]
        best = [max((len(own & each) / len(own | each) for each in found), default=0) for own in planted]
        yield {
            "genes × cells": f"{shape[0]:,} × {shape[1]:,}",
            "planted": n_programmes,
            "found": len(found) if planted else at_most(len(found), 0),
            "recovery": at_least(np.mean(best), 0.9) if planted else "",
            "time": at_most(ran.seconds, 300),
            "memory": at_most(ran.peak, 6e9),
        }


@part(timed=False)
def blood(bench):
    """Raw counts of 3,774 sorted blood cells (Zheng et al. 2017), with no options. For each lineage, the best
    Jaccard index with the cells where a programme is on, or off. The search's constants were chosen on it.
    """
    result = dbicl.find(bench.data("modules/pbmc.tsv.gz"))
    on = result.active()
    sheet = pd.read_csv(bench.data("modules/pbmc_samples.tsv"), sep="\t", index_col=0)
    lineages = pd.get_dummies(sheet["subpop"].reindex(on.index))
    states = np.hstack([on, ~on]).T
    best = {
        name: float(np.max((states & own.values).sum(axis=1) / (states | own.values).sum(axis=1)))
        for name, own in lineages.items()
    }
    myeloid = on.loc[lineages["CD14+"], result.filter(features=["LYZ", "S100A8"]).ids]
    yield {
        "programmes": len(result),
        **best,
        "mean": at_least(np.mean(list(best.values())), 0.87),
        "LYZ and S100A8 on in monocytes": holds((myeloid.mean() > 0.9).any()),
    }
