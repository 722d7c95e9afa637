"""AnnData and MuData, in memory or on disk, turned so that variables are rows."""

import warnings
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, cast

import pandas as pd

from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.memory import read_array
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix
from dbicl.io.stacking import stacked
from dbicl.io.stored import Tree, stored_matrix
from dbicl.model.errors import InputError

Layers = Mapping[str, Callable[[], Matrix]]


def is_annotated(root: Any) -> bool:
    """A NetCDF file or an xarray store may have dimensions called obs and var."""
    return "obs" in root and ("mod" in root or ("var" in root and not _is_dimension(root["obs"])))


def _is_dimension(node: Any) -> bool:
    return hasattr(node, "dtype") and not node.dtype.names


def check_layer(place: object, layer: str | None, offered: Collection[str]) -> str:
    if (layer or "X") not in offered:
        names = ", ".join(sorted(offered)) or "none"
        raise InputError(f'{place} has no layer "{layer or "X"}". Choose one with --layer; it has: {names}.')
    return layer or "X"


def read_annotated(data: Any, reading: Reading) -> Matrix:
    place = f"The {type(data).__name__}"
    if not hasattr(data, "mod"):
        return _chosen(place, _layers_in_memory(data), reading.layer)
    modalities = {name: _layers_in_memory(each) for name, each in data.mod.items()}
    return _stacked(place, modalities, data.obs, data.axis, reading.layer)


def read_stored_annotated(tree: Tree, root: Any, reading: Reading) -> Matrix:
    if "mod" not in root:
        return _chosen(tree.location, _layers_on_disk(tree, root), reading.layer)
    groups = root["mod"]
    names = [*(name for name in groups.attrs.get("mod-order", ()) if name in groups), *groups]
    modalities = {name: _layers_on_disk(tree, groups[name]) for name in dict.fromkeys(names)}
    obs = _read_frame(tree, root["obs"])
    return _stacked(tree.location, modalities, obs, root.attrs.get("axis", 0), reading.layer)


def _chosen(place: object, layers: Layers, layer: str | None) -> Matrix:
    return layers[check_layer(place, layer, layers)]()


def _stacked(
    place: object, modalities: Mapping[str, Layers], obs: pd.DataFrame, shared_axis: int, layer: str | None
) -> Matrix:
    """A modality without the layer gives its X, so long as another has it."""
    if shared_axis == 1:
        raise InputError(f"{place} shares features, not samples (axis=1). Concatenate it into one AnnData.")
    is_somewhere = any(layer in layers for layers in modalities.values())
    parts = {
        name: _chosen(place, layers, "X" if is_somewhere and layer not in layers else layer)
        for name, layers in modalities.items()
    }
    # MuData keeps copies of each modality's annotations, as "rna:group".
    own = [name for name in obs if str(name).partition(":")[0] not in modalities or ":" not in name]
    return cast(Matrix, stacked(parts, _axis(obs[own])))


def _axis(frame: pd.DataFrame) -> pd.DataFrame:
    return axis(frame.index, frame.items())


def _layers_in_memory(data: Any) -> Layers:
    def read(owner: Any, values: Any) -> Matrix:
        axes = _axis(owner.var), _axis(data.obs)
        node = getattr(values, "group", values)  # Backed data is an array, or a sparse group, of h5py.
        if not hasattr(node, "file"):
            return read_array("The AnnData", values.T, *axes)
        tree = Tree(Location.of(node.file.filename), is_zarr=False)
        return stored_matrix(tree.location, _lazy(tree, node), *axes)

    layers: dict[str, Callable[[], Matrix]] = {}
    if data.isbacked or data.X is not None:
        layers["X"] = lambda: read(data, data.X)
    if data.raw is not None:
        layers["raw"] = lambda: read(data.raw, data.raw.X)
    return layers | {name: partial(read, data, values) for name, values in data.layers.items() if name}


def _layers_on_disk(tree: Tree, group: Any) -> Layers:
    def read(path: str) -> Matrix:
        frames = (_read_frame(tree, group[each]) for each in ("raw/var" if path == "raw/X" else "var", "obs"))
        return stored_matrix(tree.location, _lazy(tree, group[path]), *map(_axis, frames))

    paths = {name: path for name, path in (("X", "X"), ("raw", "raw/X")) if path in group}
    paths |= {name: f"layers/{name}" for name in (group["layers"] if "layers" in group else ())}  # noqa: SIM401
    return {name: partial(read, path) for name, path in paths.items()}


def _read_frame(tree: Tree, node: Any) -> pd.DataFrame:
    from anndata.io import read_elem

    with warnings.catch_warnings(action="ignore"):  # Of older encodings, which it reads all the same.
        frame = read_elem(node)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{tree.location} predates anndata 0.7. Read it with anndata and write it again.")
    return frame


def _lazy(tree: Tree, node: Any) -> Any:
    if hasattr(node, "dtype"):
        return tree.lazy(node).T
    from anndata.io import sparse_dataset

    sparse = sparse_dataset(node)
    return tree.lazy(node, sparse.shape[::-1]) if sparse.format == "csc" else tree.lazy(node, sparse.shape).T
