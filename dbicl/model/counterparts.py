"""Which rows of another matrix measure the same genes as a result's rows."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import SYMBOL_SEPARATOR, annotations, is_known, is_unlabelled
from dbicl.model.matrix import FEATURE, MODALITY, SYMBOL
from dbicl.model.ragged import Ragged, offsets

ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d{11})\.\d+(?:_PAR_Y)?$")
NO_NAME = ("", "---", "?", "NA", "nan")


def counterparts(ours: xr.Dataset, rows: Array, theirs: xr.Dataset) -> Ragged:
    """For each of our ``rows``, the rows of ``theirs`` with its label, or failing that with its symbol.

    A gene may have several, as probes do, or none. Case is ignored only for a name that matches nothing.
    """
    labels, others = ours.get_index(FEATURE), theirs.get_index(FEATURE)
    own, other = (annotations(axes, FEATURE).get(MODALITY) for axes in (ours, theirs))
    by_assay = own is not None and other is not None and not set(own).isdisjoint(other)
    if len(labels) == len(others) and (
        (labels.equals(others) and (not by_assay or np.array_equal(np.asarray(own), np.asarray(other))))
        or (is_unlabelled(labels) != is_unlabelled(others))
    ):
        return Ragged(np.arange(len(rows) + 1), rows)
    if is_unlabelled(labels) or is_unlabelled(others):
        raise InputError(
            f"The matrix has {len(others):,} features and the result's had {len(labels):,}, and one "
            "has no labels to match by. Label both. If samples are its rows, open it with transpose=True."
        )
    wanted, offered = _names(ours, rows, by_assay), _names(theirs, np.arange(len(others)), by_assay)
    pairs = [pd.DataFrame({"row_x": [], "row_y": []}, dtype=np.int64)]
    for mine, yours in _attempts(wanted, offered):
        left = mine[~mine["row"].isin(pd.concat(pairs)["row_x"])]
        pairs.append(left.merge(yours, on=["name", "assay"])[["row_x", "row_y"]])
    matched = pd.concat(pairs).drop_duplicates().sort_values(["row_x", "row_y"])
    if len(rows) and matched.empty:
        raise InputError(
            f'No feature label is in both matrices, and no symbol: one has "{labels[rows[0]]}", and the '
            f'other "{others[0]}". Give both the same kind of label. If samples are rows, transpose it.'
        )
    return Ragged(offsets(np.bincount(matched["row_x"], minlength=len(rows))), matched["row_y"].to_numpy())


def _attempts(wanted: pd.DataFrame, offered: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    def by_label(names: pd.DataFrame) -> pd.DataFrame:
        return names[names["is_label"]]

    def folded(names: pd.DataFrame) -> pd.DataFrame:
        return names.assign(name=names["name"].str.casefold())

    yield by_label(wanted), by_label(offered)
    yield wanted, offered
    yield folded(wanted), folded(offered)


def _names(axes: xr.Dataset, rows: Array, by_assay: bool) -> pd.DataFrame:
    """A line for each name of each of ``rows``, which are numbered from 0."""
    known = annotations(axes, FEATURE)
    labels = pd.Series(axes[FEATURE].values[rows]).astype(str).str.strip()
    names = [labels.str.replace(ENSEMBL_VERSION, r"\1", regex=True)]
    composite = [labels[labels.str.contains(SYMBOL_SEPARATOR)]]
    if SYMBOL in known:
        composite.append(pd.Series(known[SYMBOL][rows])[is_known(known[SYMBOL][rows])].astype(str))
    names += [each.str.split(SYMBOL_SEPARATOR).explode().astype(str).str.strip() for each in composite]
    joined = pd.concat(names)
    frame = pd.DataFrame({"row": joined.index, "name": joined.to_numpy(object)})
    frame["is_label"] = frame.index < len(rows)
    frame["assay"] = known[MODALITY][rows][frame["row"]] if by_assay else ""
    return frame[frame["name"].notna() & ~frame["name"].isin(NO_NAME)]
