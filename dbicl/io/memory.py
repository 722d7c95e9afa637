"""Matrices that are already Python objects: arrays, sparse matrices and DataArrays."""

import re
import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.labels import axis, axis_of
from dbicl.io.reading import BLOCK_CELLS, Reading
from dbicl.io.rows import Matrix, band_height, band_heights
from dbicl.io.scratch import lazy_bands
from dbicl.io.stored import check_matrix
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_SAMPLE_DIMS = re.compile(r"(sample|obs|cell|condition|patient|col|column)s?(_?(id|name)s?)?", re.IGNORECASE)
_FEATURE_DIMS = re.compile(r"(feature|var|gene|probe|row)s?(_?(id|name)s?)?", re.IGNORECASE)


def is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the module: nothing can be of its type unless it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _is_sparse(value: Any) -> bool:
    return is_instance(value, "scipy.sparse", "sparray") or is_instance(value, "scipy.sparse", "spmatrix")


def read_array(
    place: str, values: Any, features: pd.DataFrame | None = None, samples: pd.DataFrame | None = None
) -> Matrix:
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
    return Matrix(place, values, features, samples)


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
    return values.map_blocks(_dense, meta=np.empty((0, 0), values.dtype)) if _is_sparse(chunk) else values


def _densified(sparse: Any) -> Any:
    """A large one becomes dense band by band, as it is used."""
    n_rows, n_cols = sparse.shape
    if n_rows * n_cols <= 4 * BLOCK_CELLS:
        return _dense(sparse)
    by_row, height = sparse.tocsr(), band_height(n_cols)
    bands = [partial(_dense, by_row[start : start + height]) for start in range(0, n_rows, height)]
    return lazy_bands(bands, band_heights(n_rows, height), n_cols, sparse.dtype)


def _dense(sparse: Any) -> Array:
    return np.asarray(sparse.toarray())


def read_dataarray(matrix: xr.DataArray, reading: Reading) -> Matrix:
    if matrix.ndim != 2:
        check_matrix("The DataArray", matrix.shape, matrix.dtype)
    first, second = map(str, matrix.dims)
    if (_SAMPLE_DIMS.fullmatch(first) or _FEATURE_DIMS.fullmatch(second)) and not reading.transpose:
        matrix = matrix.T
    return read_array("The DataArray", matrix.data, *(axis_of(matrix, dim) for dim in matrix.dims))
