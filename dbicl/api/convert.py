"""``convert``: any input as a chunked Zarr store, in bounded memory."""

import os
from typing import Any

from dbicl.io.inputs import check_not_input, recorded_inputs
from dbicl.io.location import Location
from dbicl.io.matrix import READING
from dbicl.io.matrix_store import write_matrix
from dbicl.io.reading import Reading
from dbicl.io.result_store import as_json
from dbicl.io.scratch import short_lived
from dbicl.io.sources import open_input, source_of
from dbicl.io.store import check_output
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
    check_output(location, "matrix", overwrite)
    with short_lived():
        opened, options = open_input(data, options, _MOST_BYTES_IN_MEMORY, streaming=True)
        record = as_json({SOURCE: source_of(data), READING: options.recorded()})
        return write_matrix(opened, location, overwrite, record, options.progress)
