"""An axis of the matrix, held as a DataFrame: the index is the labels, the columns are annotations."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SOURCE, SYMBOL

NUMBER_KINDS = "biuf"
MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none")
"""What means a missing number, in upper or lower case."""
UNSETTLED = pd.StringDtype("pyarrow")
"""The type of an annotation from a text file until all its cells have been seen."""
TEXT = pd.ArrowDtype(pa.large_string())
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?"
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
    found: dict[str, Any] = {
        FEATURE: (FEATURE, _index(features.index)),
        SAMPLE: (SAMPLE, _index(samples.index)),
    }
    for dim, frame, reserved in (FEATURE, features, ()), (SAMPLE, samples, _SPELLINGS):
        for name in frame:
            free = unused(f"{dim}_{name}", found) if name in found or name in reserved else name
            found[free] = _variable((dim,), plain(frame[name]))
    return xr.Coordinates(found)


def _index(labels: pd.Index) -> pd.Index:
    """A table's labels stay in Arrow until here, where they take a quarter of the memory."""
    is_plain = isinstance(labels, pd.RangeIndex) or labels.dtype.kind in NUMBER_KINDS
    return labels.rename(None) if is_plain else pd.Index(as_text(labels), copy=False)


def labelled(values: Any, features: pd.DataFrame, samples: pd.DataFrame, source: str) -> xr.DataArray:
    variable = _variable((FEATURE, SAMPLE), values)
    matrix = xr.Dataset({None: variable}, coordinates(features, samples))[None]
    matrix.attrs[SOURCE] = source
    return matrix


def _variable(dims: tuple[str, ...], values: Any) -> xr.Variable:
    # xarray's usual path imports dask.array to check a type, which costs a third of a second.
    return xr.Variable(dims, values, fastpath=True)


def settled(frame: pd.DataFrame) -> pd.DataFrame:
    """Make numbers of the annotations that were read as text and hold nothing but numbers."""
    unsettled = [name for name, dtype in frame.dtypes.items() if dtype == UNSETTLED]
    return frame.assign(**{name: _numbers_or_text(frame[name]) for name in unsettled}) if unsettled else frame


def _numbers_or_text(cells: pd.Series) -> Any:
    present = ~cells.str.lower().isin(MISSING)
    # A leading zero, or more digits than a float holds, makes an identifier.
    if not present.any() or not cells[present].str.fullmatch(_PLAIN_NUMBER).all():
        return cells.array.astype(TEXT)
    whole = present.all() and cells.str.fullmatch(r"-?\d+").all()
    return np.asarray(
        cells.where(present, "nan").astype("int64[pyarrow]" if whole else "float64[pyarrow]"),
        np.int64 if whole else float,
    )
