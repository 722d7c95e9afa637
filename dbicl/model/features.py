"""Finding features by label or symbol: those that a user names, and those of another matrix."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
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


class FeatureNames:
    """A matrix's rows under each of their names. Case is ignored only for a name that matches nothing."""

    def __init__(self, axes: xr.DataArray | xr.Dataset) -> None:
        self.labels = axes[FEATURE].values
        self.exact: dict[str, list[int]] = defaultdict(list)
        self.folded: dict[str, list[int]] = defaultdict(list)
        for row, names in enumerate(_names_of(axes, slice(None))):
            for name in names:
                self.exact[name].append(row)
                self.folded[name.casefold()].append(row)

    def rows(self, names: list[str], among: Array | None = None) -> list[int]:
        """Those that have any of these names. ``among`` flags the rows that may."""
        for table, keys in (self.exact, names), (self.folded, map(str.casefold, names)):
            if found := {row for key in keys for row in table.get(key, ()) if among is None or among[row]}:
                return sorted(found)
        return []

    def locate(self, option: str, names: Any) -> Iterator[list[int]]:
        """The rows of each name that the user gave for ``option``."""
        for name in listed(names):
            if not (rows := self.rows([bare(name)])):
                raise InputError(
                    f'{option} names "{name}", which is no feature\'s label or symbol. '
                    f'The labels look like "{self.labels[0]}".'
                )
            yield rows


def locate_features(option: str, names: Any, axes: xr.DataArray | xr.Dataset) -> Array:
    """Rising positions of every row that has one of these labels or symbols."""
    if not (rows := list(FeatureNames(axes).locate(option, names))):
        raise InputError(f"{option} names no feature.")
    return np.unique(np.concatenate(rows))


def match_features(ours: xr.Dataset, rows: Array, theirs: xr.Dataset) -> list[list[int]]:
    """For each of our ``rows``, the rows of ``theirs`` with its label, or failing that with its symbol.

    A gene may have several, as probes do, or none. If both have assays, it is matched within its own.
    """
    labels, others = ours.get_index(FEATURE), theirs.get_index(FEATURE)
    own, other = (annotations(axes, FEATURE).get(MODALITY, np.empty(0)) for axes in (ours, theirs))
    assays = {name: other == name for name in set(own)} if set(own) & set(other) else {}
    is_same = labels.equals(others) and (not assays or np.array_equal(own, other))
    if is_same or (len(labels) == len(others) and is_unlabelled(labels) != is_unlabelled(others)):
        return [[row] for row in rows.tolist()]
    if is_unlabelled(labels) or is_unlabelled(others):
        raise InputError(
            f"The matrix has {len(others):,} features and the result's had {len(labels):,}, and one "
            "has no labels to match by. Label both. If samples are its rows, open it with transpose=True."
        )
    offered, matches = FeatureNames(theirs), []
    for row, names in zip(rows, _names_of(ours, rows), strict=True):
        among = assays[own[row]] if assays else None
        found = offered.rows([name for name in names if name not in NO_NAME], among)
        matches.append([each for each in found if bare(offered.labels[each]) == names[0]] or found)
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


def _names_of(axes: xr.DataArray | xr.Dataset, rows: Array | slice) -> Iterator[list[str]]:
    """For each row its label, then its symbol, then the genes in those."""
    columns = [axes[key].values[rows].tolist() for key in (FEATURE, SYMBOL) if key in axes.coords]
    for texts in zip(*columns, strict=True):
        joined = (text for text in texts if _SEPARATOR.search(str(text)))
        yield [*map(bare, texts), *(gene for text in joined for gene in genes_in(text))]
