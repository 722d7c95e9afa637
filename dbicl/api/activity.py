"""A result's weights and activity: in the matrix that was searched, or in another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.activity import Members, activity_of, weights_of
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads
from dbicl.io.matrix import open_matrix
from dbicl.io.reading import notice
from dbicl.io.searched import searched_matrix
from dbicl.model.arrays import Array
from dbicl.model.counterparts import counterparts
from dbicl.model.display import counted
from dbicl.model.errors import InputError
from dbicl.model.matching import cut, is_unlabelled
from dbicl.model.matrix import FEATURE, SAMPLE, axes_of
from dbicl.model.options import FEWEST_COLS, FEWEST_ROWS
from dbicl.model.ragged import Ragged, flatten, offsets
from dbicl.prepare.cells import read_cells
from dbicl.prepare.member_rows import DIGEST, Reader, digest, modalities_of, probe_rows
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.pipeline import prepare
from dbicl.result.biclusters import Bicluster, Biclusters

_ROWS_TO_JUDGE = 4096
_ROWS_FOR_DEPTH = 2048
_FEWEST_COLS_TO_WEIGH = 3


def measured(
    result: Biclusters,
    unweighted: Array,
    matrix: xr.DataArray,
    record: Mapping[str, Any],
    engine: Engine,
    partition_rows: int | None = None,
) -> Biclusters:
    """A search's result with its activity, its input's digest, and weights for the ``unweighted`` places."""
    if not len(result):
        return replace(result, sample_activity=np.empty((0, matrix.shape[1]), np.float32))
    reader = Reader(matrix, result.axes, record, engine, partition_rows)
    standard = reader.standardised(np.unique(result.row_indices))
    biclusters = list(result)
    rising = [np.argsort(each.rows, kind="stable") for each in biclusters]
    signed = [
        Members(each.rows[order], each.signs[order]) for each, order in zip(biclusters, rising, strict=True)
    ]
    weights = [each.weights[order] for each, order in zip(biclusters, rising, strict=True)]
    if len(unweighted):
        cols = [_telling_columns(biclusters[place]) for place in unweighted]
        derived = weights_of(standard, [signed[place] for place in unweighted], cols)
        for place, own in zip(unweighted, derived, strict=True):
            weights[place] = own
    members = [Members(rows, signs * own) for (rows, signs), own in zip(signed, weights, strict=True)]
    return replace(
        stamped(result, matrix, engine, partition_rows),
        row_weights=flatten(
            [own[order.argsort()] for own, order in zip(weights, rising, strict=True)], np.float32
        ),
        sample_activity=activity_of(standard, members, matrix.shape[1]),
    )


def stamped(
    result: Biclusters, matrix: xr.DataArray, engine: Engine, partition_rows: int | None
) -> Biclusters:
    """With the digest by which its input is known again."""
    rows = probe_rows(modalities_of(result.axes)[0], matrix.shape[1])
    return replace(result, attrs={**result.attrs, DIGEST: digest(matrix, rows, engine, partition_rows)})


def _telling_columns(bicluster: Bicluster) -> Array:
    """A correlation says nothing over two columns, or over the ties of a constant block."""
    tells = len(bicluster.cols) >= _FEWEST_COLS_TO_WEIGH and bicluster.levels.any()
    return bicluster.cols if tells else np.arange(bicluster.axes.sizes[SAMPLE])


def has_changed(result: Biclusters, matrix: xr.DataArray) -> bool:
    """Whether ``matrix``, matched by label, has other values than were searched. False without a digest.

    Every cell counts up to 32,768 rows and 2^24 cells. Of a larger matrix, eight bands of rows do.
    """
    if DIGEST not in result.attrs:
        return False
    n_samples = result.matrix_shape[1]
    rows = probe_rows(modalities_of(result.axes)[0], n_samples)
    with Engine(Threads(), False) as engine:
        block = cut(matrix, result.axes, rows, np.arange(n_samples))
        return bool(digest(block, np.arange(len(rows)), engine) != result.attrs[DIGEST])


def activity(
    result: Biclusters,
    data: Any = None,
    *,
    column_effects: str | None = None,
    batch: Any = None,
    client: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """See :meth:`Biclusters.activity`."""
    as_searched = column_effects is None and batch is None
    if data is None and as_searched and result.sample_activity is not None:
        return _table(result, result.sample_activity, result.axes)
    if data is None:
        cure = "as in result.activity(matrix), or with --matrix: this result holds no activity."
        everything = (np.arange(size) for size in result.matrix_shape)
        matrix = cut(searched_matrix(result, None, cure), result.axes, *everything)
        if has_changed(result, matrix):
            raise InputError(f"{result.attrs['source']} has changed since the search. Give the matrix {cure}")
    else:
        matrix = open_matrix(data)
    axes = axes_of(matrix)
    members = carried_over(result, axes)
    with Engine(client, progress) as engine:
        if as_searched and (data is None or (DIGEST in result.attrs and is_searched_matrix(result, matrix))):
            reader = Reader(matrix, result.axes, result.attrs.get("preparation", {}), engine)
        else:
            reader = Reader(matrix, axes, judged(result, matrix, axes, column_effects, batch), engine)
        rows = np.unique(flatten([each.rows for each in members], np.int64))
        values = np.empty((0, matrix.shape[1]), np.float32)
        if len(rows):
            values = activity_of(reader.standardised(rows), members, matrix.shape[1])
    return _table(result, values, axes)


def with_activity(result: Biclusters, matrix: Any = None) -> Biclusters:
    """The result, holding an activity even if it was stored with none. ``matrix`` is the one searched."""
    if result.sample_activity is not None:
        return result
    if matrix is not None:
        everything = (np.arange(size) for size in result.matrix_shape)
        matrix = cut(searched_matrix(result, matrix, ""), result.axes, *everything)
    return replace(result, sample_activity=activity(result, matrix).to_numpy().T)


def is_searched_matrix(result: Biclusters, matrix: xr.DataArray) -> bool:
    same_labels = all(matrix.get_index(dim).equals(result.axes.get_index(dim)) for dim in (FEATURE, SAMPLE))
    return same_labels and not has_changed(result, matrix)


def judged(
    result: Biclusters, matrix: xr.DataArray, axes: xr.Dataset, column_effects: str | None, batch: Any
) -> dict[str, Any]:
    """The record of how a search would prepare this matrix, from some of its rows.

    On the samples that were searched, the search's own choices are the defaults.
    """
    if matrix.shape[0] < FEWEST_ROWS or matrix.shape[1] < FEWEST_COLS:
        raise InputError(
            f"The matrix is {matrix.shape[0]} × {matrix.shape[1]}. A cohort is standardised by itself, so it "
            "needs several features and samples. To score one sample, add it to a cohort of its platform."
        )
    asked = result.attrs.get("preparation", {})
    samples, protect = axes.get_index(SAMPLE), None
    if samples.equals(result.axes.get_index(SAMPLE)) and not is_unlabelled(samples):
        protect = asked.get("protect") if batch is None else None
        column_effects = column_effects or asked.get("column_effects")
        batch = sample_classes("batch", asked.get("batch"), result.axes) if batch is None else batch
    modality, _ = modalities_of(axes)
    some = {FEATURE: probe_rows(modality, matrix.shape[1], _ROWS_TO_JUDGE)}
    preparation = Preparation(column_effects=column_effects or "auto", batch=batch, protect=protect)
    with Engine(Threads(), False) as engine:
        if cells := read_cells(matrix, axes, preparation, engine):
            return cells.record(axes, preparation, np.zeros(len(modality), bool))
        record = prepare(matrix.isel(some), axes.isel(some), preparation, engine, None).record
    for number, facts in enumerate(record["modalities"]):
        rows = np.flatnonzero(modality == number)
        is_glimpse = np.isin(some[FEATURE], rows).sum() < min(len(rows), _ROWS_FOR_DEPTH)
        is_counts = facts["counts"] and facts["scale"] == "multiplicative" and "log_base" not in facts
        if is_glimpse and is_counts and column_effects != "keep":
            record["summary"] = "counts divided by their totals"
            facts["size_factors"] = _depths(matrix if len(rows) == len(matrix) else matrix[rows]).tolist()
    return record


def _depths(counts: xr.DataArray) -> Array:
    """Of very many cells few genes can be sampled, and those hold too few reads to tell a cell's depth."""
    totals = np.maximum(np.asarray(np.nansum(counts.data, axis=0, dtype=np.float64)), 1)
    return np.asarray(totals / np.median(totals))


