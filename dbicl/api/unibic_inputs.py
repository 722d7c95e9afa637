"""What UniBic takes beside a matrix of values: classes, a list of genes, and known biclusters."""

import hashlib
import os
import re
from typing import Any

import numpy as np
import xarray as xr

from dbicl.io.location import Location
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.matching import match_labels
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.options import FEWEST_COLS
from dbicl.result.biclusters import Biclusters


def as_classes(matrix: xr.DataArray, extreme_first: bool) -> xr.DataArray:
    """Class 0 becomes missing, and the others rise with what they stand for."""
    if matrix.chunks is None:
        return matrix.copy(deep=False, data=_as_classes(matrix.values, extreme_first))
    return matrix.copy(
        deep=False, data=matrix.data.map_blocks(_as_classes, extreme_first, meta=np.empty((0, 0)))
    )


def _as_classes(values: Array, extreme_first: bool) -> Array:
    classes = np.where(values == 0, np.nan, values).astype(np.float64)
    fractions = classes[np.floor(classes) < classes]
    if len(fractions):
        raise InputError(
            f"discrete needs whole numbers, but the matrix holds {fractions[0]:g}. "
            "Leave it out to have the values separated and granulated."
        )
    return 1 / classes if extreme_first else classes


def read_names(path: os.PathLike[str]) -> list[str]:
    """Names on lines, or between tabs or commas."""
    location = Location.of(path)
    with location.explained(), location.open() as stream:
        text = stream.read().decode("utf-8-sig")
    return [name for field in re.split(r"[\r\n\t,]", text) if (name := field.strip(' "'))]


def carried_over(known: Any, matrix: xr.DataArray) -> list[Candidate]:
    """The known biclusters at their positions in ``matrix``, less the features and samples that it lacks."""
    if isinstance(known, str | os.PathLike):
        from dbicl.io.result_store import open_result

        known = open_result(known)
    if not isinstance(known, Biclusters):
        raise InputError(f"expand must be a result or its path, not a {type(known).__name__}.")
    row_places, col_places = (
        match_labels(known.axes.get_index(dim), matrix.get_index(dim)) for dim in (FEATURE, SAMPLE)
    )
    carried = []
    for each in known:
        rows, cols = row_places[each.rows], col_places[each.cols]
        present = np.argsort(rows)[(rows < 0).sum() :]
        carried.append(Candidate(rows[present], each.signs[present], cols[cols >= 0], each.levels[cols >= 0]))
    if carried and all(len(each.cols) < FEWEST_COLS for each in carried):
        raise InputError(
            f'The matrix lacks the samples of the biclusters to expand, such as "{known[0].samples[0]}". '
            f'Its own look like "{matrix[SAMPLE].values[0]}". Give both the same sample labels.'
        )
    return carried


def digest(known: list[Candidate]) -> str:
    """Stands for them in the record of options, so that a checkpoint of others is refused."""
    listed = [(each.rows.tolist(), each.signs.tolist(), each.cols.tolist()) for each in known]
    return f"{len(known)} biclusters, sha256 {hashlib.sha256(repr(listed).encode()).hexdigest()[:16]}"
