"""AnnData and MuData, in memory or on disk, turned so that variables are rows."""

import warnings
from collections.abc import Collection
from functools import reduce
from typing import Any, cast

import pandas as pd

from dbicl.io.in_memory import as_array, is_instance
from dbicl.io.labels import axis
from dbicl.io.lazy_arrays import Tree
from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix
from dbicl.io.stacking import stacked
from dbicl.model.errors import InputError


def is_annotated(root: Any) -> bool:
    """A NetCDF file or an xarray store may have dimensions called obs and var."""
    is_frame = "obs" in root and (not hasattr(root["obs"], "dtype") or bool(root["obs"].dtype.names))
    return is_frame and ("mod" in root or "var" in root)


def check_layer(place: object, layer: str | None, offered: Collection[str]) -> str:
    if (layer or "X") not in offered:
        names = ", ".join(sorted(offered)) or "none"
        raise InputError(f'{place} has no layer "{layer or "X"}". Choose one with --layer; it has: {names}.')
    return layer or "X"


def read_annotated(data: Any, reading: Reading, tree: Tree | None = None) -> Matrix:
    """``data`` is an object, or the root of a ``tree`` on disk, whose parts have the same names."""
    place = tree.location if tree else f"The {type(data).__name__}"
    if (parts := _part(data, "mod")) is None:
        return _matrix(place, data, reading.layer, tree)
    if (data.attrs.get("axis") if tree else data.axis) == 1:
        raise InputError(f"{place} shares features, not samples (axis=1). Concatenate it into one AnnData.")
    names = [*(name for name in (parts.attrs.get("mod-order", ()) if tree else ()) if name in parts), *parts]
    # A modality without the layer gives its X, so long as another has it.
    having = {name for name in names if reading.layer in _layers(parts[name])}
    matrices = {
        name: _matrix(place, parts[name], reading.layer if name in having or not having else "X", tree)
        for name in dict.fromkeys(names)
    }
    # MuData keeps copies of each modality's annotations, as "rna:group".
    obs = _axis(place, _part(data, "obs"))
    own = [name for name in obs if not name.startswith(tuple(f"{each}:" for each in names))]
    return cast(Matrix, stacked(matrices, obs[own]))


def _part(data: Any, *path: str) -> Any:
    def step(node: Any, name: str) -> Any:
        is_group = is_instance(node, "h5py.Group", "zarr.Group")
        return node.get(name) if is_group else getattr(node, name, None)

    return reduce(step, path, data)


def _layers(data: Any) -> dict[str, Any]:
    others = _part(data, "layers")
    layers = {"X": _part(data, "X"), "raw": _part(data, "raw", "X")}
    layers |= {name: others[name] for name in (() if others is None else others) if name}
    return {name: values for name, values in layers.items() if values is not None}


def _matrix(place: str | Location, data: Any, layer: str | None, tree: Tree | None) -> Matrix:
    layers = _layers(data)
    values = layers[check_layer(place, layer, layers)]
    owner = _part(data, "raw") if layer == "raw" and _part(data, "raw", "X") is not None else data
    axes = _axis(place, _part(owner, "var")), _axis(place, _part(data, "obs"))
    node = getattr(values, "group", values)  # Backed data is an array, or a sparse group, of h5py.
    if not tree and not hasattr(node, "file"):
        return Matrix.of(place, as_array(place, values.T), *axes)
    tree = tree or Tree(Location.of(node.file.filename), is_zarr=False)
    if hasattr(node, "dtype"):
        return Matrix.of(tree.location, tree.lazy(node).T, *axes)
    from anndata.io import sparse_dataset

    sparse = sparse_dataset(node)
    lazy = tree.lazy(node, sparse.shape[::-1]) if sparse.format == "csc" else tree.lazy(node, sparse.shape).T
    return Matrix.of(tree.location, lazy, *axes)


def _axis(place: object, frame: Any) -> pd.DataFrame:
    if not hasattr(frame, "index"):
        from anndata.io import read_elem

        with warnings.catch_warnings(action="ignore"):  # Of older encodings, which it reads all the same.
            frame = read_elem(frame)
    if not hasattr(frame, "index"):
        raise InputError(f"{place} predates anndata 0.7. Read it with anndata and write it again.")
    return axis(frame.index, frame.items())
