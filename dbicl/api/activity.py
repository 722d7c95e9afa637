"""A result's weights and activity: in the matrix that was searched, or in another."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.activity import Members, activity_of, weights_of
from dbicl.api.cohort import has_changed, is_searched_matrix, preparation_for
from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.io.reading import notice
from dbicl.io.searched import searched_matrix
from dbicl.model.arrays import Array
from dbicl.model.display import counted
from dbicl.model.errors import InputError
from dbicl.model.features import match_features
from dbicl.model.matching import aligned, places_of
from dbicl.model.matrix import SAMPLE, axes_of
from dbicl.model.ragged import Ragged, flatten
from dbicl.prepare.member_rows import DIGEST, Reader, digest, modalities_of, probe_rows
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters

_FEWEST_COLS_TO_WEIGH = 3


def with_weights_and_activity(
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
    standard = reader.standardised(np.flatnonzero(np.bincount(result.row_indices)))
    biclusters = list(result)
    weights = [each.weights for each in biclusters]
    if len(unweighted):
        chosen = [biclusters[place] for place in unweighted]
        signed = [Members(each.rows, each.signs) for each in chosen]
        derived = weights_of(standard, signed, [_columns_to_weigh(each) for each in chosen])
        for place, own in zip(unweighted, derived, strict=True):
            weights[place] = own
    members = [Members(each.rows, each.signs * own) for each, own in zip(biclusters, weights, strict=True)]
    activity = activity_of(standard, members, matrix.shape[1])
    result = replace(result, row_weights=flatten(weights, np.float32), sample_activity=activity)
    return with_digest(result, matrix, engine, partition_rows)


def with_digest(
    result: Biclusters, matrix: xr.DataArray, engine: Engine, partition_rows: int | None
) -> Biclusters:
    """With the digest by which its input is known again."""
    rows = probe_rows(modalities_of(result.axes)[0], matrix.shape[1])
    return replace(result, attrs={**result.attrs, DIGEST: digest(matrix, rows, engine, partition_rows)})


def _columns_to_weigh(bicluster: Bicluster) -> Array:
    """A correlation says nothing over two columns, or over the ties of a constant block."""
    tells = len(bicluster.cols) >= _FEWEST_COLS_TO_WEIGH and bicluster.levels.any()
    return bicluster.cols if tells else np.arange(bicluster.axes.sizes[SAMPLE])


def activity(
    result: Biclusters, data: Any, column_effects: str | None, batch: Any, client: Any, progress: bool | None
) -> pd.DataFrame:
    """See :meth:`Biclusters.activity`."""
    ids, as_searched = pd.Index(result.ids, name="bicluster"), column_effects is None and batch is None
    if data is None:
        cure = "as in result.activity(matrix), or with --matrix: this result holds no activity."
        matrix = aligned(searched_matrix(result, None, cure), result.axes)
        if has_changed(result, matrix):
            raise InputError(f"{result.attrs['source']} has changed since the search. Give the matrix {cure}")
    else:
        matrix = open_matrix(data)
    samples = (result.axes if data is None else matrix).get_index(SAMPLE)
    if as_searched and (data is None or (DIGEST in result.attrs and is_searched_matrix(result, matrix))):
        matrix, axes, record = aligned(matrix, result.axes), result.axes, result.attrs.get("preparation", {})
        members = matched_members(result, axes)
    else:
        axes = axes_of(matrix)
        members = matched_members(result, axes)
        record = preparation_for(result, matrix, axes, column_effects, batch)
    with Engine(client, progress) as engine:
        rows = np.unique(flatten([each.rows for each in members], np.int64))
        values = np.empty((0, matrix.shape[1]), np.float32)
        if len(rows):
            standard = Reader(matrix, axes, record, engine).standardised(rows)
            values = activity_of(standard, members, matrix.shape[1])
    places = places_of(samples, axes.get_index(SAMPLE))
    return pd.DataFrame((values if places is None else values[:, places]).T, samples, ids)


def with_activity(result: Biclusters, matrix: Any = None) -> Biclusters:
    """The result, holding an activity even if it was stored with none. ``matrix`` is the one searched."""
    if result.sample_activity is not None:
        return result
    matrix = None if matrix is None else aligned(searched_matrix(result, matrix, ""), result.axes)
    return replace(result, sample_activity=result.activity(matrix).to_numpy().T)


def matched_members(result: Biclusters, axes: xr.Dataset, most_probes: int | None = None) -> list[Members]:
    """Each bicluster's members among the features of ``axes``. The probes of one gene share its weight."""
    rows, places = np.unique(result.row_indices, return_inverse=True)
    matches = Ragged.of([np.array(each[:most_probes]) for each in match_features(result.axes, rows, axes)])
    indptr, found = matches.take(places)
    counts = np.diff(indptr)
    weights = np.repeat(result.row_signs * result.row_weights / np.maximum(counts, 1), counts)
    members = [Members(found[a:b], weights[a:b]) for a, b in pairwise(indptr[result.row_indptr])]
    if n_lost := np.count_nonzero(matches.lengths == 0):
        n_empty = sum(not len(each.rows) for each in members)
        left = f", which leaves none for {counted(n_empty, 'bicluster')}" if n_empty else ""
        notice(f"The matrix lacks {n_lost:,} of the biclusters' {counted(len(rows), 'feature')}{left}.")
    return members
