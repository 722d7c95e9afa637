"""Zarr stores and NetCDF files: bare arrays, xarray's datasets and dbicl's own matrices."""

import warnings
from collections.abc import Mapping
from typing import Any

import xarray as xr

from dbicl.io.annotated import is_annotated, read_stored_annotated
from dbicl.io.labels import NUMBER_KINDS
from dbicl.io.location import Location
from dbicl.io.memory import read_dataarray
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix
from dbicl.io.stored import Tree, check_matrix, row_chunks, stored_matrix
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE


def read_zarr(location: Location, reading: Reading) -> Matrix:
    from dbicl.io.matrix_store import VALUES
    from dbicl.io.store import check_chunks, check_mark, mark_of
    from dbicl.io.store_arrays import read_axis

    tree = Tree(location, is_zarr=True)
    with tree.open() as root:
        if hasattr(root, "dtype"):
            reading.refuse(location, "layer")
            return stored_matrix(location, tree.lazy(root))
        if is_annotated(root):
            return read_stored_annotated(tree, root, reading)
        mark = mark_of(root.attrs)
        if mark:
            check_mark(mark, "matrix", location)
        arrays = dict(root.arrays())
        if mark and set(arrays) <= set(mark.get("arrays", ())):
            check_chunks(root, location)
        name = _choose(location, arrays, reading.layer)
        values = tree.lazy(arrays[name])
        if mark and name == VALUES and set(arrays) == set(mark.get("arrays", ())):
            annotations = root.attrs.get("coordinates", "").split() or sorted(
                arrays.keys() - {name, FEATURE, SAMPLE}
            )
            return stored_matrix(
                location, values, *(read_axis(arrays, dim, annotations) for dim in (FEATURE, SAMPLE))
            )
        unnamed = [each for each in arrays if not _has_dimension_names(arrays[each])]
        if name in unnamed:
            return stored_matrix(location, values)
        with warnings.catch_warnings(action="ignore"):
            options: dict[str, Any] = {"chunks": None, "decode_cf": False, "drop_variables": unnamed}
            dataset = xr.open_zarr(root.store, **options)
            dataset[name] = dataset.variables[name].copy(data=values)
            # Zarr v2 gives every array the fill value 0 unless told otherwise.
            for variable in dataset.variables.values():
                if root.metadata.zarr_format == 2 and variable.attrs.get("_FillValue") == 0:
                    del variable.attrs["_FillValue"]
            decoded = xr.decode_cf(dataset, decode_timedelta=False)
            return _labelled(location, matrix_in(location, decoded, name), reading)


def read_netcdf(location: Location, reading: Reading) -> Matrix:
    with location.explained():
        with location.open() as stream:
            is_classic = stream.read(3) == b"CDF"
        options: dict[str, Any] = (
            {"engine": "scipy"} if is_classic else {"engine": "h5netcdf", "phony_dims": "sort"}
        )
        source = location.url if location.is_local else location.open()
        dataset = xr.open_dataset(source, cache=False, decode_timedelta=False, **options)
        try:
            variable = matrix_in(location, dataset, reading.layer)
            check_matrix(location, variable.shape, variable.dtype)
            chunks = row_chunks(variable.shape, variable.encoding.get("chunksizes"))
            return _labelled(location, variable.chunk(dict(zip(variable.dims, chunks, strict=True))), reading)
        finally:
            if location.is_local:
                dataset.close()  # xarray opens it again by its path for each read.


def _has_dimension_names(array: Any) -> bool:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return array.ndim == 0 or bool(names and all(names))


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


def _labelled(location: Location, variable: xr.DataArray, reading: Reading) -> Matrix:
    matrix = read_dataarray(variable, reading)
    return stored_matrix(location, matrix.values, matrix.features, matrix.samples)
