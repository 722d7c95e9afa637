"""Finding a result's features and samples by name, and in a matrix."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE, SYMBOL

MOST_LEVELS = 14
"""As many as colours can tell apart."""


def listed(names: Any) -> list[Any]:
    """None, one name or several, as a list."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [] if names is None else [names]


def annotations(labelled: xr.Dataset | xr.DataArray, dim: str) -> dict[str, Array]:
    """The coordinates along ``dim``, other than its labels."""
    along = ((name, coord) for name, coord in labelled.coords.items() if coord.dims == (dim,))
    return {str(name): coord.values for name, coord in along if name != dim}


def sample_annotations(
    labelled: xr.Dataset | xr.DataArray, names: str | Sequence[str] | None
) -> dict[str, Array]:
    """The named ones, or else all that could tell groups of samples apart."""
    found = annotations(labelled, SAMPLE)
    if names is None:
        return {name: values for name, values in found.items() if _is_informative(values)}
    names = listed(names)
    for name in (each for each in names if each not in found):
        cure = (
            f"They have: {', '.join(found)}." if found else "Join a sample sheet with samples= (--samples)."
        )
        raise InputError(f"The samples have no annotation {name!r}. {cure}")
    return {name: found[name] for name in names}


def places_of(ours: pd.Index, theirs: pd.Index) -> Array | None:
    """Where each of our labels is among theirs, if both have just the same ones, in any order."""
    if ours.equals(theirs):
        return np.arange(len(ours))
    if len(ours) != len(theirs) or not theirs.is_unique or is_unlabelled(ours) or is_unlabelled(theirs):
        return None
    places = match_labels(ours, theirs)
    return places if (places >= 0).all() else None


def with_annotations_of(matrix: xr.DataArray, axes: xr.Dataset) -> xr.Dataset:
    """``axes`` with the matrix's sample annotations, if both have the same samples."""
    places = places_of(axes.get_index(SAMPLE), matrix.get_index(SAMPLE))
    known = {} if places is None else annotations(matrix, SAMPLE)
    return axes.assign_coords({name: (SAMPLE, each[places]) for name, each in known.items()})


def is_known(values: Array) -> Array:
    return np.asarray(~pd.isna(values) & (values != ""))


def _is_informative(values: Array) -> bool:
    counts = pd.Series(values[is_known(values)]).value_counts()
    return len(counts) > 1 and (
        values.dtype.kind in "iuf" or bool(counts[counts > 1].sum() * 2 >= counts.sum())
    )


def display_names(labelled: xr.Dataset | xr.DataArray, rows: Array | slice = slice(None)) -> list[str]:
    """Each feature's symbol, or its label where it has none."""
    labels = labelled[FEATURE].values[rows]
    symbols = annotations(labelled, FEATURE).get(SYMBOL)
    if symbols is None:
        return [str(label) for label in labels]
    return [str(symbol or label) for symbol, label in zip(symbols[rows], labels, strict=True)]


def naming_annotation(axes: xr.Dataset) -> str | None:
    """The first that has too many levels for a legend, such as the tissue."""
    for name, values in sample_annotations(axes, None).items():
        if values.dtype.kind not in "biuf" and len(pd.unique(values[is_known(values)])) > MOST_LEVELS:
            return name
    return None


def sample_names(axes: xr.Dataset, cols: Array) -> list[str]:
    """Each sample's label, followed by its level of the naming annotation, if there is one."""
    labels = [str(label) for label in axes[SAMPLE].values[cols]]
    if (name := naming_annotation(axes)) is None:
        return labels
    pairs = zip(labels, axes[name].values[cols], strict=True)
    return [f"{label} ({value})" if value else label for label, value in pairs]


def locate_sample(name: Any, axes: xr.Dataset) -> Array:
    found = np.flatnonzero(axes.get_index(SAMPLE).astype(str) == str(name))
    if not len(found):
        raise InputError(f"The matrix has no sample named {name!r}. Check its spelling and case.")
    return found


def cut(matrix: xr.DataArray, axes: xr.Dataset, rows: Array, cols: Array) -> xr.DataArray:
    """The cells of ``matrix`` that the positions ``rows`` and ``cols`` of ``axes`` stand for."""
    block = matrix
    for dim, positions in (FEATURE, rows), (SAMPLE, cols):
        block = block.isel({dim: _locate(axes.get_index(dim), matrix.get_index(dim), positions, dim)})
    # The result may know annotations that this copy of the matrix lacks, such as a sample sheet's.
    known = axes.isel({FEATURE: rows, SAMPLE: cols}).coords
    lacking = [name for name in known if name not in block.coords]
    lacking += [dim for dim in (FEATURE, SAMPLE) if is_unlabelled(matrix.get_index(dim))]
    return block.assign_coords({name: (known[name].dims, known[name].values) for name in lacking})


def aligned(matrix: xr.DataArray, axes: xr.Dataset) -> xr.DataArray:
    """``matrix``, with the features and samples of ``axes`` in their order."""
    if all(matrix.get_index(dim).equals(axes.get_index(dim)) for dim in (FEATURE, SAMPLE)):
        return matrix
    return cut(matrix, axes, np.arange(axes.sizes[FEATURE]), np.arange(axes.sizes[SAMPLE]))


def is_unlabelled(labels: pd.Index) -> bool:
    return labels.dtype.kind in "iu" and bool(labels.equals(pd.RangeIndex(len(labels))))


def _locate(ours: pd.Index, theirs: pd.Index, positions: Array, dim: str) -> Array:
    wanted = ours[positions]
    if len(ours) == len(theirs) and wanted.equals(theirs[positions]):
        return positions
    if any(
        is_unlabelled(one) and (other.dtype.kind not in "iu" or is_unlabelled(other))
        for one, other in ((ours, theirs), (theirs, ours))
    ):
        if len(ours) == len(theirs):
            return positions
        raise InputError(
            f"The matrix has {len(theirs):,} {dim}s, but the result came from one with {len(ours):,}, "
            "and there are no labels to match by. Pass the matrix that was searched."
        )
    wanted, theirs = wanted.astype(str), theirs.astype(str)
    single = np.flatnonzero(~theirs.duplicated(keep=False))
    found = theirs[single].get_indexer(wanted)
    if (found < 0).any():
        label = wanted[found < 0][0]
        cause = "repeats" if label in theirs else "lacks"
        raise InputError(f"The matrix {cause} the {dim} {label!r}. Pass the matrix that was searched.")
    located: Array = single[found]
    return located


def match_labels(known: pd.Index, here: pd.Index) -> Array:
    """Where each known label is, or -1. Repeats pair up in order, and an axis without labels by position."""
    if is_unlabelled(known) or is_unlabelled(here):
        if len(known) == len(here):
            return np.arange(len(known))
        if is_unlabelled(known) and is_unlabelled(here):
            return np.full(len(known), -1)
    return np.asarray(_numbered(here).get_indexer(_numbered(known)))


def _numbered(labels: pd.Index) -> pd.MultiIndex:
    names = pd.Series(labels.astype(str))
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
