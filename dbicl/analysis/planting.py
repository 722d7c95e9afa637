"""The values of a simulated matrix, drawn in fixed tiles of rows so that chunks cannot change them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbicl.analysis.layout import Block, draw_background
from dbicl.analysis.programmes import Programme, along_axes
from dbicl.model.arrays import Array

PATTERNS = ("trend", "column-constant", "row-constant", "shift-scale", "shift", "scale")
BACKGROUNDS = ("gaussian", "uniform", "counts", "realistic", "cells")

_TILE_CELLS = 1 << 16
# The mean and SD of the log of a gene's mean count: of a planted gene, then of the others. A third of those
# average under one read in bulk, and in single cells nine counts in ten are 0.
_LOG_MEANS = {"counts": ((5.7, 0.7), (1.0, 2.3)), "cells": ((-0.7, 0.7), (-3.3, 1.8))}
# On a log2 scale, as on an array: the mean and SD of the genes' levels, and of the logs of their SDs.
_LEVELS = 7.0, 2.0
_LOG_SDS = -0.7, 0.5
_LARGEST_LOG_MEAN = 30.0


@dataclass(frozen=True, eq=False)
class Planting:
    """All that is needed to draw any part of the matrix."""

    shape: tuple[int, int]
    blocks: list[Block]
    programmes: list[Programme]
    axes: Array
    """Broad axes × samples."""
    pattern: str
    background: str
    lift: float
    noise: float
    uniform_noise: float
    replaced: float
    missing: float
    dispersion: float
    log_depth: Array
    dtype: str
    seed: int

    @property
    def tile_rows(self) -> int:
        return max(1, _TILE_CELLS // self.shape[1])

    def within(self, start: int, stop: int) -> Self:
        """The same, less the planted rows that drawing rows ``start:stop`` does not need."""
        start, stop = start - self.tile_rows, stop + self.tile_rows
        return replace(
            self,
            blocks=[block.within(start, stop) for block in self.blocks],
            programmes=[each.within(start, stop) for each in self.programmes],
        )

    def draw(self, rows: tuple[int, int], cols: tuple[int, int]) -> Array:
        start, stop = rows
        values = np.empty((stop - start, cols[1] - cols[0]), self.dtype)
        for first in range(start - start % self.tile_rows, stop, self.tile_rows):
            low, high = max(start, first), min(stop, first + self.tile_rows)
            values[low - start : high - start] = self._tile(first)[low - first : high - first, slice(*cols)]
        return values

    def lazy(self, chunks: Any) -> Any:
        import dask.array as da
        from dask.base import tokenize

        row_chunks, col_chunks = da.core.normalize_chunks(chunks, self.shape, dtype=np.dtype(self.dtype))
        name = f"simulate-{tokenize(self, row_chunks, col_chunks)}"
        row_edges, col_edges = (np.cumsum([0, *sizes]).tolist() for sizes in (row_chunks, col_chunks))
        graph: dict[Any, Any] = {}
        for down in range(len(row_chunks)):
            rows = row_edges[down], row_edges[down + 1]
            part = self.within(*rows)
            for across in range(len(col_chunks)):
                graph[name, down, across] = (part.draw, rows, (col_edges[across], col_edges[across + 1]))
        return da.Array(graph, name, (row_chunks, col_chunks), meta=np.empty((0, 0), self.dtype))

    def _tile(self, first: int) -> Array:
        # A stream for each step: turning on noise or holes leaves the other cells as they were.
        streams = np.random.SeedSequence(self.seed, spawn_key=(1, first)).spawn(7)
        values_rng, noise_rng, uniform_rng, replace_rng, count_rng, hole_rng, gene_rng = map(
            np.random.default_rng, streams
        )
        shape = min(self.tile_rows, self.shape[0] - first), self.shape[1]
        uniform = self.background == "uniform"
        values = draw_background(values_rng, shape, uniform)
        latent, own_sd, in_programme = self._latent(first, shape, gene_rng)
        if latent is not None:
            values = own_sd * values + latent
        blocks = [block.within(first, first + shape[0]) for block in self.blocks]
        blocks = [replace(block, rows=block.rows - first) for block in blocks]
        if self.pattern == "trend":
            _plant_trends(values, blocks, self.lift)
        else:
            _plant_linear(values, blocks, self.pattern, uniform, values_rng)
        planted = np.zeros(shape, bool)
        for block in blocks:
            planted[np.ix_(block.rows, block.cols)] = True
        expressed = planted.any(axis=1) | in_programme
        if self.noise:
            values += noise_rng.normal(0, self.noise, shape)
        if self.uniform_noise:
            values += uniform_rng.uniform(-self.uniform_noise, self.uniform_noise, shape)
        if self.replaced:
            hit = replace_rng.random(shape) < self.replaced
            values[hit] = draw_background(replace_rng, int(hit.sum()), uniform)
            planted &= ~hit
        if self.background in _LOG_MEANS:
            usual = self.dispersion * values
            if latent is not None:
                usual += (np.log(2) - self.dispersion) * latent
            log_factors = np.where(planted, values, usual) + self.log_depth
            values = _counts(log_factors, expressed, self.background, count_rng)
        elif self.background == "realistic":
            per_row = shape[0], 1
            values = gene_rng.normal(*_LEVELS, per_row) + gene_rng.lognormal(*_LOG_SDS, per_row) * values
        if self.missing:
            values[hole_rng.random(shape) < self.missing] = np.nan
        return values

    def _latent(
        self, first: int, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Array | None, Array, Array]:
        """What axes and programmes add to a tile, the SD of its rows' own noise, and the programmes' rows."""
        in_programme = np.zeros(shape[0], bool)
        if not len(self.axes) and not self.programmes:
            return None, np.ones(1), in_programme
        latent, own_sd = along_axes(self.axes, shape[0], rng)
        for programme in (each.within(first, first + shape[0]) for each in self.programmes):
            latent[programme.rows - first] += np.outer(programme.loadings, programme.activity)
            in_programme[programme.rows - first] = True
        return latent, own_sd, in_programme


def _plant_trends(values: Array, blocks: list[Block], lift: float) -> None:
    """Sort each row's own values along the order, so that nothing but the order marks the block."""
    if lift:
        raised = np.zeros_like(values)
        for number, block in enumerate(blocks, 1):
            raised[np.ix_(block.rows, block.cols)] = number * lift
        values += raised
    # Sorting one block can unsort another that shares its cells. Both follow one base row, so every
    # sort removes inversions against that row, and the loop ends.
    settled = False
    while not settled:
        settled = True
        for block in blocks:
            cells = np.ix_(block.rows, block.cols)
            signed = values[cells] * block.signs[:, None]
            if (np.diff(signed) < 0).any():
                values[cells] = np.sort(signed) * block.signs[:, None]
                settled = False


