"""AnnData and MuData, in memory or on disk, turned so that variables are rows."""

import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd

from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.memory import array_rows
from dbicl.io.reading import Reading
from dbicl.io.rows import Rows
from dbicl.io.stacking import stacked
from dbicl.io.stored import StoredArray, StoredSparse, Tree, check_matrix, sample_major_rows, stored_rows
from dbicl.model.errors import InputError


def _axis(frame: pd.DataFrame) -> pd.DataFrame:
    return axis(frame.index, frame.items())


def _check_layer(place: object, layer: str | None, offered: Collection[str]) -> str:
    if (layer or "X") not in offered:
        names = ", ".join(sorted(offered)) or "none"
        raise InputError(f'{place} has no layer "{layer or "X"}". Choose one with --layer; it has: {names}.')
    return layer or "X"


def _layer_of(layer: str | None, offered: Collection[str], anywhere: Collection[str]) -> str | None:
    """A modality without the layer gives its X, so long as another has it."""
    return "X" if layer not in offered and layer in anywhere else layer


def _layers_in_memory(data: Any) -> set[str]:
    extra = {"X": data.isbacked or data.X is not None, "raw": data.raw is not None}
    return {*filter(None, data.layers), *(name for name, present in extra.items() if present)}


def anndata_rows(data: Any, reading: Reading, layer: str | None) -> Rows:
    layer = _check_layer("The AnnData", layer, _layers_in_memory(data))
    owner = data.raw if layer == "raw" and "raw" not in data.layers else data
    features, samples = _axis(owner.var), _axis(data.obs)
    in_layers = layer != "X" and layer in data.layers
    if data.isbacked and not data.is_view and not in_layers:
        tree, path = Tree(Location.of(data.filename), is_zarr=False), "X" if owner is data else "raw/X"
        with tree.open(path) as node:
            return _stored(tree, path, node, features, samples, reading)
    return array_rows(
        "The AnnData", (data.layers[layer] if in_layers else owner.X).T, reading, features, samples
    )


def mudata_rows(data: Any, reading: Reading) -> Rows:
    _check_axis("The MuData", data.axis)
    layers = {name: _layers_in_memory(each) for name, each in data.mod.items()}
    anywhere = set().union(*layers.values())
    parts = {
        name: anndata_rows(each, reading, _layer_of(reading.layer, layers[name], anywhere))
        for name, each in data.mod.items()
    }
    return stacked(parts, _shared(data.obs, parts))


def _check_axis(place: object, shared_axis: int) -> None:
    if shared_axis == 1:
        raise InputError(f"{place} shares features, not samples (axis=1). Concatenate it into one AnnData.")


def _shared(obs: pd.DataFrame, modalities: Collection[str]) -> pd.DataFrame:
    """MuData's own annotations, without the copies that it keeps of each modality's."""
    return _axis(
        obs[[name for name in obs if str(name).partition(":")[0] not in modalities or ":" not in name]]
    )


def _layers_on_disk(group: Any) -> dict[str, str]:
    paths = {name: path for name, path in (("X", "X"), ("raw", "raw/X")) if path in group}
    return paths | {name: f"layers/{name}" for name in (group["layers"] if "layers" in group else ())}  # noqa: SIM401


def _read_frame(tree: Tree, node: Any) -> pd.DataFrame:
    from anndata.io import read_elem

    with warnings.catch_warnings(action="ignore"):  # Of older encodings, which it reads all the same.
        frame = read_elem(node)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{tree.location} predates anndata 0.7. Read it with anndata and write it again.")
    return frame


def stored_anndata_rows(
    tree: Tree, group: Any, reading: Reading, layer: str | None, prefix: str = ""
) -> Rows:
    paths = _layers_on_disk(group)
    path = paths[_check_layer(tree.location, layer, paths)]
    features = _axis(_read_frame(tree, group["raw/var" if path == "raw/X" else "var"]))
    samples = _axis(_read_frame(tree, group["obs"]))
    return _stored(tree, prefix + path, group[path], features, samples, reading)


def stored_mudata_rows(tree: Tree, root: Any, reading: Reading) -> Rows:
    _check_axis(tree.location, root.attrs.get("axis", 0))
    groups = root["mod"]
    names = list(
        dict.fromkeys([*(name for name in groups.attrs.get("mod-order", ()) if name in groups), *groups])
    )
    layers = {name: _layers_on_disk(groups[name]) for name in names}
    anywhere = set().union(*layers.values())
    parts = {}
    for name in names:
        layer = _layer_of(reading.layer, layers[name], anywhere)
        parts[name] = stored_anndata_rows(tree, groups[name], reading, layer, f"mod/{name}/")
    return stacked(parts, _shared(_read_frame(tree, root["obs"]), names))


def _stored(
    tree: Tree, path: str, node: Any, features: pd.DataFrame, samples: pd.DataFrame, reading: Reading
) -> Rows:
    if hasattr(node, "dtype"):
        return sample_major_rows(StoredArray.of(tree, path, node), features, samples, reading.progress)
    n_samples, n_features = map(int, node.attrs["shape"])
    dtype = node["data"].dtype
    check_matrix(tree.location, (n_samples, n_features), dtype)
    tree.check_chunks(node)
    if node.attrs["encoding-type"] in ("csc_matrix", b"csc_matrix"):
        array = StoredSparse(tree, path, (n_features, n_samples), dtype, (1, n_samples))
        return stored_rows(array, tree.location, features, samples, reading.progress)
    array = StoredSparse(tree, path, (n_samples, n_features), dtype, (1, n_features))
    return sample_major_rows(array, features, samples, reading.progress)
