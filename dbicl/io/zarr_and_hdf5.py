"""Zarr, NetCDF and HDF5, whose contents tell the layout: AnnData, xarray's, GCTX, loom, 10x or our own."""

import warnings
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from dbicl.io.anndata_layouts import check_layer, is_annotated, read_annotated
from dbicl.io.formats import unread
from dbicl.io.in_memory import chosen_variable, read_xarray
from dbicl.io.labels import as_text, axis, tenx_features
from dbicl.io.lazy_arrays import Tree, row_chunks
from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix, check_matrix

_GCTX_VALUES = "0/DATA/0/matrix"
_LOOM_LABELS = ("Gene", "var_names", "CellID", "obs_names", "Accession")
_TENX_FEATURES = ("genes", "gene_names", "features/id", "features/name", "features/feature_type")


def read_zarr(location: Location, reading: Reading) -> Matrix:
    from dbicl.io.store_reading import VALUES, check_store, mark_of, read_axes

    tree = Tree(location, is_zarr=True)
    with tree.open() as root, warnings.catch_warnings(action="ignore"):
        if hasattr(root, "dtype"):
            reading.refuse(location, "layer")
            return Matrix.of(location, tree.lazy(root))
        if is_annotated(root):
            return read_annotated(root, reading, tree)
        arrays, mark = dict(root.arrays()), mark_of(root.attrs)
        is_edited = not arrays.keys() <= set(mark.get("arrays", ()))  # xarray keeps the mark in its copies.
        if mark:
            check_store(root, "matrix", location, is_edited)
        name = chosen_variable(location, arrays, reading.layer)
        values = tree.lazy(arrays[name])
        if name == VALUES and not is_edited:
            return Matrix.of(location, values, *read_axes(root, arrays))
        unnamed = [each for each in arrays if not _has_dimension_names(arrays[each])]
        if name in unnamed:
            return Matrix.of(location, values)
        dataset = xr.open_zarr(root.store, chunks=None, decode_cf=False, drop_variables=unnamed)
        dataset[name] = dataset.variables[name].copy(data=values)
        # Zarr v2 gives every array the fill value 0 unless told otherwise.
        for variable in dataset.variables.values():
            if root.metadata.zarr_format == 2 and variable.attrs.get("_FillValue") == 0:
                del variable.attrs["_FillValue"]
        return read_xarray(
            xr.decode_cf(dataset, decode_timedelta=False), replace(reading, layer=name), location
        )


def _has_dimension_names(array: Any) -> bool:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return array.ndim == 0 or bool(names and all(names))


def read_netcdf(location: Location, reading: Reading) -> Matrix:
    with location.explained():
        with location.open() as stream:
            is_classic = stream.read(3) == b"CDF"
        options: Any = {"engine": "scipy"} if is_classic else {"engine": "h5netcdf", "phony_dims": "sort"}
        source = location.url if location.is_local else location.open()
        dataset = xr.open_dataset(source, cache=False, decode_timedelta=False, **options)
        try:
            variable = dataset[chosen_variable(location, dataset.data_vars, reading.layer)]
            check_matrix(location, variable.shape, variable.dtype)
            chunks = row_chunks(variable.shape, variable.encoding.get("chunksizes"))
            variable = variable.chunk(dict(zip(variable.dims, chunks, strict=True)))
            return read_xarray(dataset.assign({variable.name: variable}), reading, location)
        finally:
            if location.is_local:
                dataset.close()  # xarray opens it again by its path for each read.


def read_hdf5(location: Location, reading: Reading) -> Matrix:
    tree = Tree(location, is_zarr=False)
    with tree.open() as root:
        if is_annotated(root):
            return read_annotated(root, reading, tree)
        if _GCTX_VALUES in root:
            reading.refuse(location, "layer")
            axes = map(_gctx_axis, (root["0/META/ROW"], root["0/META/COL"]))
            return Matrix.of(location, tree.lazy(root[_GCTX_VALUES]).T, *axes)
        if "row_attrs" in root and "col_attrs" in root:
            layers = {"X": root["matrix"], **root.get("layers", {})}
            values = tree.lazy(layers[check_layer(location, reading.layer, layers)])
            groups = root["row_attrs"], root["col_attrs"]
            return Matrix.of(location, values, *map(_loom_axis, groups, values.shape))
        # Cell Ranger 2 names the group after the genome, and has one for each.
        if genomes := [name for name in root if f"{name}/barcodes" in root and f"{name}/indptr" in root]:
            chosen = reading.layer or (genomes[0] if len(genomes) == 1 else None)
            group = root[check_layer(location, chosen, genomes)]
            features = tenx_features([as_text(group[path][:]) for path in _TENX_FEATURES if path in group])
            values = tree.lazy(group, tuple(group["shape"][:].tolist()[::-1])).T
            return Matrix.of(location, values, features, axis(group["barcodes"][:]))
        if "observation/matrix" in root:
            raise unread(location, "a BIOM table")
    return read_netcdf(location, reading)


def _gctx_axis(group: Any) -> pd.DataFrame:
    """Text is padded with spaces, and -666 is missing."""
    columns = {
        name: pd.Series(as_text(node[:])).str.strip() if node.dtype.kind in "SO" or name == "id" else node[:]
        for name, node in group.items()
    }
    frame = axis(columns.pop("id").values, columns.items())
    return frame.mask(frame.isin([-666, "-666"]))


def _loom_axis(group: Any, size: int) -> pd.DataFrame:
    columns = {name: node[:] for name, node in group.items() if node.shape == (size,)}
    texts = [name for name, each in columns.items() if each.dtype.kind in "SO" and len(set(each)) == size]
    label = next((name for name in (*_LOOM_LABELS, *texts) if name in columns), None)
    return axis(columns.pop(label, size), columns.items())
