"""Pools similar cells, because one cell has too few reads to show which genes move together."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE, axes_of
from dbicl.prepare.cells import Cells
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import Prepared, prepare
from dbicl.prepare.scales import class_means

MOST_POOLS = 512
POOLS_A_ROOT = 2.0
"""Times the root of the number of cells: more cells give both more pools and deeper ones."""
FEWEST_READS = 20
"""A gene with fewer in all cells together is set aside."""
PSEUDOCOUNT = 20.0
"""Added to a pool's count before its log, so that the sampling noise of faint genes is no signal."""
VARIABLE_GENES = 2000
COMPONENTS = 40
_DEPTH_GENES = 1000
_LEVELS = 40
_POWER_STEPS = 8


class Components(NamedTuple):
    genes: Array
    axes: Array
    """Those genes × their principal components."""
    signal: Array
    """The share of each component's variance that is beyond what independent genes would give."""


@dataclass(frozen=True)
class Pools:
    cells: Cells
    components: Components
    of_cell: Array
    logs: xr.DataArray
    """Genes × pools: logs of the summed counts at one depth. NaN for the genes that are set aside."""
    usable: Array
    """Whether each gene takes part."""
    record: dict[str, Any]

    def prepare(self, partition_rows: int | None) -> Prepared:
        preparation = Preparation("keep")
        if self.cells.batches is not None:
            classes, design = self.cells.batches
            protect = None if design is None else class_means(design.T, self.of_cell).T
            batch = classes[np.unique(self.of_cell, return_index=True)[1]]
            preparation = Preparation("keep", batch=batch, protect=protect)
        return prepare(self.logs, axes_of(self.logs), preparation, self.cells.blocks.engine, partition_rows)


def pool_cells(cells: Cells, axes: xr.Dataset, preparation: Preparation) -> Pools:
    from scipy.sparse import csc_array

    cells.blocks.engine.progress.enter_stage("pooling cells")
    components = _components(cells, _variable_genes(cells))
    of_cell = _assign(cells, components)
    counts = cells.sums(csc_array((np.ones(cells.n_cells, bool), (of_cell, np.arange(cells.n_cells))))).T
    least = FEWEST_READS if preparation.min_count is None else preparation.min_count * cells.n_cells
    usable, logs = counts.sum(axis=1) >= max(least, 1), np.full(counts.shape, np.nan, np.float32)
    if not usable.any():
        raise InputError("These look like single cells' counts, but no gene has enough. Lower min_count.")
    for number in np.unique(cells.modality[usable]):
        own = usable & (cells.modality == number)
        logs[own] = np.log(counts[own] / _size_factors(counts[own]) + PSEUDOCOUNT)
    record = cells.record(axes, preparation, ~usable)
    pooled = f"{cells.n_cells:,} single cells, searched in {counts.shape[1]} pools of similar ones"
    record |= {"summary": f"{pooled}; {record['summary']}", "pools": counts.shape[1]}
    coords = {**axes.drop_dims(SAMPLE).coords, SAMPLE: np.arange(counts.shape[1])}
    return Pools(cells, components, of_cell, xr.DataArray(logs, coords, (FEATURE, SAMPLE)), usable, record)


def _size_factors(counts: Array) -> Array:
    """Of pools, from the typical bright gene: by totals, a strong programme would depress all other genes."""
    totals = counts.sum(axis=0, dtype=float).clip(1)
    bright = counts[np.argsort(-counts.sum(axis=1), kind="stable")[:_DEPTH_GENES]]
    sizes = totals * np.median(
        (bright + 1) / (np.outer(bright.sum(axis=1), totals / totals.sum()) + 1), axis=0
    )
    return np.asarray(sizes / np.median(sizes))


def _assign(cells: Cells, components: Components) -> Array:
    """Each batch is halved along its own main direction, again and again, into pools of equal reads."""
    genes, axes, signal = components
    places, reads = cells.scores(genes, axes * np.sqrt(signal.clip(1e-3))).T, cells.size_factors.mean(axis=0)
    n_pools = min(MOST_POOLS, POOLS_A_ROOT * math.sqrt(cells.n_cells))
    waiting = [
        (np.flatnonzero(cells.batch == batch), max(2, round(n_pools * share)))
        for batch, share in enumerate(np.bincount(cells.batch, reads) / reads.sum())
    ]
    pools, n_made = np.empty(cells.n_cells, np.int64), 0
    while waiting:
        own, n_parts = waiting.pop()
        if min(n_parts, len(own)) < 2:
            pools[own], n_made = n_made, n_made + 1
            continue
        centred = places[own] - places[own].mean(axis=0)
        own = own[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")]
        before = reads[own].cumsum()
        cut = np.searchsorted(before, before[-1] * (n_parts // 2) / n_parts).clip(1, len(own) - 1)
        waiting += [(own[:cut], n_parts // 2), (own[cut:], n_parts - n_parts // 2)]
    return pools


def _variable_genes(cells: Cells) -> Array:
    """Those that vary most for their level. A faint gene's excess counts less, since chance gives more."""
    mean, deviation = cells.moments
    seen = np.flatnonzero(mean > 0)
    seen = seen[np.argsort(mean[seen], kind="stable")]
    excess = []
    for alike in np.array_split(seen, max(1, min(_LEVELS, len(seen) // 50))):
        dispersion = deviation[alike] ** 2 / mean[alike]
        excess.append(
            (dispersion / np.median(dispersion).clip(1e-9) - 1) * np.sqrt(mean[alike].clip(max=0.1))
        )
    return np.sort(seen[np.argsort(-np.concatenate(excess), kind="stable")[:VARIABLE_GENES]])


def _components(cells: Cells, genes: Array) -> Components:
    """Of the genes' correlations over all cells, by power iteration."""
    mean, deviation = cells.moments[:, genes]
    products = cells.sum_of_logs(_cross_products, genes) / cells.n_cells - np.outer(mean, mean)
    scales = 1 / np.maximum(deviation, 0.01 * mean)
    correlations = (products * np.outer(scales, scales)).astype(np.float32)
    axes = np.random.default_rng(0).standard_normal((len(genes), COMPONENTS), np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(correlations @ (correlations @ axes))[0]
    sizes, turn = np.linalg.eigh(axes.T @ correlations @ axes)
    noise = (1 + math.sqrt(len(genes) / cells.n_cells)) ** 2  # The largest that independent genes give.
    return Components(genes, axes @ turn, 1 - noise / sizes.clip(noise))


def _cross_products(logs: Any) -> Array:
    dense = logs.toarray()
    return np.asarray(dense.T @ dense)
