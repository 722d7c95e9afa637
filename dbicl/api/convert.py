"""``convert``: any input as a chunked Zarr store, in bounded memory."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from dbicl.io.inputs import check_not_input, recorded_inputs
from dbicl.io.location import Location
from dbicl.io.matrix import READING, open_input, source_of
from dbicl.io.reading import Reading
from dbicl.io.result_store import as_json
from dbicl.io.rows import tracked
from dbicl.io.scratch import short_lived
from dbicl.io.store import new_store
from dbicl.io.store_arrays import VALUES, write_axes, write_rows
from dbicl.model.matrix import SOURCE

_MOST_BYTES_IN_MEMORY = 2**25


def convert(
    data: Any, output: str | os.PathLike[str], *, overwrite: bool = False, **reading: Any
) -> tuple[int, int]:
    """Stream a matrix into a Zarr store that every worker can read for itself, and return its shape.

    ``data`` and the keywords are those of :func:`dbicl.open_matrix`, so a dict of matrices or a list of
    paths is stacked as several assays. ``overwrite`` replaces a matrix that dbicl wrote, and nothing else.
    """
    options = Reading.of(reading)
    location = Location.of(output, options.storage_options)
    check_not_input(output, recorded_inputs({SOURCE: source_of(data)}))
    with short_lived(), new_store(location, "matrix", overwrite) as group:
        options = replace(options, most_bytes=_MOST_BYTES_IN_MEMORY, write=partial(write_rows, group))
        matrix, options = open_input(data, options)
        if VALUES not in group:
            write_rows(group, (band for band, _ in tracked(matrix.bands(), str(location), options.progress)))
        write_axes(group, (matrix.features, matrix.samples), {VALUES})
        group.attrs.update(as_json({SOURCE: source_of(data), READING: options.recorded()}))
    return len(matrix.features), len(matrix.samples)
