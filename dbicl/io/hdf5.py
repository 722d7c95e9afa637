"""HDF5 files, told apart by their contents: h5ad, h5mu, GCTX, 10x and NetCDF-4."""

from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.annotated import stored_anndata_rows, stored_mudata_rows
from dbicl.io.labels import as_text, axis
from dbicl.io.location import Location
from dbicl.io.matrix_market import tenx_features
from dbicl.io.named_arrays import netcdf_rows
from dbicl.io.reading import Reading
from dbicl.io.rows import Rows
from dbicl.io.stored import StoredArray, StoredSparse, Tree, check_matrix, sample_major_rows

_GCTX_VALUES = "0/DATA/0/matrix"
_GCTX_MISSING = -666


def hdf5_rows(location: Location, reading: Reading) -> Rows:
    tree = Tree(location, is_zarr=False)
    with tree.open() as root:
        if "mod" in root and "obs" in root:
            return stored_mudata_rows(tree, root, reading)
        if "obs" in root and "var" in root and "CLASS" not in root["obs"].attrs:
            return stored_anndata_rows(tree, root, reading, reading.layer)
        if _GCTX_VALUES in root:
            reading.refuse(location, "layer")
            array = StoredArray.of(tree, _GCTX_VALUES, root[_GCTX_VALUES])
            features, samples = _gctx_axis(root["0/META/ROW"]), _gctx_axis(root["0/META/COL"])
            return sample_major_rows(array, features, samples, reading.progress)
        if "barcodes" in getattr(root.get("matrix"), "keys", tuple)():
            reading.refuse(location, "layer")
            return _tenx_rows(tree, root["matrix"], reading)
    return netcdf_rows(location, reading)


def _gctx_axis(group: Any) -> pd.DataFrame:
    columns = {}
    for name, node in group.items():
        values = node[:]
        if values.dtype.kind in "SO" or name == "id":
            texts = pd.Series(as_text(values)).str.strip()
            columns[name] = (
                texts.values if name == "id" else texts.mask(texts == str(_GCTX_MISSING), "").values
            )
        else:
            absent = values == _GCTX_MISSING
            columns[name] = np.where(absent, np.nan, values) if absent.any() else values
    return axis(columns.pop("id"), columns.items())


def _tenx_rows(tree: Tree, group: Any, reading: Reading) -> Rows:
    n_features, n_samples = map(int, group["shape"][:])
    check_matrix(tree.location, (n_features, n_samples), group["data"].dtype)
    array = StoredSparse(tree, "matrix", (n_samples, n_features), group["data"].dtype, (1, n_features))
    features = tenx_features([as_text(group["features"][name][:]) for name in ("id", "name", "feature_type")])
    return sample_major_rows(array, features, axis(group["barcodes"][:]), reading.progress)
