"""The values of a simulated matrix, drawn in fixed tiles of rows so that chunks cannot change them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbicl.analysis.layout import Block, draw_background
from dbicl.model.arrays import Array

PATTERNS = ("trend", "column-constant", "row-constant", "shift-scale", "shift", "scale")
BACKGROUNDS = ("gaussian", "uniform", "counts")

_TILE_CELLS = 1 << 16
# The mean and SD of the log of a gene's mean count. A third of the background genes average under one read.
_LOG_MEAN_BACKGROUND = 1.0, 2.3
_LOG_MEAN_PLANTED = 5.7, 0.7
_LARGEST_LOG_MEAN = 30.0


@dataclass(frozen=True, eq=False)
class Planting:
    """All that is needed to draw any part of the matrix."""

    shape: tuple[int, int]
    blocks: list[Block]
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
        return replace(self, blocks=[block.within(start, stop) for block in self.blocks])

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
        streams = np.random.SeedSequence(self.seed, spawn_key=(1, first)).spawn(6)
        values_rng, noise_rng, uniform_rng, replace_rng, count_rng, hole_rng = map(
            np.random.default_rng, streams
        )
        shape = min(self.tile_rows, self.shape[0] - first), self.shape[1]
        uniform = self.background == "uniform"
        values = draw_background(values_rng, shape, uniform)
        blocks = [block.within(first, first + shape[0]) for block in self.blocks]
        blocks = [replace(block, rows=block.rows - first) for block in blocks]
        if self.pattern == "trend":
            _plant_trends(values, blocks, self.lift)
        else:
            _plant_linear(values, blocks, self.pattern, uniform, values_rng)
        planted = np.zeros(shape, bool)
        for block in blocks:
            planted[np.ix_(block.rows, block.cols)] = True
        expressed = np.asarray(planted.any(axis=1))
        if self.noise:
            values += noise_rng.normal(0, self.noise, shape)
        if self.uniform_noise:
            values += uniform_rng.uniform(-self.uniform_noise, self.uniform_noise, shape)
        if self.replaced:
            hit = replace_rng.random(shape) < self.replaced
            values[hit] = draw_background(replace_rng, int(hit.sum()), uniform)
            planted &= ~hit
        if self.background == "counts":
            log_folds = np.where(planted, values, self.dispersion * values)
            values = _counts(log_folds + self.log_depth, expressed, count_rng)
        if self.missing:
            values[hole_rng.random(shape) < self.missing] = np.nan
        return values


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


def _counts(log_factors: Array, expressed: Array, rng: np.random.Generator) -> Array:
    """Planted genes are well expressed: a handful of reads could not show an order."""
    deviates = rng.standard_normal(len(log_factors))
    bright, usual = (mean + sd * deviates for mean, sd in (_LOG_MEAN_PLANTED, _LOG_MEAN_BACKGROUND))
    log_means = np.where(expressed, bright, usual)[:, None] + log_factors
    return np.asarray(rng.poisson(np.exp(np.minimum(log_means, _LARGEST_LOG_MEAN))), float)
