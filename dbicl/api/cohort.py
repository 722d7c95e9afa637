"""The matrix that a result is applied to: whether it is the one searched, and if not, how it is prepared."""

from typing import Any

import numpy as np
import xarray as xr

from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads
from dbicl.io.reading import notice
from dbicl.model.errors import InputError
from dbicl.model.matching import cut, is_unlabelled, places_of
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.options import FEWEST_COLS, FEWEST_ROWS
from dbicl.prepare.cells import read_cells
from dbicl.prepare.member_rows import DIGEST, digest, modalities_of, probe_rows
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.pipeline import prepare
from dbicl.result.biclusters import Biclusters

_ROWS_TO_JUDGE = 4096
_ROWS_FOR_DEPTH = 2048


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


def is_searched_matrix(result: Biclusters, matrix: xr.DataArray) -> bool:
    """Its features and samples may be in any order."""
    places = (places_of(result.axes.get_index(dim), matrix.get_index(dim)) for dim in (FEATURE, SAMPLE))
    return all(each is not None for each in places) and not has_changed(result, matrix)


def preparation_for(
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
    places = None if is_unlabelled(samples) else places_of(samples, result.axes.get_index(SAMPLE))
    if places is not None:
        column_effects = column_effects or asked.get("column_effects")
    if batch is None and (classes := sample_classes("batch", asked.get("batch"), result.axes)) is not None:
        if places is None:
            cure = "name them with batch= (--batch), or as a covariate of associate."
            notice(f"The search removed batch effects. If this matrix has any, {cure}")
        else:
            batch, protect = classes[places], asked.get("protect") and np.array(asked["protect"])[places]
    modality, _ = modalities_of(axes)
    some = {FEATURE: probe_rows(modality, matrix.shape[1], _ROWS_TO_JUDGE)}
    preparation = Preparation(column_effects=column_effects or "auto", batch=batch, protect=protect)
    with Engine(Threads(), False) as engine:
        if cells := read_cells(matrix, axes, preparation, engine):
            return cells.record(axes, preparation, np.zeros(len(modality), bool))
        record = prepare(matrix.isel(some), axes.isel(some), preparation, engine, None).record
    for number, facts in enumerate(record["modalities"]):
        rows = np.flatnonzero(modality == number)
        is_sampled = np.isin(some[FEATURE], rows).sum() < min(len(rows), _ROWS_FOR_DEPTH)
        is_counts = facts["counts"] and facts["scale"] == "multiplicative" and "log_base" not in facts
        if is_sampled and is_counts and column_effects != "keep":
            # The few genes that can be sampled of very many cells hold too few reads to tell their depth.
            counts = matrix.data if len(rows) == len(matrix) else matrix.data[rows]
            totals = np.maximum(np.asarray(np.nansum(counts, axis=0, dtype=np.float64)), 1)
            record["summary"] = "counts divided by their totals"
            facts["size_factors"] = (totals / np.median(totals)).tolist()
    return record
