"""Recognises single cells' counts, and holds them on the workers as sparse blocks of cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import xarray as xr

from dbicl.engine.partitions import Partitions, add, borders, read
from dbicl.engine.runner import Engine
from dbicl.engine.staging import needs_restaging
from dbicl.model.arrays import Array
from dbicl.prepare.batches import Batches, batches_of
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
BLOCK_CELLS = 4096
_WINDOWS, _WINDOW = 8, (128, 256)
_TILES_AT_ONCE = 32


def are_cells(matrix: xr.DataArray, engine: Engine) -> bool:
    """Whether the values are counts, most of them 0, most of the others 1 to 3, and some above 2.

    In bulk, a gene that is seen at all has tens of reads. Calls and genotypes stop at 1 or 2.
    """
    if matrix.shape[1] < FEWEST_CELLS:
        return False
    tally = np.zeros(5, np.int64)
    for number in range(_WINDOWS):
        starts = number * np.subtract(matrix.shape, _WINDOW).clip(0) // (_WINDOWS - 1)
        window = matrix[tuple(map(slice, starts, starts + _WINDOW))]
        if window.chunks is None:
            values = window.values.ravel()
        else:
            (values,) = read(window.chunk(-1), np.array([0, len(window)]), engine, _copy).gather(np.ravel)
        if not _are_counts(values):
            return False
        tally += np.bincount(np.minimum(values, 4.0).astype(np.intp), minlength=5)
    return bool(tally[0] > tally[1:].sum() and tally[1:4].sum() > tally[4] and tally[3:].any())


def cells_record(
    depths: Array, axes: xr.Dataset, preparation: Preparation, set_aside: Array
) -> dict[str, Any]:
    """The record from which figures and activities prepare a gene as the search did."""
    modality, names = modalities_of(axes)
    corrections = [Correction("multiplicative", True, Curves(np.log(each)[None])) for each in _sizes(depths)]
    recipe = Recipe(Runs.of(modality), tuple(corrections), None, batches_of(preparation, axes), None)
    return record_of(recipe, preparation, names, set_aside) | {"log_offset": LOG_OFFSET}


class Block(NamedTuple):
    """Cells × genes as compressed rows, in the narrowest types. SciPy's own would take twice the memory."""

    indptr: Array
    genes: Array
    counts: Array
    n_genes: int

    @classmethod
    def of(cls, sparse: Any) -> Self:
        n_genes, largest = sparse.shape[1], int(sparse.data.max(initial=0))
        genes = sparse.indices.astype(np.min_scalar_type(n_genes))
        return cls(sparse.indptr, genes, sparse.data.astype(np.min_scalar_type(largest)), n_genes)

    def sparse(self, start: int = 0, stop: int | None = None) -> Any:
        from scipy.sparse import csr_array

        indptr = self.indptr[start : None if stop is None else stop + 1]
        own = slice(indptr[0], indptr[-1])
        parts = self.counts[own], self.genes[own].astype(np.int32), (indptr - indptr[0]).astype(np.int32)
        return csr_array(parts, shape=(len(indptr) - 1, self.n_genes))


