"""The values of a simulated matrix, drawn in fixed tiles of rows so that chunks cannot change them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from dbicl.analysis.simulation.layout import Block, draw_background
from dbicl.model.arrays import Array
from dbicl.model.candidate import ORDER
from dbicl.model.errors import InputError
from dbicl.model.options import check_amount, check_choice, check_count, check_share
from dbicl.model.ragged import flatten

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


@dataclass(frozen=True)
class ValueOptions:
    """As in :func:`dbicl.simulate`."""

    pattern: str
    background: str
    lift: float
    noise: float
    uniform_noise: float
    dispersion: float
    replaced: float
    missing: float
    dtype: str
    seed: int

    def __post_init__(self) -> None:
        check_choice("pattern", self.pattern, PATTERNS)
        check_choice("background", self.background, BACKGROUNDS)
        check_choice("dtype", self.dtype, ("float32", "float64"))
        check_count("seed", self.seed, 0)
        for name in "lift", "noise", "uniform_noise", "dispersion":
            check_amount(name, getattr(self, name))
        for name in "replaced", "missing":
            check_share(name, getattr(self, name), zero=True)
        if self.pattern != "trend" and self.lift:
            raise InputError(f"lift raises trend biclusters only, not {self.pattern} ones.")


@dataclass(frozen=True, eq=False)
class Planting:
    """All that is needed to draw any part of the matrix."""

    shape: tuple[int, int]
    blocks: list[Block]
    axes: Array
    """Broad axes × samples."""
    log_depth: Array
    options: ValueOptions

    @property
    def tile_rows(self) -> int:
        return max(1, _TILE_CELLS // self.shape[1])

    def draw(self, rows: tuple[int, int], cols: tuple[int, int]) -> Array:
        start, stop = rows
        values = np.empty((stop - start, cols[1] - cols[0]), self.options.dtype)
        for first in range(start - start % self.tile_rows, stop, self.tile_rows):
            low, high = max(start, first), min(stop, first + self.tile_rows)
            values[low - start : high - start] = self._tile(first)[low - first : high - first, slice(*cols)]
        return values

    def lazy(self, chunks: Any) -> Any:
        import dask.array as da
        from dask.base import tokenize

        sizes = da.core.normalize_chunks(chunks, self.shape, dtype=np.dtype(self.options.dtype))
        downs, acrosses = (list(pairwise(np.cumsum([0, *each]).tolist())) for each in sizes)
        name = f"simulate-{tokenize(self, sizes)}"
        graph: dict[Any, Any] = {}
        for down, (start, stop) in enumerate(downs):
            # A task carries only the planted rows of the tiles that it touches.
            own = [block.within(start - self.tile_rows, stop + self.tile_rows) for block in self.blocks]
            draw = replace(self, blocks=own).draw
            for across, cols in enumerate(acrosses):
                graph[name, down, across] = draw, (start, stop), cols
        return da.Array(graph, name, sizes, meta=np.empty((0, 0), self.options.dtype))

    def _tile(self, first: int) -> Array:
        options, shape = self.options, (min(self.tile_rows, self.shape[0] - first), self.shape[1])
        # A stream for each step: turning on noise or holes leaves the other cells as they were.
        streams = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=(1, first))).spawn(7)
        values_rng, noise_rng, uniform_rng, replace_rng, count_rng, hole_rng, gene_rng = streams
        uniform = options.background == "uniform"
        values = draw_background(values_rng, shape, uniform)
        blocks = [block.within(first, first + shape[0], first) for block in self.blocks]
        orders, latent = [block for block in blocks if block.kind == ORDER], None
        if len(self.axes) or len(orders) < len(blocks):
            latent, own_sd = _along_axes(self.axes, shape[0], gene_rng)
            for block in blocks[len(orders) :]:
                latent[np.ix_(block.rows, block.cols)] += np.outer(block.loadings, block.profile)
            values = own_sd * values + latent
        if options.pattern == "trend":
            _plant_trends(values, orders, options.lift)
        else:
            _plant_linear(values, orders, options.pattern, uniform, values_rng)
        in_order = np.zeros(shape, bool)
        for block in orders:
            in_order[np.ix_(block.rows, block.cols)] = True
        if options.noise:
            values += noise_rng.normal(0, options.noise, shape)
        if options.uniform_noise:
            values += uniform_rng.uniform(-options.uniform_noise, options.uniform_noise, shape)
        if options.replaced:
            hit = replace_rng.random(shape) < options.replaced
            values[hit] = draw_background(replace_rng, int(hit.sum()), uniform)
            in_order &= ~hit
        if options.background in _LOG_MEANS:
            usual = options.dispersion * values
            if latent is not None:
                usual += (np.log(2) - options.dispersion) * latent
            planted = np.isin(np.arange(shape[0]), flatten([block.rows for block in blocks], np.int64))
            log_factors = np.where(in_order, values, usual) + self.log_depth
            values = _counts(log_factors, planted, options.background, count_rng)
        elif options.background == "realistic":
            per_row = shape[0], 1
            values = gene_rng.normal(*_LEVELS, per_row) + gene_rng.lognormal(*_LOG_SDS, per_row) * values
        if options.missing:
            values[hole_rng.random(shape) < options.missing] = np.nan
        return values


def _along_axes(axes: Array, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """What the axes add to each row, and the SD that is left for its own noise if the sum is to have 1."""
    loadings = rng.standard_normal((n_rows, len(axes))) / np.sqrt(np.arange(1, len(axes) + 1))
    loadings *= rng.uniform(0.1, 1.0, (n_rows, 1))
    own = 1 / np.sqrt(1 + (loadings**2).sum(axis=1, keepdims=True))
    # einsum sums in one order on every machine, which a BLAS product does not.
    return np.einsum("ra,as->rs", loadings * own, axes), own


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
            signed = values[cells] * block.loadings[:, None]
            if (np.diff(signed) < 0).any():
                values[cells] = np.sort(signed) * block.loadings[:, None]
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
            scaled = np.outer(scales[block.rows] * block.loadings, block.profile)
            values[np.ix_(block.rows, block.cols)] = scaled + shifts[block.rows, None]


def _counts(log_factors: Array, expressed: Array, background: str, rng: np.random.Generator) -> Array:
    """Planted genes are well expressed: a handful of reads could not show an order."""
    deviates = rng.standard_normal(len(log_factors))
    bright, usual = (mean + sd * deviates for mean, sd in _LOG_MEANS[background])
    log_means = np.where(expressed, bright, usual)[:, None] + log_factors
    return np.asarray(rng.poisson(np.exp(np.minimum(log_means, _LARGEST_LOG_MEAN))), float)
