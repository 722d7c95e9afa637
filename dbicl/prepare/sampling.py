"""Draws the rows from which a matrix is judged: by their values, so that the file's order plays no part."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from dbicl.engine.partitions import holding, read
from dbicl.engine.runner import Engine
from dbicl.kernels.ranking import digest_rows, draw_keys
from dbicl.model.arrays import Array
from dbicl.prepare.ranks import as_floats, blocks_of
from dbicl.prepare.recipe import Runs


class Drawn(NamedTuple):
    """Distinct rows, in the order of their keys, so that the first few are a fair draw too."""

    keys: Array
    """Rows × (modality, digest, key)."""
    positions: Array
    copies: Array
    """How often each is listed."""
    values: Array


def draw_rows(matrix: xr.DataArray, edges: Array, engine: Engine, runs: Runs) -> Drawn:
    """Up to 8,192 of each modality, and fewer of a wide matrix."""
    n_cols = matrix.shape[1]
    most = min(8192, max(2048, 2**20 // n_cols), max(32, 2**23 // n_cols))
    # Where most partitions give no row, the few that are drawn are read again, and no others are held.
    at_once = most >= len(edges)
    parts = read(matrix, edges, engine, _draw, runs, most, n_cols * at_once)
    row_bytes = n_cols * at_once * matrix.dtype.itemsize
    parts = replace(parts, n_bytes=(3 * most + 8 * len(parts)) * row_bytes).compact
    drawn = Drawn._make(parts.reduce(Drawn._make, partial(_join, most=most), n_bytes=most * row_bytes))
    if at_once:
        return drawn
    part, edges, places = holding(matrix, np.sort(drawn.positions), engine, int(edges[1]))
    values = np.concatenate(read(part, edges, engine, _take, places).gather(as_floats))
    return drawn._replace(values=values[drawn.positions.argsort().argsort()])


def _take(values: Array, first_row: int, rows: Array) -> Array:
    return np.asarray(values[rows[(rows >= first_row) & (rows < first_row + len(values))] - first_row])


def _draw(values: Array, first_row: int, runs: Runs, most: int, n_cols: int) -> Drawn:
    modality, keys = runs.at(first_row, len(values)), np.empty((3, len(values)), np.uint64)
    keys[0] = modality
    for some, block in blocks_of(values):
        digest_rows(block.view(np.uint64), keys[1, some])
        draw_keys(block.view(np.uint64), keys[1, some], keys[2, some])
    # Three times a partition's due leaves room for chance, and keeps a wide matrix from travelling whole.
    totals = np.bincount(runs.modality, runs.lengths)
    quotas = np.minimum(most, 8 + 3 * most * np.bincount(modality, minlength=len(totals)) / totals)
    rows, copies = _lowest(keys.T, np.ones(len(values)), quotas)
    return Drawn(keys.T[rows], first_row + rows, copies, as_floats(values[rows, :n_cols]))


def _join(parts: list[Drawn], most: int) -> Drawn:
    if len(parts) == 1:
        return parts[0]
    keys, positions, copies, values = map(np.concatenate, zip(*parts, strict=True))
    rows, copies = _lowest(keys, copies, np.full(int(keys[:, 0].max()) + 1, most))
    return Drawn(keys[rows], positions[rows], copies, values[rows])


def _lowest(keys: Array, copies: Array, quotas: Array) -> tuple[Array, Array]:
    """The places of each modality's distinct rows with the lowest keys, and their copies in all."""
    order = np.lexsort(keys.T)
    firsts = np.flatnonzero(np.append(True, np.diff(keys[order], axis=0).any(axis=1)))
    modality = keys[order[firsts], 0]
    kept = [np.flatnonzero(modality == number)[: int(quota)] for number, quota in enumerate(quotas)]
    places = np.sort(np.concatenate(kept))
    return order[firsts[places]], np.add.reduceat(copies[order], firsts)[places]
