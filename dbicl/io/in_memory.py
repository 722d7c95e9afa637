"""Matrices that are already Python objects: arrays, sparse matrices and xarray's."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.labels import NUMBER_KINDS, axis_of
from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix, band_spans, check_matrix
from dbicl.io.scratch import lazy_bands
from dbicl.model.errors import InputError

_SAMPLE_DIMS = re.compile(r"(sample|obs|cell|condition|patient|col|column)s?(_?(id|name)s?)?", re.IGNORECASE)
_FEATURE_DIMS = re.compile(r"(feature|var|gene|probe|row)s?(_?(id|name)s?)?", re.IGNORECASE)
_SPARSE = ("scipy.sparse.sparray", "scipy.sparse.spmatrix")


def is_instance(value: Any, *types: str) -> bool:
    """Without importing the module: nothing can be of its type unless it is loaded."""
    parts = (each.rpartition(".") for each in types)
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, _, name in parts)


def read_array(values: Any, reading: Reading) -> Matrix:
    return Matrix.of("The array", as_array("The array", values))


def as_array(place: object, values: Any) -> Any:
    """Dense, as a NumPy or a Dask array. A large sparse matrix becomes so band by band, as it is used."""
    if is_instance(values, "zarr.Array", "dask.array.Array"):
        import dask.array

        values = values if hasattr(values, "dask") else dask.array.from_zarr(values)
        values = values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
        if type(values._meta) is np.ndarray:
            return values
        return values.map_blocks(_dense, meta=_dense(values._meta))
    if is_instance(values, *_SPARSE):
        check_matrix(place, values.shape, values.dtype)
        if len(spans := band_spans(*values.shape)) > 4:
            by_row, heights = values.tocsr(), [span.stop - span.start for span in spans]
            bands = [by_row[span].toarray for span in spans]
            return lazy_bands(bands, heights, values.shape[1], values.dtype)
    elif not isinstance(values, list | tuple) and not hasattr(values, "__array__"):
        kinds = "a path, an array, a DataFrame, a DataArray, an AnnData or a dict of them"
        raise InputError(f"A matrix is {kinds}, not {type(values).__name__}.")
    try:
        return _dense(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{place} is not a table of numbers with rows of one length: {error}") from None


def _dense(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)
    values = np.asarray(values.toarray() if is_instance(values, *_SPARSE) else values)
    if values.dtype.hasobject:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def read_xarray(data: Any, reading: Reading, location: Location | None = None) -> Matrix:
    """Of a Dataset, the chosen matrix or the only one, with the vectors as its annotations."""
    place = location or f"The {type(data).__name__}"
    if isinstance(data, xr.Dataset):
        name = chosen_variable(place, data.data_vars, reading.layer)
        data = data.set_coords([each for each, values in data.items() if values.ndim == 1])[name]
    if data.ndim != 2:
        check_matrix(place, data.shape, data.dtype)
    first, second = map(str, data.dims)
    if (_SAMPLE_DIMS.fullmatch(first) or _FEATURE_DIMS.fullmatch(second)) and not reading.transpose:
        data = data.T
    return Matrix.of(place, as_array(place, data.data), *(axis_of(data, dim) for dim in data.dims))


def chosen_variable(place: object, arrays: Mapping[Any, Any], wanted: str | None) -> str:
    is_matrix = {name: each.ndim == 2 and each.dtype.kind in NUMBER_KINDS for name, each in arrays.items()}
    names = sorted(str(name) for name in arrays if is_matrix[name])
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise InputError(f"{place} holds no two-dimensional array of numbers at its top level.")
    cause = "several matrices" if wanted is None else f'no matrix "{wanted}"'
    raise InputError(f"{place} holds {cause}. Choose with --layer from: {', '.join(names)}.")
