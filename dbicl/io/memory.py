"""Matrices that are already Python objects: arrays, sparse matrices and DataArrays."""

import re
import sys
import uuid
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.labels import axis, axis_of
from dbicl.io.reading import BLOCK_CELLS, Reading
from dbicl.io.rows import Rows, band_height, sliced
from dbicl.io.stored import check_matrix, dense
from dbicl.model.errors import InputError

_SAMPLE_DIMS = re.compile(r"(sample|obs|cell|condition|patient|col|column)s?(_?(id|name)s?)?", re.IGNORECASE)
_FEATURE_DIMS = re.compile(r"(feature|var|gene|probe|row)s?(_?(id|name)s?)?", re.IGNORECASE)


def is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the module: nothing can be of its type unless it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _is_sparse(value: Any) -> bool:
    return is_instance(value, "scipy.sparse", "sparray") or is_instance(value, "scipy.sparse", "spmatrix")


def array_rows(
    place: str,
    values: Any,
    reading: Reading,
    features: pd.DataFrame | None = None,
    samples: pd.DataFrame | None = None,
) -> Rows:
    if is_instance(values, "zarr", "Array"):
        import dask.array

        values = dask.array.from_zarr(values)
    if is_instance(values, "dask.array", "Array"):
        values = _dense_chunks(values)
    elif _is_sparse(values):
        check_matrix(place, values.shape, values.dtype)
        values = _densified(values)
    else:
        values = _as_numbers(place, values)
    check_matrix(place, values.shape, values.dtype)
    features = axis(int(values.shape[0])) if features is None else features
    samples = axis(int(values.shape[1])) if samples is None else samples
    return sliced(place, values, features, samples, reading.progress)


def _as_numbers(place: str, values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        values = _unmasked(values)
    if not isinstance(values, list | tuple) and not hasattr(values, "__array__"):
        kinds = "a path, an array, a DataFrame, a DataArray, an AnnData or a dict of them"
        raise InputError(f"A matrix is {kinds}, not {type(values).__name__}.")
    try:
        values = np.asarray(values)
        if values.dtype.hasobject:
            return np.where(pd.isna(values), np.nan, values).astype(float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{place} is not a table of numbers with rows of one length: {error}") from None
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _unmasked(values: Any) -> Any:
    return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)


def _dense_chunks(values: Any) -> Any:
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    chunk = values._meta
    if isinstance(chunk, np.ma.MaskedArray):
        return values.map_blocks(_unmasked, meta=_unmasked(chunk))
    return values.map_blocks(dense, meta=np.empty((0, 0), values.dtype)) if _is_sparse(chunk) else values


def _densified(sparse: Any) -> Any:
    """A large one becomes dense band by band, as it is used."""
    n_rows, n_cols = sparse.shape
    if n_rows * n_cols <= 4 * BLOCK_CELLS:
        return dense(sparse)
    import dask.array

    by_row, height = sparse.tocsr(), band_height(n_cols)
    bands = [by_row[start : start + height] for start in range(0, n_rows, height)]
    name = f"dense-{uuid.uuid4().hex}"
    graph = {(name, index, 0): (partial(dense, band),) for index, band in enumerate(bands)}
    return dask.array.Array(graph, name, (tuple(band.shape[0] for band in bands), (n_cols,)), sparse.dtype)


def has_samples_first(matrix: xr.DataArray) -> bool:
    first, second = map(str, matrix.dims)
    return bool(_SAMPLE_DIMS.fullmatch(first) or _FEATURE_DIMS.fullmatch(second))


def dataarray_rows(matrix: xr.DataArray, reading: Reading) -> Rows:
    if matrix.ndim != 2:
        check_matrix("The DataArray", matrix.shape, matrix.dtype)
    if has_samples_first(matrix) and not reading.transpose:
        matrix = matrix.T
    features, samples = (axis_of(matrix, dim) for dim in matrix.dims)
    return array_rows("The DataArray", matrix.data, reading, features, samples)
