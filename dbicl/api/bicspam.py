"""BicSPAM: biclusters from sequential patterns."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from dbicl.api.activity import with_weights_and_activity
from dbicl.api.search import run_search
from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.methods.bicspam import search
from dbicl.methods.bicspam.options import given_options, settle
from dbicl.methods.mining.mapping import MappingOptions
from dbicl.model.errors import InputError
from dbicl.model.features import locate_features
from dbicl.model.matrix import FEATURE, SAMPLE, axes_of
from dbicl.model.options import SearchOptions, check_choice
from dbicl.prepare.options import Preparation
from dbicl.result.biclusters import Biclusters

_ACROSS = {"rows": "columns", "columns": "rows", "drop-rows": "drop-columns", "drop-columns": "drop-rows"}


def bicspam(
    data: Any,
    *,
    min_rows: int | float | None = None,
    min_cols: int | None = None,
    max_biclusters: int = 100,
    alpha: float = 0.01,
    containing: Hashable | Iterable[Hashable] | None = None,
    preset: str = "default",
    coherence: str = "rows",
    symmetries: str | None = None,
    normalise: str | None = None,
    normalise_by: str | None = None,
    outliers: float | None = None,
    discretise: str | None = None,
    discretise_by: str | None = None,
    n_items: int | Sequence[int] | None = None,
    boundary: float | None = None,
    missing: str | None = None,
    delta: float | None = None,
    kind: str | None = None,
    ties: str | None = None,
    support: int | float | None = None,
    stop_biclusters: int | None = None,
    stop_coverage: float | None = None,
    epsilon: float | None = None,
    risk: float | None = None,
    max_patterns: int | None = None,
    max_memory: int | str | None = None,
    max_steps: float | None = None,
    merge: str | None = None,
    overlap: float | None = None,
    homogeneity: float | None = None,
    extend: str | Sequence[str] | None = None,
    filter: str | Sequence[str] | None = None,
    exclusive: str | None = None,
    exhaustive: str | None = None,
    column_effects: str = "auto",
    min_count: float | None = None,
    batch: Any = None,
    protect: Any = None,
    groups: Any = None,
    seed: int = 0,
    partition_rows: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Biclusters:
    """Find order-preserving biclusters by mining the orders that many rows share, then closing them.

    It is strongest on biclusters of few columns that hold 5% of the rows or more. An option left at None is
    set by ``preset``; the string "none" turns a step off. ``result.attrs["search"]`` has the settings used,
    the lowest support reached, and why it fell no further.

    Parameters
    ----------
    data, min_rows, min_cols, max_biclusters, alpha
        As in :func:`dbicl.find`. With ``min_rows``, support falls that far if it can.
    containing
        Feature labels or gene symbols. Each bicluster holds one or more of them. At default options their own
        modules are also grown, as in :func:`dbicl.find`, and ``symmetries`` is "rows".
    preset
        "default" mines the values' own order, then extends and filters by statistical tests. "paper" is the
        paper's default parameterisation, and "dynamic" its choice by the data.
    coherence
        "rows": rows share an order of columns. "columns": columns share an order of rows, and each
        bicluster's ``rows`` come in that order.
    symmetries
        "rows" or "columns": each may count negated, as ``signs`` or ``col_signs`` then say.
    normalise, normalise_by
        "zscore", "scale" or "rank"; within "rows", "columns" or "overall".
    outliers
        Cells this many robust SDs from the median play no part in means, SDs and ranges. By default 5.
    discretise, discretise_by
        Cut-offs by "range", "depth", "gaussian" or "poisson"; "overall", or within "rows" or "columns".
    n_items
        The size of the alphabet, or several sizes to mine them all. By default a quarter of the columns.
    boundary
        A value within this share of an item's width of a cut-off takes the neighbouring item too. By default
        0.1. Above 0.5 a value can have three items.
    missing, delta
        "restrictive": a missing cell supports nothing. "delta": it may take any value within ``delta`` SDs of
        its row, by default 0.5, of a nearest-neighbour estimate. "relaxed": any value at all. Or
        "drop-rows" or "drop-columns".
    kind, ties
        As in :func:`dbicl.mine_patterns`. Ties are by default read as "or" among items.
    support
        Mine all rows exactly at this one support: an int is a count, a float a share.
    stop_biclusters, stop_coverage
        Without ``support``, it falls from 50% until there are 50 biclusters, or they cover 0.1 of the cells.
    epsilon, risk, max_patterns, max_memory, max_steps
        With ``support``, as in :func:`dbicl.mine_patterns`.
    merge, overlap, homogeneity
        Unite biclusters by "overlap", where they share that much of the smaller's cells, by default 0.8; or
        by "homogeneity", where the union's 1 − MSR is that high, by default 0.75. Greedy steps use it too.
    extend
        Any of "statistical", "greedy" and "support".
    filter
        Any of "statistical", "greedy" and "remine".
    exclusive
        No two biclusters share "rows", "columns" or "cells".
    exhaustive
        Some bicluster holds each of the "rows", the "columns" or "both".
    column_effects, min_count, batch, protect, groups, seed, partition_rows, client, progress, checkpoint
        As in :func:`dbicl.find`.

    Returns
    -------
    Biclusters
        Best first. Empty where nothing is significant.
    """
    given = given_options(locals())
    options = SearchOptions(min_rows, min_cols, max_biclusters, alpha, seed, partition_rows)
    preparation = Preparation(column_effects, min_count, batch, groups, protect)
    check_choice("coherence", coherence, ("rows", "columns"))
    settle(preset, given, None)
    recorded = {"preset": preset, "coherence": coherence, **given}
    execution: dict[str, Any] = {"client": client, "progress": progress, "checkpoint": checkpoint}
    if groups is not None and symmetries == "columns":
        raise InputError('groups cannot go with symmetries="columns". Average the replicates beforehand.')
    matrix = open_matrix(data)
    named = None if containing is None else locate_features("containing", containing, matrix)
    if named is not None:
        recorded["containing"] = matrix[FEATURE].values[named].tolist()
    if coherence == "rows":
        method = partial(search, options=options, preset=preset, given=given, named=named, transposed=False)
        return run_search("bicspam", method, matrix, options, preparation, recorded, **execution)
    if batch is not None or groups is not None or min_count is not None:
        raise InputError('batch, groups and min_count cannot go with coherence="columns". Leave them out.')
    options.check_shape(*matrix.shape)
    fewest_rows = None if min_rows is None else options.fewest_rows(matrix.shape[0])
    across = replace(options, min_rows=min_cols, min_cols=fewest_rows)
    defaults = {name: value for name, value in vars(MappingOptions()).items() if value in _ACROSS}
    given = _swapped(defaults | given)
    method = partial(search, options=across, preset=preset, given=given, named=named, transposed=True)
    result = run_search("bicspam", method, _transposed(matrix), across, preparation, recorded, **execution)
    result = _transposed_back(result, axes_of(matrix), options)
    with Engine(client, progress) as engine:
        return with_weights_and_activity(result, np.arange(len(result)), matrix, {}, engine)


def _swapped(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: _ACROSS.get(str(value), value) for name, value in settings.items()}


def _transposed(matrix: xr.DataArray) -> xr.DataArray:
    labels = {FEATURE: matrix[SAMPLE].values, SAMPLE: matrix[FEATURE].values}
    transposed = xr.DataArray(matrix.data.T, labels, (FEATURE, SAMPLE), attrs=matrix.attrs)
    transposed.encoding = matrix.encoding
    return transposed


def _transposed_back(result: Biclusters, axes: xr.Dataset, options: SearchOptions) -> Biclusters:
    attrs = dict(result.attrs)
    attrs["options"] = {**attrs["options"], "min_rows": options.min_rows, "min_cols": options.min_cols}
    attrs["search"] = {**attrs["search"], "settings": _swapped(attrs["search"]["settings"])}
    # Its numbers are for the transposed matrix, and must not be applied to samples.
    attrs["preparation"] = {"summary": f"transposed, then {attrs['preparation']['summary']}"}
    places = np.arange(len(result.row_indices)) - np.repeat(result.row_indptr[:-1], result.n_rows)
    return replace(
        result,
        row_indptr=result.col_indptr,
        row_indices=result.col_indices,
        row_signs=result.col_signs,
        col_indptr=result.row_indptr,
        col_indices=result.row_indices,
        col_signs=result.row_signs,
        col_levels=places.astype(np.int32),
        row_weights=np.ones(len(result.col_indices), np.float32),
        sample_activity=None,
        eligible=None,
        axes=axes,
        attrs=attrs,
    )
