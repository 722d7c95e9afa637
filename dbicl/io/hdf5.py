"""HDF5 files, told apart by their contents: h5ad, h5mu, GCTX, loom, 10x and NetCDF-4."""

from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.annotated import check_layer, is_annotated, read_stored_annotated
from dbicl.io.formats import unread
from dbicl.io.labels import as_text, axis
from dbicl.io.location import Location
from dbicl.io.matrix_market import tenx_features
from dbicl.io.named_arrays import read_netcdf
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix
from dbicl.io.stored import Tree, stored_matrix

_GCTX_VALUES = "0/DATA/0/matrix"
_GCTX_MISSING = -666
_LOOM_LABELS = ("Gene", "var_names", "CellID", "obs_names", "Accession")


def read_hdf5(location: Location, reading: Reading) -> Matrix:
    tree = Tree(location, is_zarr=False)
    with tree.open() as root:
        if is_annotated(root):
            return read_stored_annotated(tree, root, reading)
        if _GCTX_VALUES in root:
            reading.refuse(location, "layer")
            axes = _gctx_axis(root["0/META/ROW"]), _gctx_axis(root["0/META/COL"])
            return stored_matrix(location, tree.lazy(root[_GCTX_VALUES]).T, *axes)
        if "row_attrs" in root and "col_attrs" in root:
            layers = {"X": root["matrix"], **root.get("layers", {})}
            values = tree.lazy(layers[check_layer(location, reading.layer, layers)])
            return stored_matrix(
                location, values, *map(_loom_axis, (root["row_attrs"], root["col_attrs"]), values.shape)
            )
        # Cell Ranger 2 names the group after the genome, and has one for each.
        if genomes := [name for name in root if f"{name}/barcodes" in root and f"{name}/indptr" in root]:
            chosen = reading.layer or (genomes[0] if len(genomes) == 1 else None)
            return _read_tenx(tree, root[check_layer(location, chosen, genomes)])
        if "observation/matrix" in root:
            raise unread(location, "a BIOM table")
    return read_netcdf(location, reading)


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


def _loom_axis(group: Any, size: int) -> pd.DataFrame:
    columns = {name: node[:] for name, node in group.items() if node.shape == (size,)}
    texts = [
        name for name, values in columns.items() if values.dtype.kind in "SO" and len(set(values)) == size
    ]
    label = next((name for name in (*_LOOM_LABELS, *texts) if name in columns), None)
    return axis(columns.pop(label, size), columns.items())


def _read_tenx(tree: Tree, group: Any) -> Matrix:
    paths = (
        ("genes", "gene_names")
        if "genes" in group
        else ("features/id", "features/name", "features/feature_type")
    )
    features = tenx_features([as_text(group[path][:]) for path in paths])
    values = tree.lazy(group, tuple(group["shape"][:].tolist()[::-1])).T
    return stored_matrix(tree.location, values, features, axis(group["barcodes"][:]))
