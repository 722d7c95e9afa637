"""Matrices with planted biclusters, and the truth to score a search against."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from dbicl import __version__
from dbicl.analysis.simulation.layout import lay_out_orders, lay_out_programmes, usual_sizes
from dbicl.analysis.simulation.planting import Planting, ValueOptions
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE, SOURCE, axes_of
from dbicl.model.options import check_amount, check_choice, check_count, check_share
from dbicl.model.ragged import flatten
from dbicl.result.biclusters import Biclusters

Size: TypeAlias = int | tuple[int, int]

_FIELDS = "shape", "n_biclusters", "rows", "cols", "overlap", "reversed_rows", "lift"
SETTINGS: dict[str, tuple[Any, ...]] = {
    "bicspam-100x30": ((100, 30), 2, (10, 20), (5, 7), "random", 0, 0.0),
    "bicspam-500x50": ((500, 50), 3, (40, 70), (6, 8), "random", 0, 0.0),
    "bicspam-1000x75": ((1000, 75), 5, (100, 150), (7, 9), "random", 0, 0.0),
    "bicspam-2000x100": ((2000, 100), 8, (200, 300), (8, 10), "random", 0, 0.0),
    "unibic-150x100": ((150, 100), 3, 15, 15, 0, 5, 0.0),
    "unibic-200x150": ((200, 150), 4, 20, 20, 0, 5, 0.0),
    "unibic-300x200": ((300, 200), 5, 25, 25, 0, 5, 0.0),
    **{f"unibic-overlap-{size}": ((200, 150), 3, 20, 20, size, 0, 2.0) for size in (0, 3, 6, 9)},
}
_PLAIN = (2000, 100), 4, None, None, 0, 0, 0.0

_USUAL_AXES = {"realistic": 5, "cells": 5}
_USUALLY_REVERSED = 0.2

_MOST_EAGER_CELLS = 1 << 25
_MOST_NAMED_ROWS = 500_000


def simulate(
    shape: tuple[int, int] | None = None,
    *,
    setting: str | None = None,
    n_biclusters: int | None = None,
    rows: Size | None = None,
    cols: Size | None = None,
    blocks: Sequence[tuple[int, int]] | None = None,
    pattern: str = "trend",
    overlap: Size | Literal["random"] | None = None,
    reversed_rows: float | None = None,
    lift: float | None = None,
    programmes: int | Sequence[Size] = 0,
    strength: float = 1.5,
    background: str = "gaussian",
    n_axes: int | None = None,
    depth_sd: float = 0.5,
    dispersion: float = 0.0,
    noise: float = 0.0,
    uniform_noise: float = 0.0,
    replaced: float = 0.0,
    missing: float = 0.0,
    shuffle: bool = True,
    chunks: Size | Literal["auto"] | None = None,
    dtype: Literal["float32", "float64"] = "float64",
    seed: int = 0,
) -> tuple[xr.DataArray, Biclusters]:
    """Plant biclusters in a random matrix. Returns the matrix and the truth.

    Parameters
    ----------
    shape
        Features × samples; 2000 × 100 by default.
    setting
        A layout from the papers, such as ``"bicspam-1000x75"``, ``"unibic-300x200"`` or
        ``"unibic-overlap-6"``. Options given beside it win.
    n_biclusters, rows, cols
        How many to plant (4), and their size: a number, or ``(low, high)`` to draw from, ends included.
    blocks
        The ``(rows, cols)`` of each bicluster, in place of the three options above.
    pattern
        UniBic's types I to VI: ``"trend"``, ``"column-constant"``, ``"row-constant"``, ``"shift-scale"``,
        ``"shift"`` or ``"scale"``. A trend sorts each row's own background values.
    overlap
        The rows and columns that each bicluster shares with the one before, or ``"random"``.
        With 0, no two share a cell. Overlapping biclusters all keep their order exactly.
    reversed_rows
        Rows of each bicluster that fall along the order: an int is a count, a float a share.
        By default none, and a fifth of each programme.
    lift
        Raise the first trend by this much, the second by twice as much, and so on.
    programmes
        How many to plant, graded and on/off by turns. Or a list: ``30`` is a graded programme of 30 genes,
        and ``(20, 5)`` one of 20 genes that is on in 5 samples. No orders are then planted unless asked for.
    strength
        How far a programme moves a gene, in SDs of the gene's background: this much for each SD of a graded
        programme, and twice this from off to on. In counts the unit is a doubling.
    background
        ``"gaussian"`` is N(0, 1), ``"uniform"`` is U(−1, 1), and ``"counts"`` is Poisson with many faint
        genes. In counts, the planted values are log fold changes of well expressed genes. ``"realistic"`` is
        log expression with broad axes, in which genes differ in level and variance. ``"cells"`` is single
        cells' counts, mostly 0, with broad axes.
    n_axes
        How many broad axes the genes follow: 5 in ``"realistic"`` and ``"cells"``, and otherwise 0.
    depth_sd, dispersion
        For counts: the SD of the samples' log depth, and of the background's log fold changes.
    noise, uniform_noise
        The SD of Gaussian noise and the half-width of uniform noise, added to every cell.
    replaced, missing
        The shares of all cells that are drawn afresh from the background, and that are NaN.
    shuffle
        Scatter the biclusters' rows and columns. Without it they are contiguous.
    chunks
        Rows, or ``(rows, cols)``, in a chunk of a lazy matrix. The values do not depend on it.
        A matrix of more than 2^25 cells is always lazy.
    """
    check_choice("setting", setting, (None, *SETTINGS))
    if blocks is not None and any(each is not None for each in (n_biclusters, rows, cols)):
        raise InputError("blocks gives every bicluster's size: leave out n_biclusters, rows and cols.")
    if pattern == "row-constant" and reversed_rows:
        raise InputError("A row-constant bicluster has no direction: leave out reversed_rows.")
    layout = dict(zip(_FIELDS, SETTINGS[setting] if setting else _PLAIN, strict=True))
    if pattern != "trend":
        layout.update(reversed_rows=0, lift=0.0)
    if not setting and np.any(np.asarray(programmes, object)) and rows is None and cols is None:
        layout.update(n_biclusters=0)
    given = zip(_FIELDS, (shape, n_biclusters, rows, cols, overlap, reversed_rows, lift), strict=True)
    layout.update({name: value for name, value in given if value is not None})
    options = ValueOptions(
        pattern, background, layout["lift"], noise, uniform_noise, dispersion, replaced, missing, dtype, seed
    )
    n_axes = _USUAL_AXES.get(background, 0) if n_axes is None else n_axes
    check_count("n_axes", n_axes, 0)
    check_amount("depth_sd", depth_sd)
    check_amount("strength", strength)
    if not strength:
        raise InputError("strength must be above 0. For no programmes, leave out programmes.")
    if isinstance(reversed_rows, Integral):
        check_count("reversed_rows", reversed_rows, 0)
    elif reversed_rows is not None:
        check_share("reversed_rows as a share", reversed_rows, zero=True)

    shape = _pair("shape", layout["shape"], 1)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))
    sizes = (
        _draw_sizes(shape, layout, rng) if blocks is None else [_pair("blocks", size, 1) for size in blocks]
    )
    shared = None if layout["overlap"] == "random" else _pair("overlap", layout["overlap"], 0)
    uniform = background == "uniform"
    planted = lay_out_orders(shape, sizes, shared, layout["reversed_rows"], shuffle, uniform, rng)
    if pattern == "row-constant":
        planted = [replace(each, profile=np.zeros(len(each.cols))) for each in planted]
    log_depth, axes = rng.normal(0, depth_sd, shape[1]), rng.standard_normal((n_axes, shape[1]))
    taken = np.unique(flatten([each.rows for each in planted], np.int64))
    against = _USUALLY_REVERSED if reversed_rows is None else reversed_rows
    wanted = _programme_sizes(programmes, shape, rng)
    planted += lay_out_programmes(shape, wanted, taken, strength, against, rng)
    matrix = _labelled(Planting(shape, planted, axes, log_depth, options), chunks)

    recorded = asdict(options) | {"setting": setting, "depth_sd": depth_sd, "strength": strength}
    recorded["n_axes"] = n_axes
    attrs = {
        "method": "simulate",
        "options": recorded,
        "seed": int(seed),
        "version": __version__,
        **matrix.attrs,
    }
    activity = np.zeros((len(planted), shape[1]), np.float32)
    for levels, block in zip(activity, planted, strict=True):
        levels[block.cols] = block.profile
    truth = Biclusters.from_candidates([each.as_truth() for each in planted], axes_of(matrix), attrs)
    return matrix, replace(truth, sample_activity=activity)


def _pair(name: str, value: Any, least: int) -> tuple[int, int]:
    pair = (value, value) if np.ndim(value) == 0 else tuple(value)
    if len(pair) != 2:
        raise InputError(f"{name} takes a whole number or a pair of them, not {value!r}.")
    for each in pair:
        check_count(name, each, least)
    return int(pair[0]), int(pair[1])


def _draw_sizes(
    shape: tuple[int, int], layout: dict[str, Any], rng: np.random.Generator
) -> list[tuple[int, int]]:
    count = layout["n_biclusters"]
    check_count("n_biclusters", count, 0)
    usual = {
        "rows": max(1, min(max(20, shape[0] // 20), shape[0] // max(2, count))),
        "cols": min(shape[1], max(2, min(12, shape[1] // 2))),
    }
    drawn = []
    for name, size in usual.items():
        low, high = _pair(name, size if layout[name] is None else layout[name], 1)
        if low > high:
            raise InputError(f"{name} is a range from low to high, not ({low}, {high}).")
        drawn.append(rng.integers(low, high + 1, count).tolist())
    return list(zip(*drawn, strict=True))


def _programme_sizes(
    programmes: Any, shape: tuple[int, int], rng: np.random.Generator
) -> list[tuple[int, int | None]]:
    if not isinstance(programmes, Sequence | np.ndarray):
        check_count("programmes", programmes, 0)
        return usual_sizes(programmes, shape, rng)
    pairs = [_pair("programmes", each, 1) for each in programmes]
    return [(rows, on if np.ndim(each) else None) for each, (rows, on) in zip(programmes, pairs, strict=True)]


def _labelled(planting: Planting, chunks: Size | str | None) -> xr.DataArray:
    n_rows, n_cols = planting.shape
    if chunks is None and n_rows * n_cols <= _MOST_EAGER_CELLS:
        values = planting.draw((0, n_rows), (0, n_cols))
    elif chunks is None or chunks == "auto":
        values = planting.lazy((planting.tile_rows * 64, n_cols))
    else:
        values = planting.lazy(_pair("chunks", (chunks, n_cols) if np.ndim(chunks) == 0 else chunks, 1))
    # Names for millions of rows would take longer to make than the lazy matrix itself.
    features = _names("gene", n_rows) if n_rows <= _MOST_NAMED_ROWS else pd.RangeIndex(n_rows)
    coords = {FEATURE: features, SAMPLE: _names("sample", n_cols)}
    return xr.DataArray(values, coords, (FEATURE, SAMPLE), attrs={SOURCE: "simulation"}, name="values")


def _names(stem: str, count: int) -> pd.Index:
    return pd.Index([f"{stem}{number}" for number in range(count)], dtype=object)
