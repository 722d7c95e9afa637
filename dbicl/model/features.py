"""Finding features by label or symbol: those that a user names, and those of another matrix."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import annotations, is_unlabelled, listed
from dbicl.model.matrix import FEATURE, MODALITY, SYMBOL

NO_NAME = ("", "---", "?", "NA", "nan", "None")
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d{11})\.\d+(?:_PAR_Y)?$")
_SEPARATOR = re.compile(r"///|;|\|")
"""GEO joins a probe's genes by ///, MaxQuant a group's by ;, and TCGA a symbol to its id by |."""


def bare(name: Any) -> str:
    """Without surrounding space, or Ensembl's version."""
    text = str(name).strip()
    return _ENSEMBL_VERSION.sub(r"\1", text) if text.startswith("ENS") else text


def genes_in(name: Any) -> list[str]:
    """The genes that one label or symbol names."""
    return [gene for gene in map(bare, _SEPARATOR.split(str(name))) if gene not in NO_NAME]


def rows_named(option: str, names: Any, axes: xr.DataArray | xr.Dataset) -> list[list[int]]:
    """For each name that the user gave for ``option``, the rows with that label or symbol."""
    wanted = [[bare(name)] for name in listed(names)]
    found = list(map(_closest, wanted, _look_up(wanted, axes))) if wanted else []
    for (name,), rows in zip(wanted, found, strict=True):
        if not rows:
            raise InputError(
                f'{option} names "{name}", which is no feature\'s label or symbol. '
                f'The labels look like "{axes[FEATURE].values[0]}".'
            )
    return found


def locate_features(option: str, names: Any, axes: xr.DataArray | xr.Dataset) -> Array:
    """Rising positions of every row that has one of these labels or symbols."""
    if not (rows := rows_named(option, names, axes)):
        raise InputError(f"{option} names no feature.")
    return np.unique(np.concatenate(rows))


def match_features(ours: xr.Dataset, rows: Array, theirs: xr.Dataset) -> list[list[int]]:
    """For each of our ``rows``, the rows of ``theirs`` with its label, or failing that with its symbol.

    A gene may have several, as probes do, or none. If both have assays, it is matched within its own.
    """
    if _labels_mislead(ours, theirs):
        ours, theirs = (axes.assign_coords({FEATURE: axes[SYMBOL].values}) for axes in (ours, theirs))
    labels, others = ours.get_index(FEATURE), theirs.get_index(FEATURE)
    own, other = (annotations(axes, FEATURE).get(MODALITY, np.empty(0)) for axes in (ours, theirs))
    by_assay = not set(own).isdisjoint(other)
    is_same = labels.equals(others) and (not by_assay or np.array_equal(own, other))
    if is_same or (len(labels) == len(others) and is_unlabelled(labels) != is_unlabelled(others)):
        return [[row] for row in rows.tolist()]
    if is_unlabelled(labels) or is_unlabelled(others):
        raise InputError(
            f"The matrix has {len(others):,} features and the result's had {len(labels):,}, and one "
            "has no labels to match by. Label both. If samples are its rows, open it with transpose=True."
        )
    wanted = [[name for name in names if name not in NO_NAME] for names in _names_of(ours, rows)]
    offered, matches = theirs[FEATURE].values, []
    for row, names, near in zip(rows, wanted, _look_up(wanted, theirs), strict=True):
        found = _closest(names, [pair for pair in near if not by_assay or other[pair[1]] == own[row]])
        matches.append([each for each in found if bare(offered[each]) == bare(labels[row])] or found)
    if matches and not any(matches):
        if others.isin(labels).any():
            raise InputError(
                f'The matrix has none of the biclusters\' features, such as "{labels[rows[0]]}".'
            )
        raise InputError(
            f'No feature label is in both matrices, and no symbol: one has "{labels[rows[0]]}", and the '
            f'other "{others[0]}". Give both the same kind of label. If samples are rows, transpose it.'
        )
    return matches


def _labels_mislead(ours: xr.Dataset, theirs: xr.Dataset) -> bool:
    """Two platforms may both number their probes from 1. Then a label has another symbol in each."""
    if not all(SYMBOL in axes.coords for axes in (ours, theirs)):
        return False
    own, other = (
        pd.Series(axes[SYMBOL].values, axes.get_index(FEATURE).astype(str)).astype(str).str.upper()
        for axes in (ours, theirs)
    )
    own = own[own.isin(set(other) - {name.upper() for name in NO_NAME})]
    if is_unlabelled(ours.get_index(FEATURE)) != is_unlabelled(theirs.get_index(FEATURE)):
        return not own.empty
    beside = other[~other.index.duplicated()].reindex(own.index)
    return bool(2 * (own == beside).sum() < beside.count())


def _folded(name: str) -> str:
    """R turns HLA-DRA into HLA.DRA, and Seurat turns underscores into hyphens."""
    return name.casefold().replace(".", "-").replace("_", "-")


def _look_up(wanted: list[list[str]], axes: xr.DataArray | xr.Dataset) -> list[list[tuple[str, int]]]:
    """For each list of names, the names and rows that match any of them, however they are written."""
    alike: dict[str, list[tuple[str, int]]] = {_folded(name): [] for names in wanted for name in names}
    for row, names in enumerate(_names_of(axes, slice(None))):
        for name in names:
            if (key := _folded(name)) in alike:
                alike[key].append((name, row))
    return [[pair for name in names for pair in alike[_folded(name)]] for names in wanted]


def _closest(names: list[str], near: list[tuple[str, int]]) -> list[int]:
    """Spelling is ignored only where nothing matches exactly, as Tp53 and TP53 may both be rows."""
    return sorted({row for name, row in near if name in names} or {row for _, row in near})


def _names_of(axes: xr.DataArray | xr.Dataset, rows: Array | slice) -> Iterator[list[str]]:
    """For each row its label, then its symbol, then the genes in those."""
    columns = [axes[key].values[rows].tolist() for key in (FEATURE, SYMBOL) if key in axes.coords]
    for texts in zip(*columns, strict=True):
        joined = (text for text in texts if _SEPARATOR.search(str(text)))
        yield [*map(bare, texts), *(gene for text in joined for gene in genes_in(text))]
