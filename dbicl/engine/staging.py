"""Brings a matrix to the workers as row partitions, however its storage is chunked."""

import os
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from dbicl.engine.blocks import RowBlocks
from dbicl.engine.held import Held
from dbicl.engine.runner import Engine
from dbicl.engine.spill import STAGED_PREFIX
from dbicl.model.arrays import Array

BAND_PARTITIONS = 4
"""Chunks that together span more partitions than this cannot all wait in memory to be cut up."""


def needs_restaging(matrix: xr.DataArray, edges: Array) -> bool:
    """True for input chunked by column, such as CSR cells, where a partition needs a slice of every chunk."""
    if matrix.chunks is None:
        return False
    heights, widths = matrix.chunks
    tall = len(heights) == 1 or max(heights) > BAND_PARTITIONS * int(np.diff(edges).max())
    return tall and len(widths) > 1


def is_at_hand(matrix: xr.DataArray, engine: Engine) -> bool:
    """Whether the workers have its values already, so that cutting rows out first would only copy them."""
    is_staged = any(data is matrix.data for data, _ in engine.staged.values())
    return is_staged or (matrix.chunks is None and engine.client is None)


def hold_rows(
    matrix: xr.DataArray, edges: Array, engine: Engine, function: Callable[..., Any], args: tuple[Any, ...]
) -> list[Held[Any]]:
    """Hold ``function(values, first_row, *args)`` for each partition."""
    calls = [(start, *args) for start in edges[:-1].tolist()]
    if matrix.chunks is not None and matrix.data is not engine.kept and not needs_restaging(matrix, edges):
        return engine.runner.hold_blocks(_row_blocks(matrix, edges), function, calls)
    raw = _raw_partitions(matrix, edges, engine)
    return engine.hold(function, [(part, *call) for part, call in zip(raw, calls, strict=True)])


def _raw_partitions(matrix: xr.DataArray, edges: Array, engine: Engine) -> list[Any]:
    data = matrix.data
    key = (id(data) if matrix.chunks is None else data.name, edges.tobytes())
    if key in engine.staged:
        return list(engine.staged[key][1])
    if matrix.chunks is None:
        views = [np.asarray(data[start:stop]) for start, stop in pairwise(edges.tolist())]
        if engine.client is None:
            return views
        # A graph for each partition keeps every message to the scheduler small.
        held = [engine.hold(as_stored, [(view,)])[0] for view in views]
    else:
        calls = [()] * (len(edges) - 1)
        held = engine.runner.hold_blocks(_row_blocks(matrix, edges), as_stored, calls)
    # The data is kept too, so that no other array can take its id.
    engine.staged[key] = (data, held)
    return held


def as_stored(values: Array) -> Array:
    return np.ascontiguousarray(values)


def _row_blocks(matrix: xr.DataArray, edges: Array) -> RowBlocks:
    data, heights = matrix.data, tuple(np.diff(edges).tolist())
    largest = max(max(heights) * data.shape[1], int(np.prod(data.chunksize))) * data.dtype.itemsize
    # Plain tasks spill, and are rebuilt one by one after a loss, where the peer-to-peer method starts over.
    blocks = data.rechunk((heights, -1), block_size_limit=largest, method="tasks")
    paths = local_paths(matrix)
    private = any(Path(path).name.startswith(STAGED_PREFIX) for path in paths)
    return RowBlocks(blocks, data.chunksize[0], paths, private, needs_restaging(matrix, edges))


def local_paths(matrix: xr.DataArray) -> list[str]:
    """The files that workers must open for themselves, from where xarray's own readers note them."""
    source = matrix.encoding.get("source", [])
    return [path for path in ([source] if isinstance(source, str) else source) if os.path.exists(path)]
