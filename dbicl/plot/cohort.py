"""The samples that a figure shows: their annotations and names, and the biclusters' activity in them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from dbicl.io.matrix import open_matrix
from dbicl.io.sample_sheet import join_samples
from dbicl.model.display import shorten
from dbicl.model.matching import annotations
from dbicl.model.matrix import SAMPLE, axes_of
from dbicl.result.biclusters import Biclusters


def annotated(axes: xr.Dataset, matrix: xr.DataArray | None, sheet: Any) -> xr.Dataset:
    """A result's axes, with what a matrix of the same samples and a sample sheet add to them."""
    if matrix is not None and axes.get_index(SAMPLE).equals(matrix.get_index(SAMPLE)):
        added = {name: (SAMPLE, values) for name, values in annotations(matrix, SAMPLE).items()}
        axes = axes.assign_coords(added)
    return axes if sheet is None else join_samples(axes, sheet)


def scored(result: Biclusters, data: Any, sheet: Any) -> tuple[pd.DataFrame, xr.Dataset]:
    """The activity in the samples of ``data``, or else in those that were searched, and those samples."""
    matrix = None if data is None else open_matrix(data)
    is_other = matrix is not None and not result.axes.get_index(SAMPLE).equals(matrix.get_index(SAMPLE))
    axes = annotated(axes_of(matrix) if matrix is not None and is_other else result.axes, matrix, sheet)
    return result.activity(matrix), axes


def short_names(names: Sequence[str], longest: int) -> list[str]:
    """Names of at most ``longest`` characters where they can be, and as distinct as they came."""
    names = [shorten(name, len(name)) for name in names]
    distinct = list(dict.fromkeys(names))
    if max(map(len, names), default=0) <= longest:
        return names
    if len(distinct) > 1:
        # What all share tells none apart. A few of its characters stay, so that a number keeps its zeros.
        head = max(0, _shared(distinct) - 3)
        tail = max(0, _shared([name[head:][::-1] for name in distinct]) - 3)
        names = ["…" * bool(head) + name[head : len(name) - tail] + "…" * bool(tail) for name in names]
    for length in range(longest, max(map(len, names)), 4):
        end = length // 2
        cut = [name if len(name) <= length else f"{name[: length - end - 1]}…{name[-end:]}" for name in names]
        if len(set(cut)) == len(distinct):
            return cut
    return names


def _shared(names: Sequence[str]) -> int:
    """How many first characters they all have in common."""
    first, last = min(names), max(names)
    return next((place for place, letter in enumerate(first) if letter != last[place]), len(first))
