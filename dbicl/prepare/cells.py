"""Single cells' counts on the workers, and the sums over them that a search needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from dbicl.engine.partitions import Partitions, add
from dbicl.engine.runner import Engine
from dbicl.model.arrays import Array
from dbicl.prepare.batches import Batches, batches_of
from dbicl.prepare.cell_blocks import Block, Normalisation, are_cells, read_blocks
from dbicl.prepare.correction import Correction
from dbicl.prepare.offsets import Curves
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import modalities_of
from dbicl.prepare.recipe import Recipe, Runs
from dbicl.prepare.record import record_of

T = TypeVar("T")

FEWEST_CELLS = 200
LOG_OFFSET = 2.0
"""Added to a count, at the median depth, before its log: one stray read is then far from "on"."""


@dataclass(frozen=True)
class Cells:
    blocks: Partitions[Block]
    """Their borders follow from the number of cells alone, so the file's layout cannot change a sum."""
    modality: Array
    """Each gene's."""
    depths: Array
    """Modalities × cells: each cell's total count."""
    batches: Batches | None
    normalisation: Normalisation | None

    @property
    def n_cells(self) -> int:
        return int(self.depths.shape[1])

    @property
    def batch(self) -> Array:
        return np.zeros(self.n_cells, np.int64) if self.batches is None else self.batches.classes

    @cached_property
    def size_factors(self) -> Array:
        """Depths as multiples of their modality's median one. Cells without a read do not count."""
        return np.array(
            [each.clip(1) / (np.median(each[each > 0]) if each.any() else 1) for each in self.depths]
        )

    def record(self, axes: xr.Dataset, preparation: Preparation, set_aside: Array) -> dict[str, Any]:
        """From which figures and activities prepare a gene as here. ``set_aside`` flags genes."""
        units, base = self.normalisation or (np.ones(1), None)
        plain = Correction(
            "multiplicative",
            True,
            log_offset=LOG_OFFSET,
            log_base=base,
            normalised=self.normalisation is not None,
        )
        corrections = tuple(
            replace(plain, curves=Curves(np.log(each * units)[None])) for each in self.size_factors
        )
        recipe = Recipe(Runs.of(self.modality), corrections, None, self.batches, None)
        n_aside = np.bincount(self.modality, set_aside).astype(int)
        return record_of(recipe, preparation, modalities_of(axes)[1], n_aside)

    def calls(self, *per_cell: Array) -> list[tuple[Any, ...]]:
        """For each block: itself, and its own stretch of the last axis of each array."""
        spans = zip(self.blocks.held, pairwise(self.blocks.borders.tolist()), strict=True)
        return [(block, *(each[..., slice(*span)] for each in per_cell)) for block, span in spans]

    def on_logs(self, function: Callable[..., T], genes: Array | None, *args: Any) -> list[T]:
        """``function(logs, *args)`` of each block: cells × ``genes``, sparse, and 0 where the count is."""
        calls = [(*call, self.modality, genes, function, args) for call in self.calls(self.size_factors)]
        return self.blocks.engine.gather(_on_logs, calls)

    def sum_of_logs(self, function: Callable[..., Array], genes: Array | None, *per_cell: Array) -> Array:
        """Likewise, added up. The arguments are the block's own stretches of ``per_cell``."""
        shares = self.calls(self.size_factors, *per_cell)
        calls = [(block, sizes, self.modality, genes, function, own) for block, sizes, *own in shares]
        return np.asarray(self.blocks.engine.reduce(_on_logs, [calls], add)[0])

    @cached_property
    def moments(self) -> Array:
        """Two lines: the mean and the SD of each gene's logs."""
        mean, square = self.sum_of_logs(_power_sums, None) / self.n_cells
        return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])

    def scores(self, genes: Array, weights: Any) -> Array:
        """Sums × cells, of standardised logs, less batch effects. ``weights`` is genes × sums, or sparse."""
        mean, deviation = self.moments[:, genes]
        weights = weights * (1 / np.where(deviation > 0, deviation, np.inf))[:, None]
        sums = np.hstack(self.on_logs(_weighted, genes, weights, mean @ weights))
        if self.batches is not None:
            for each in sums[:, None]:
                each[:] = self.batches.remove(each, Correction("additive", False))
        return sums

    def covariances(self, genes: Array, levels: Array) -> Array:
        """Genes × levels: of each gene's standardised logs with each line of ``levels``, of mean 0."""
        products = self.sum_of_logs(_products, genes, levels)
        return np.asarray(products / levels.shape[1] / self.moments[1, genes].clip(1e-9)[:, None])

    def sums(self, members: Any) -> Array:
        """Sets × genes: the counts summed over each set of cells. ``members`` is sets × cells, or sparse."""
        return np.asarray(self.blocks.engine.reduce(_summed, [self.calls(members)], add)[0])

    def logs(self, genes: Array) -> Array:
        """Genes × cells, dense."""
        return np.hstack([each.T for each in self.on_logs(_dense, genes)])


def read_cells(
    matrix: xr.DataArray, axes: xr.Dataset, preparation: Preparation, engine: Engine
) -> Cells | None:
    """None unless the matrix holds single cells, and the user has not said how else to take them."""
    is_ours = preparation.groups is None and preparation.column_effects in ("auto", "divide")
    if not (is_ours and are_cells(matrix, engine)):
        return None
    engine.progress.enter_stage("reading cells")
    batches, modality = batches_of(preparation, axes), modalities_of(axes)[0]
    if (found := read_blocks(matrix, engine)) is None:
        return None
    blocks, normalisation = found
    return Cells(blocks, modality, np.hstack(blocks.gather(_depths, modality)), batches, normalisation)


def _depths(block: Block, modality: Array) -> Array:
    return np.asarray(block.sparse() @ np.eye(modality.max() + 1)[modality]).T


def _summed(block: Block, members: Any) -> Array:
    return _dense(members.astype(np.float32) @ block.sparse()).astype(np.float32)


def _dense(values: Any) -> Array:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray())


def _products(logs: Any, levels: Array) -> Array:
    return np.asarray(logs.T @ levels.T, float)


def _on_logs(
    block: Block,
    sizes: Array,
    modality: Array,
    genes: Array | None,
    function: Callable[..., T],
    args: tuple[Any, ...],
) -> T:
    logs = block.sparse()
    if genes is not None:
        logs, modality = logs[:, genes], modality[genes]
    divisors = np.repeat(sizes.astype(np.float32), np.diff(logs.indptr), axis=1)
    own = divisors[0] if len(sizes) == 1 else divisors[modality[logs.indices], np.arange(logs.nnz)]
    logs.data = np.log(1 + logs.data / (own * LOG_OFFSET), dtype=np.float32)
    return function(logs, *args)


def _power_sums(logs: Any) -> Array:
    return np.array([np.bincount(logs.indices, each, logs.shape[1]) for each in (logs.data, logs.data**2)])


def _weighted(logs: Any, weights: Any, centres: Array) -> Array:
    return np.asarray((_dense(logs @ weights) - centres).T, np.float32)