@dataclass(frozen=True)
class Cells:
    blocks: Partitions[Block]
    """Their borders follow from the number of cells alone, so the file's layout cannot change a sum."""
    modality: Array
    """Each gene's."""
    depths: Array
    """Modalities × cells: each cell's total count."""
    batches: Batches | None

    @property
    def n_cells(self) -> int:
        return int(self.depths.shape[1])

    @property
    def batch(self) -> Array:
        return np.zeros(self.n_cells, np.int64) if self.batches is None else self.batches.classes

    @cached_property
    def size_factors(self) -> Array:
        return _sizes(self.depths)

    def calls(self, *per_cell: Array) -> list[tuple[Any, ...]]:
        """For each block: itself, and its own stretch of the last axis of each array."""
        spans = zip(self.blocks.held, pairwise(self.blocks.borders.tolist()), strict=True)
        return [(block, *(each[..., slice(*span)] for each in per_cell)) for block, span in spans]

    def on_logs(self, function: Callable[..., T], genes: Array | None, *args: Any) -> list[T]:
        """``function(logs, *args)`` of each block: cells × ``genes``, sparse, and 0 where the count is."""
        calls = [(*call, self.modality, genes, function, args) for call in self.calls(self.size_factors)]
        return self.blocks.engine.gather(_on_logs, calls)

    @cached_property
    def moments(self) -> Array:
        """Two lines: the mean and the SD of each gene's logs."""
        mean, square = np.sum(self.on_logs(_power_sums, None), axis=0) / self.n_cells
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
        shares = self.calls(self.size_factors, levels)
        calls = [(block, sizes, self.modality, genes, _products, (own,)) for block, sizes, own in shares]
        products = self.blocks.engine.reduce(_on_logs, [calls], add)[0]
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
    """One pass, in the order of storage, with one partition dense at a time.

    None unless the matrix holds single cells' counts, and the user has not said how else to take them.
    """
    is_ours = preparation.groups is None and preparation.column_effects in ("auto", "divide")
    if not (is_ours and are_cells(matrix, engine)):
        return None
    engine.progress.enter_stage("reading cells")
    batches = batches_of(preparation, axes)
    n_genes, n_cells = matrix.shape
    if by_cell := needs_restaging(matrix, edges := borders(n_genes, n_cells, None)):
        matrix, edges = matrix.T, borders(n_cells, n_genes, None)
    tiles = read(matrix, edges, engine, _tile, by_cell)
    if not all(tiles.gather(bool)):
        return None
    edges = np.append(np.arange(0, n_cells, BLOCK_CELLS), n_cells)
    spans, held, starts = list(pairwise(edges.tolist())), tiles.held, tiles.borders
    del tiles
    calls: list[tuple[Any, ...]] = []
    if by_cell:
        for start, stop in spans:
            first, last = np.searchsorted(starts, [start, stop - 1], side="right") - 1
            calls.append((start - starts[first], stop - starts[first], *held[first : last + 1]))
        blocks = engine.hold(_one_below_another, calls)
    else:
        # In two steps, so that no task needs every tile.
        bands = [
            engine.hold(_side_by_side, [(*span, *held[first : first + _TILES_AT_ONCE]) for span in spans])
            for first in range(0, len(held), _TILES_AT_ONCE)
        ]
        del held
        blocks = engine.hold(_side_by_side, [(0, None, *pieces) for pieces in zip(*bands, strict=True)])
    partitions, modality = Partitions(engine, edges, blocks), modalities_of(axes)[0]
    return Cells(partitions, modality, np.hstack(partitions.gather(_depths, modality)), batches)


def _sizes(depths: Array) -> Array:
    """Depths as multiples of their modality's median one. Cells without a read do not count."""
    return np.array([each.clip(1) / (np.median(each[each > 0]) if each.any() else 1) for each in depths])


def _copy(values: Array, first_row: int) -> Array:
    return values.copy()


def _are_counts(values: Array) -> bool:
    if not (values.min(initial=0) >= 0 and float(values.max(initial=0)) < 2**32):
        return False
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def _tile(values: Array, first_row: int, by_cell: bool) -> Block | None:
    from scipy.sparse import csr_array

    places = np.flatnonzero(values != 0)
    if not _are_counts(counts := values.ravel()[places]):
        return None
    indptr = np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1])
    parts = counts.astype(np.uint32), (places % values.shape[1]).astype(np.int32), indptr.astype(np.int32)
    sparse = csr_array(parts, shape=values.shape)
    return Block.of(sparse if by_cell else sparse.T.tocsr())


def _one_below_another(start: int, stop: int, *tiles: Block) -> Block:
    from scipy.sparse import vstack

    return Block.of(vstack([each.sparse() for each in tiles], "csr")[start:stop])


def _side_by_side(start: int, stop: int | None, *tiles: Block) -> Block:
    from scipy.sparse import hstack

    return Block.of(hstack([each.sparse(start, stop) for each in tiles], "csr"))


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