def carried_over(result: Biclusters, axes: xr.Dataset, every_probe: bool = True) -> list[Members]:
    """Each bicluster's members among the features of ``axes``. The probes of one gene share its weight.

    Without ``every_probe`` the first stands for the gene.
    """
    rows, places = np.unique(result.row_indices, return_inverse=True)
    matches = counterparts(result.axes, rows, axes)
    if not every_probe:
        matches = Ragged(
            offsets(matches.lengths > 0), matches.values[matches.indptr[:-1][matches.lengths > 0]]
        )
    indptr, found = matches.take(places)
    counts = np.diff(indptr)
    weights = np.repeat(result.row_signs * result.row_weights / np.maximum(counts, 1), counts)
    pieces = (Ragged(indptr[result.row_indptr], each).pieces() for each in (found, weights))
    members = [
        Members(np.sort(own), each[np.argsort(own, kind="stable")]) for own, each in zip(*pieces, strict=True)
    ]
    if n_lost := np.count_nonzero(matches.lengths == 0):
        n_empty = sum(not len(each.rows) for each in members)
        left = f", which leaves none for {counted(n_empty, 'bicluster')}" if n_empty else ""
        notice(f"The matrix lacks {n_lost:,} of the biclusters' {counted(len(rows), 'feature')}{left}.")
    return members


def _table(result: Biclusters, values: Array, axes: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(values.T, axes.get_index(SAMPLE), pd.Index(result.ids, name="bicluster"), copy=True)
