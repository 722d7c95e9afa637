"""Recognises single cells, and reads their counts to the workers as sparse blocks of cells."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from dbicl.engine.partitions import Partitions, borders, read
from dbicl.engine.runner import Engine
from dbicl.engine.staging import needs_restaging
from dbicl.model.arrays import Array

FEWEST_CELLS = 200
BLOCK_CELLS = 4096
_WINDOWS, _WINDOW = 8, (128, 256)
_TILES_AT_ONCE = 32
_LOG_BASES = None, np.e, 2.0, 10.0
_SINGLE_READS = 0.25
"""In normalised counts, at least this share of the values above 0 repeat the least of their cell."""


class Block(NamedTuple):
    """Cells × genes as compressed rows, in the narrowest types. SciPy's own would take twice the memory."""

    indptr: Array
    genes: Array
    values: Array
    n_genes: int

    @classmethod
    def of(cls, sparse: Any) -> Self:
        genes = sparse.indices.astype(np.min_scalar_type(sparse.shape[1]))
        return cls(sparse.indptr, genes, _narrowed(sparse.data), sparse.shape[1])

    def sparse(self, start: int = 0, stop: int | None = None) -> Any:
        from scipy.sparse import csr_array

        indptr = self.indptr[start : None if stop is None else stop + 1]
        own = slice(indptr[0], indptr[-1])
        parts = self.values[own], self.genes[own].astype(np.int32), (indptr - indptr[0]).astype(np.int32)
        return csr_array(parts, shape=(len(indptr) - 1, self.n_genes))


class Normalisation(NamedTuple):
    """What had been done to the counts, as by scanpy's ``normalize_total`` and ``log1p``."""

    units: Array
    """What one read had become in each cell, before any log."""
    log_base: float | None


def are_cells(matrix: xr.DataArray, engine: Engine) -> bool:
    """Whether the values are counts, most of them 0, most of the others 1 to 3, and some above 2.

    In bulk, a gene that is seen at all has tens of reads. Calls and genotypes stop at 1 or 2. Values that
    are not whole may be normalised counts, if those of single reads still tie within each cell.
    """
    if matrix.shape[1] < FEWEST_CELLS:
        return False
    seen, n_values, n_ties = [], 0, 0
    for number in range(_WINDOWS):
        starts = number * np.subtract(matrix.shape, _WINDOW).clip(0) // (_WINDOWS - 1)
        values = _loaded(matrix[tuple(map(slice, starts, starts + _WINDOW))], engine)
        if not _may_be_counts(values) or values.all():
            return False
        least = values.min(axis=0, where=values > 0, initial=np.inf)
        n_values, n_ties = n_values + values.size, n_ties + ((values == least).sum(axis=0) - 1).clip(0).sum()
        seen.append(values[values > 0])
    counts = _narrowed(np.concatenate(seen))
    if not 0 < 2 * len(counts) < n_values:
        return False
    if counts.dtype.kind == "f":
        return bool(n_ties > _SINGLE_READS * len(counts))
    return bool(np.median(counts) <= 3 <= counts.max())


def read_blocks(
    matrix: xr.DataArray, engine: Engine
) -> tuple[Partitions[Block], Normalisation | None] | None:
    """One pass, in the order of storage, with one partition dense at a time. None if these are no counts."""
    if (blocks := _by_cell(matrix, engine)) is None:
        return None
    if all(blocks.gather(_is_whole)):
        return blocks, None
    for base in _LOG_BASES:
        if np.mean(blocks.gather(_whole_share, base)) > 0.9:
            return blocks.map(_as_counts, base), Normalisation(
                np.concatenate(blocks.gather(_units, base)), base
            )
    return None


