"""An axis of the matrix, held as a DataFrame: the index is the labels, the columns are annotations."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SOURCE, SYMBOL

NUMBER_KINDS = "biuf"
_SPELLINGS = {
    SYMBOL: (
        *("symbol", "genesymbol", "genesymbols", "hugosymbol", "hgncsymbol", "mgisymbol", "prgenesymbol"),
        *("genename", "externalgenename", "featurename"),
    ),
    MODALITY: ("modality",),
}


def as_text(values: Any) -> Array:
    """Python strings, where a missing value is the empty string."""
    items = np.asarray(values, object)
    if pd.api.types.infer_dtype(items, skipna=False) == "string":
        return items
    texts = np.array([each.decode() if isinstance(each, bytes) else str(each) for each in items], object)
    texts[pd.isna(items)] = ""
    return texts


def plain(values: Any) -> Array:
    """Numbers or text, the two kinds that a label or an annotation can be."""
    if values.dtype.kind not in NUMBER_KINDS:
        return as_text(values)
    if isinstance(values.dtype, np.dtype) or not values.isna().any():
        return np.asarray(values, getattr(values.dtype, "numpy_dtype", None))
    return np.asarray(values.to_numpy(float, na_value=np.nan))


def unused(name: str, taken: Collection[str]) -> str:
    number, chosen = 1, name
    while chosen in taken:
        number += 1
        chosen = f"{name}_{number}"
    return chosen


def axis(labels: Any, annotations: Iterable[tuple[Any, Any]] = ()) -> pd.DataFrame:
    """An axis from its labels, or from their number where it has none."""
    index = pd.RangeIndex(labels) if isinstance(labels, int) else labels
    if isinstance(index, pd.MultiIndex):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        named = [(level.name or f"level_{place}", level) for place, level in enumerate(levels)]
        annotations = [*named, *annotations]
        index = ["_".join(map(str, parts)) for parts in index]
    if not isinstance(index, pd.RangeIndex):
        index = pd.Index(plain(index) if hasattr(index, "dtype") else as_text(index))
    columns: dict[str, Array] = {}
    for name, values in annotations:
        columns[unused(str(name), columns)] = plain(values)
    return pd.DataFrame(columns, index=index) if columns else pd.DataFrame(index=index)


def axis_of(labelled: xr.DataArray | xr.Dataset, dim: Any) -> pd.DataFrame:
    index = labelled.get_index(dim)
    own = {dim, *index.names}
    along = [(name, each) for name, each in labelled.coords.items() if each.dims == (dim,)]
    return axis(index, [(name, each.values) for name, each in along if name not in own])


def tenx_features(columns: Sequence[Any]) -> pd.DataFrame:
    """From 10x's id, name and type. Where there are several types, each is a modality."""
    several = len(columns) > 2 and len(set(columns[2])) > 1
    return axis(columns[0], zip((SYMBOL, MODALITY if several else "feature_type"), columns[1:], strict=False))


def with_standard_names(features: pd.DataFrame) -> pd.DataFrame:
    """Give gene symbols and modalities the names that the rest of dbicl looks for."""
    names = {re.sub(r"[\W_]", "", name.lower()): name for name in reversed(features.columns)}
    for standard, spellings in _SPELLINGS.items():
        found = [names[each] for each in spellings if each in names]
        if found and standard not in features:
            features = features.rename(columns={found[0]: standard})
    return features


def coordinates(features: pd.DataFrame, samples: pd.DataFrame) -> xr.Coordinates:
    """Both axes as coordinates. An annotation whose name is taken gets its axis as a prefix."""
    found: dict[str, Any] = {FEATURE: (FEATURE, _index(features)), SAMPLE: (SAMPLE, _index(samples))}
    for dim, frame, reserved in (FEATURE, features, ()), (SAMPLE, samples, _SPELLINGS):
        for name in frame:
            free = unused(f"{dim}_{name}", found) if name in found or name in reserved else name
            found[free] = _variable((dim,), plain(frame[name]))
    return xr.Coordinates(found)


def _index(frame: pd.DataFrame) -> pd.Index:
    """A table's labels stay in Arrow until here, where they take a quarter of the memory."""
    labels = frame.index.rename(None)
    return labels if labels.dtype.kind in NUMBER_KINDS else pd.Index(as_text(labels), copy=False)


def labelled(values: Any, features: pd.DataFrame, samples: pd.DataFrame, source: str) -> xr.DataArray:
    variable = _variable((FEATURE, SAMPLE), values)
    matrix = xr.Dataset({None: variable}, coordinates(features, samples))[None]
    matrix.attrs[SOURCE] = source
    return matrix


def _variable(dims: tuple[str, ...], values: Any) -> xr.Variable:
    # xarray's usual path imports dask.array to check a type, which costs a third of a second.
    return xr.Variable(dims, values, fastpath=True)
