"""Opens again the matrix that a result came from."""

from typing import Any

import xarray as xr

from dbicl.io.inputs import assays_in, is_place
from dbicl.io.location import Location
from dbicl.io.matrix import READING, assays_of, is_path, open_matrix
from dbicl.model.errors import InputError
from dbicl.model.matrix import SOURCE
from dbicl.result.biclusters import Biclusters


def searched_matrix(result: Biclusters, given: Any, cure: str) -> xr.DataArray:
    """A file is read as it was for the search. What is in memory has been read already.

    ``cure`` says how to give the matrix, should the recorded place not have it.
    """
    data = _recorded_input(result, cure) if given is None else given
    is_file = is_path(data) or any(map(is_path, (assays_of(data) or {}).values()))
    if not is_file:
        return open_matrix(data)
    reading = result.attrs.get(READING, {})
    # A store that dbicl converted the input into has had the reading options applied.
    is_converted = given is not None and is_path(data) and Location.of(data).name.endswith(".zarr")
    if is_converted and not str(result.attrs.get(SOURCE)).rstrip("/").endswith(".zarr"):
        reading = {}
    return open_matrix(data, **reading)


def _recorded_input(result: Biclusters, cure: str) -> Any:
    source = str(result.attrs.get(SOURCE, ""))
    assays = assays_in(source)
    for path in assays.values() or [source]:
        if not is_place(path):
            raise InputError(
                f"The search read its matrix from memory, so its place is unknown. Give it {cure}"
            )
        location = Location.of(path)
        with location.explained():
            if not location.exists():
                raise InputError(
                    f"The input has moved: it is no longer at {location}. Give its new path {cure}"
                )
    return assays or source
