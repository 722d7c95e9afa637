"""An axis of the matrix, held as a DataFrame: the index is the labels, the columns are annotations."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, SAMPLE, SOURCE

NUMBER_KINDS = "biuf"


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


def coordinates(features: pd.DataFrame, samples: pd.DataFrame) -> xr.Coordinates:
    """Both axes as coordinates. An annotation whose name is taken gets its axis as a prefix."""
    found: dict[str, Any] = {FEATURE: (FEATURE, features.index), SAMPLE: (SAMPLE, samples.index)}
    for dim, frame in (FEATURE, features), (SAMPLE, samples):
        for name in frame:
            found[unused(f"{dim}_{name}", found) if name in found else name] = dim, plain(frame[name])
    return xr.Coordinates(found)


def labelled(values: Any, features: pd.DataFrame, samples: pd.DataFrame, source: str) -> xr.DataArray:
    return xr.DataArray(values, coordinates(features, samples), (FEATURE, SAMPLE), attrs={SOURCE: source})