def _plant_linear(
    values: Array, blocks: list[Block], pattern: str, uniform: bool, rng: np.random.Generator
) -> None:
    """Types II to VI: each row is the base row, times a scale, plus a shift."""
    n_rows = len(values)
    for group in sorted({block.group for block in blocks}):
        scales = rng.uniform(0.5, 2, n_rows) if "scale" in pattern else np.ones(n_rows)
        shifts = draw_background(rng, n_rows, uniform)
        if pattern == "row-constant":
            scales[:] = 0
        elif "shift" not in pattern:
            shifts[:] = 0
        for block in (block for block in blocks if block.group == group):
            scaled = np.outer(scales[block.rows] * block.signs, block.base)
            values[np.ix_(block.rows, block.cols)] = scaled + shifts[block.rows, None]


def _counts(log_factors: Array, expressed: Array, background: str, rng: np.random.Generator) -> Array:
    """Planted genes are well expressed: a handful of reads could not show an order."""
    deviates = rng.standard_normal(len(log_factors))
    bright, usual = (mean + sd * deviates for mean, sd in _LOG_MEANS[background])
    log_means = np.where(expressed, bright, usual)[:, None] + log_factors
    return np.asarray(rng.poisson(np.exp(np.minimum(log_means, _LARGEST_LOG_MEAN))), float)