def _by_cell(matrix: xr.DataArray, engine: Engine) -> Partitions[Block] | None:
    n_genes, n_cells = matrix.shape
    if stored_by_cell := needs_restaging(matrix, edges := borders(n_genes, n_cells, None)):
        matrix, edges = matrix.T, borders(n_cells, n_genes, None)
    tiles = read(matrix, edges, engine, _tile, stored_by_cell)
    if not all(tiles.gather(bool)):
        return None
    block_edges = np.append(np.arange(0, n_cells, BLOCK_CELLS), n_cells)
    spans, held = list(pairwise(block_edges.tolist())), tiles.held
    del tiles
    if stored_by_cell:
        calls = []
        for start, stop in spans:
            first, last = np.searchsorted(edges, [start, stop - 1], side="right") - 1
            calls.append((start - edges[first], stop - edges[first], *held[first : last + 1]))
        return Partitions(engine, block_edges, engine.hold(_one_below_another, calls))
    # In two steps, so that no task needs every tile.
    bands = [
        engine.hold(_side_by_side, [(*span, *held[first : first + _TILES_AT_ONCE]) for span in spans])
        for first in range(0, len(held), _TILES_AT_ONCE)
    ]
    del held
    blocks = engine.hold(_side_by_side, [(0, None, *pieces) for pieces in zip(*bands, strict=True)])
    return Partitions(engine, block_edges, blocks)


def _loaded(window: xr.DataArray, engine: Engine) -> Array:
    if window.chunks is None:
        return _floats(window.values, 0)
    # A partition for each stored chunk of rows: the work is in decoding those.
    parts = read(window.chunk({window.dims[1]: -1}), np.cumsum([0, *window.chunks[0]]), engine, _floats)
    return np.concatenate(parts.gather(np.asarray))


def _floats(values: Array, first_row: int) -> Array:
    return values.astype(float)


def _may_be_counts(values: Array) -> bool:
    return bool(values.min(initial=0) >= 0 and float(values.max(initial=0)) < 2**31)


def _narrowed(values: Array) -> Array:
    is_whole = values.dtype.kind != "f" or (values == np.rint(values)).all()
    return values.astype(np.min_scalar_type(int(values.max(initial=0))) if is_whole else np.float32)


def _tile(values: Array, first_row: int, stored_by_cell: bool) -> Block | None:
    from scipy.sparse import csr_array

    places = np.flatnonzero(values != 0)
    if not _may_be_counts(seen := values.ravel()[places]):
        return None
    indptr = np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1])
    parts = _narrowed(seen), (places % values.shape[1]).astype(np.int32), indptr.astype(np.int32)
    sparse = csr_array(parts, shape=values.shape)
    return Block.of(sparse if stored_by_cell else sparse.T.tocsr())


def _one_below_another(start: int, stop: int, *tiles: Block) -> Block:
    from scipy.sparse import vstack

    return Block.of(vstack([each.sparse() for each in tiles], "csr")[start:stop])


def _side_by_side(start: int, stop: int | None, *tiles: Block) -> Block:
    from scipy.sparse import hstack

    return Block.of(hstack([each.sparse(start, stop) for each in tiles], "csr"))


def _is_whole(block: Block) -> bool:
    return block.values.dtype.kind != "f"


def _unlogged(values: Array, base: float | None) -> Array:
    return values.astype(float) if base is None else np.expm1(np.minimum(values * np.log(base), 50.0))


def _units(block: Block, base: float | None) -> Array:
    """A cell's least value is that of a single read."""
    units, filled = np.ones(len(block.indptr) - 1), np.diff(block.indptr) > 0
    units[filled] = _unlogged(np.minimum.reduceat(block.values, block.indptr[:-1][filled]), base)
    return units


def _reads(block: Block, base: float | None) -> Array:
    return np.asarray(_unlogged(block.values, base) / np.repeat(_units(block, base), np.diff(block.indptr)))


def _whole_share(block: Block, base: float | None) -> float:
    reads = _reads(block, base)
    several = reads[(reads > 1) & (reads < 10.5)]
    return float(np.mean(np.abs(several - np.rint(several)) < 0.05)) if len(several) else 0.0


def _as_counts(block: Block, base: float | None) -> Block:
    return block._replace(values=_narrowed(np.rint(_reads(block, base)).clip(max=2**31)))
