"""Zarr stores and NetCDF files: bare arrays, xarray's datasets and dbicl's own matrices."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from dbicl.io.annotated import stored_anndata_rows, stored_mudata_rows
from dbicl.io.labels import NUMBER_KINDS, axis, axis_of
from dbicl.io.location import Location
from dbicl.io.memory import has_samples_first
from dbicl.io.reading import Reading
from dbicl.io.rows import Rows, turned
from dbicl.io.stored import StoredArray, Tree, check_matrix, stored_rows
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE


def zarr_rows(location: Location, reading: Reading) -> Rows:
    from dbicl.io.matrix_store import VALUES
    from dbicl.io.store import check_chunks, check_mark, mark_of, zarr_store
    from dbicl.io.store_arrays import read_axis

    tree = Tree(location, is_zarr=True)
    with tree.open() as root:
        if hasattr(root, "dtype"):
            reading.refuse(location, "layer")
            return _unlabelled(StoredArray.of(tree, "", root), reading)
        if "mod" in root and "obs" in root:
            return stored_mudata_rows(tree, root, reading)
        if "obs" in root and "var" in root and not hasattr(root["obs"], "dtype"):
            return stored_anndata_rows(tree, root, reading, reading.layer)
        mark = mark_of(root.attrs)
        if mark:
            check_mark(mark, "matrix", location)
        arrays = dict(root.arrays())
        if mark and set(arrays) <= set(mark.get("arrays", ())):
            check_chunks(root, location)
        name = _choose(location, arrays, reading.layer)
        array = StoredArray.of(tree, name, arrays[name])
        if mark and name == VALUES and set(arrays) == set(mark.get("arrays", ())):
            annotations = root.attrs.get("coordinates", "").split() or sorted(
                arrays.keys() - {name, FEATURE, SAMPLE}
            )
            features, samples = (read_axis(arrays, dim, annotations) for dim in (FEATURE, SAMPLE))
            return stored_rows(array, location, features, samples, reading.progress)
        if not _has_dimension_names(arrays[name]):
            return _unlabelled(array, reading)
        unnamed = [each for each in arrays if not _has_dimension_names(arrays[each])]
        with zarr_store(location) as store, warnings.catch_warnings(action="ignore"):
            options: dict[str, Any] = {
                "mask_and_scale": False,
                "drop_variables": unnamed,
                "decode_timedelta": False,
            }
            variable = matrix_in(location, xr.open_zarr(store, chunks=None, **options), name)
            return _labelled(_decoded(array, variable.attrs), variable, location, reading)


def _has_dimension_names(array: Any) -> bool:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return array.ndim == 0 or bool(names and all(names))


def _unlabelled(array: StoredArray, reading: Reading) -> Rows:
    return stored_rows(
        array, array.tree.location, axis(array.shape[0]), axis(array.shape[1]), reading.progress
    )


def _choose(location: object, arrays: Mapping[Any, Any], wanted: str | None) -> str:
    names = sorted(
        str(name) for name, each in arrays.items() if each.ndim == 2 and each.dtype.kind in NUMBER_KINDS
    )
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise InputError(f"{location} holds no two-dimensional array of numbers at its top level.")
    cause = "several matrices" if wanted is None else f'no matrix "{wanted}"'
    raise InputError(f"{location} holds {cause}. Choose with --layer from: {', '.join(names)}.")


def matrix_in(place: object, dataset: xr.Dataset, wanted: str | None) -> xr.DataArray:
    """The chosen matrix, or the only one, with the dataset's vectors as its annotations."""
    name = _choose(place, dataset.data_vars, wanted)
    return dataset.set_coords([each for each, values in dataset.items() if values.ndim == 1])[name]


def _labelled(array: Any, variable: xr.DataArray, location: Location, reading: Reading) -> Rows:
    first, second = (axis_of(variable, dim) for dim in variable.dims)
    rows = stored_rows(array, location, first, second, reading.progress)
    return turned(rows) if has_samples_first(variable) and not reading.transpose else rows


@dataclass(frozen=True)
class _Decoded(StoredArray):
    """An array under the CF conventions: stated missing values, a scale and an offset."""

    missing: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        values = super().__getitem__(key)
        decoded = np.where(np.isin(values, self.missing), np.nan, values * self.scale + self.offset)
        return np.asarray(decoded, self.dtype)


def _decoded(array: StoredArray, attributes: Mapping[Any, Any]) -> StoredArray:
    marks = np.array(
        [*np.ravel(attributes.get("_FillValue", ())), *np.ravel(attributes.get("missing_value", ()))], float
    )
    # Zarr v2 gives every array the fill value 0 unless told otherwise, and xarray would read that as missing.
    missing = tuple(marks[(marks != 0) & ~np.isnan(marks)].tolist())
    scale, offset = float(attributes.get("scale_factor", 1)), float(attributes.get("add_offset", 0))
    if not missing and (scale, offset) == (1, 0):
        return array
    dtype = array.dtype if array.dtype.kind == "f" else np.dtype(float)
    plain = _Decoded(array.tree, array.path, array.shape, dtype, array.chunksize)
    return replace(plain, missing=missing, scale=scale, offset=offset)


@contextmanager
def _open_netcdf(location: Location, skipped: tuple[str, ...] = ()) -> Iterator[xr.Dataset]:
    with location.explained(), location.open() as stream:
        is_classic = stream.read(3) == b"CDF"
        stream.seek(0)
        # Only a file opened by its path is mapped, where SciPy would otherwise read all of it.
        source = location.url if is_classic and location.is_local else stream
        options: dict[str, Any] = (
            {"engine": "scipy", "mmap": location.is_local}
            if is_classic
            else {"engine": "h5netcdf", "phony_dims": "sort"}
        )
        with xr.open_dataset(
            source, cache=False, drop_variables=skipped, decode_timedelta=False, **options
        ) as dataset:
            yield dataset


@dataclass(frozen=True)
class _NetcdfArray:
    location: Location
    name: str
    others: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunksize: tuple[int, ...]
    ndim = 2

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        with _open_netcdf(self.location, self.others) as dataset:
            return np.array(dataset[self.name][key].values, self.dtype)


def netcdf_rows(location: Location, reading: Reading) -> Rows:
    with _open_netcdf(location) as dataset:
        variable = matrix_in(location, dataset, reading.layer)
        name = str(variable.name)
        check_matrix(location, variable.shape, variable.dtype)
        chunks = variable.encoding.get("chunksizes") or (1, variable.shape[1])
        others = tuple(str(each) for each in dataset.variables if each != name)
        array = _NetcdfArray(location, name, others, variable.shape, variable.dtype.newbyteorder("="), chunks)
        return _labelled(array, variable, location, reading)
