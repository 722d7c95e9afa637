"""A result as tables and matrices of who belongs to what."""

from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text
from dbicl.io.reading import some_of
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SYMBOL
from dbicl.result.biclusters import Biclusters


def names_of(result: Biclusters) -> list[str]:
    return [f"BC{number:03d}" for number in result.ids.tolist()]


def feature_annotation(result: Biclusters, name: str) -> Array | None:
    return result.axes[name].values if name in annotations(result.axes, FEATURE) else None


def members(result: Biclusters) -> pd.DataFrame:
    """One line for each feature and each sample of each bicluster, the samples in pattern order."""
    rows, cols = result.row_indices, result.col_indices

    owners = np.repeat(np.tile(np.arange(len(result)), 2), np.concatenate([result.n_rows, result.n_cols]))
    order = np.argsort(owners, kind="stable")
    is_feature = order < len(rows)

    def both(of_rows: Array, of_cols: Array) -> Array:
        return np.asarray(np.concatenate([of_rows, of_cols])[order])

    levels = both(np.zeros(len(rows), np.int32), result.col_levels)
    columns = {
        "bicluster": result.ids[owners[order]],
        "axis": np.array([SAMPLE, FEATURE], object)[is_feature.astype(np.intp)],
        "label": both(as_text(result.axes[FEATURE].values[rows]), as_text(result.axes[SAMPLE].values[cols])),
        "position": both(rows, cols),
        "sign": both(result.row_signs, result.col_signs),
        "level": pd.arrays.IntegerArray(levels, is_feature),
    }
    for name in SYMBOL, MODALITY:
        if (values := feature_annotation(result, name)) is not None:
            columns[name] = both(as_text(values[rows]), np.full(len(cols), "", object))
    columns["weight"] = both(result.row_weights, np.full(len(cols), np.nan, np.float32))
    return pd.DataFrame(columns, copy=False)


def by_name(result: Biclusters, table: pd.DataFrame) -> pd.DataFrame:
    """A table of samples by bicluster ids, with the names and text labels that other tools need."""
    return pd.DataFrame(table.to_numpy(), pd.Index(as_text(table.index), name=SAMPLE), names_of(result))


def for_varm(result: Biclusters, data: Any, modality: str | None) -> pd.DataFrame:
    signs = np.zeros((result.matrix_shape[0], len(result)), np.int8)
    signs[result.row_indices, np.repeat(np.arange(len(result)), result.n_rows)] = result.row_signs
    frame = pd.DataFrame(signs, as_text(result.axes[FEATURE].values), names_of(result))
    if modality is not None:
        modalities = feature_annotation(result, MODALITY)
        if modalities is None or modality not in modalities:
            known = some_of(result.modalities().columns, 10)
            raise InputError(f'The result has no modality "{modality}". It has: {known or "none"}.')
        frame = frame[modalities == modality]
    return frame if data is None else _aligned(frame, data.var_names, "var_names", 0)


def for_obsm(result: Biclusters, data: Any) -> pd.DataFrame:
    from_data = result.sample_activity is None and getattr(data, "X", None) is not None
    levels = result.activity(data if from_data else None)
    frame = by_name(result, levels).rename_axis(None)
    return frame if data is None else _aligned(frame, data.obs_names, "obs_names", np.nan)


def _aligned(frame: pd.DataFrame, names: pd.Index, what: str, absent: float) -> pd.DataFrame:
    if frame.index.equals(names):
        return frame.set_axis(names)
    if not frame.index.is_unique:
        repeated = some_of(frame.index[frame.index.duplicated()].unique())
        raise InputError(
            f"The labels {repeated} repeat, so {what} cannot be matched. "
            "Pass the data that was searched, or a modality."
        )
    if not names.isin(frame.index).any():
        raise InputError(f"None of the {what} ({some_of(names)}) is in the result ({some_of(frame.index)}).")
    return frame.reindex(names, fill_value=absent)
