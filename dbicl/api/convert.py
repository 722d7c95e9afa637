"""``convert``: any input as a chunked Zarr store, in bounded memory."""

import os
from dataclasses import replace
from typing import Any

from dbicl.io.inputs import check_not_input, recorded_inputs
from dbicl.io.labels import plain, with_standard_names
from dbicl.io.location import Location
from dbicl.io.matrix import READING, open_input, source_of
from dbicl.io.reading import Reading
from dbicl.io.result_store import as_json
from dbicl.io.rows import Stream, tracked
from dbicl.io.scratch import Scratch, short_lived
from dbicl.io.store_reading import VALUES
from dbicl.io.store_writing import new_store, write_axes, write_blocks
from dbicl.model.matrix import FEATURE, SAMPLE, SOURCE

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
        matrix, options = open_input(
            data, replace(options, most_bytes=_MOST_BYTES_IN_MEMORY, may_stream=True)
        )
        if isinstance(matrix, Stream):
            bands = matrix.bands(labels := Scratch() if matrix.is_labelled else None)
        else:
            bands, labels = tracked(matrix.bands(), str(location), options.progress), None
        write_blocks(group, VALUES, (FEATURE, SAMPLE), (band for band, _ in bands))
        if labels:
            write_blocks(group, FEATURE, (FEATURE,), map(plain, labels.pieces(0)))
        features = with_standard_names(matrix.features)
        write_axes(group, (features, matrix.samples), {VALUES})
        group.attrs.update(as_json({SOURCE: source_of(data), READING: options.recorded()}))
    return len(features), len(matrix.samples)
