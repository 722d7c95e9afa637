"""The matrix store: row chunks of values, with labels and annotations, written as the rows arrive."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import zarr

from dbicl.io.labels import with_standard_names
from dbicl.io.location import Location
from dbicl.io.reading import check_size
from dbicl.io.rows import Matrix, Stream, band_height, regrouped, tracked
from dbicl.io.stacking import Stack
from dbicl.io.store import new_store
from dbicl.io.store_arrays import AnnotationNames, create, write_axis
from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, SAMPLE

VALUES = "matrix"
CHUNK_CELLS = 2**20


def write_matrix(
    data: Matrix | Stream | Stack,
    location: Location,
    overwrite: bool,
    record: Mapping[str, Any],
    progress: bool | None,
) -> tuple[int, int]:
    """Memory holds the labels and a few blocks of values."""
    # A stream shows its own progress.
    bands = tracked(data.bands(), str(location), progress if isinstance(data, Matrix) else False)
    with new_store(location, "matrix", overwrite) as group:
        _write_values(group, (band for band, _ in bands), len(data.samples), data.place)
        features, names = with_standard_names(data.features), AnnotationNames({VALUES})
        write_axis(group, FEATURE, features, names)
        write_axis(group, SAMPLE, data.samples, names)
        group.attrs.update({**record, "coordinates": " ".join(names.given)})
    return len(features), len(data.samples)


def _write_values(group: zarr.Group, blocks: Iterable[Array], n_cols: int, place: str) -> None:
    """Compress and write each block while the next is read."""
    height, array, n_rows = band_height(n_cols, CHUNK_CELLS), None, 0
    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        for values in regrouped(blocks, height):
            if writing:
                writing.result()
            if array is None:
                chunks = min(height, len(values)), n_cols
                array = create(group, VALUES, (FEATURE, SAMPLE), values.shape, values.dtype, chunks)
            start, n_rows = n_rows, n_rows + len(values)
            check_size(place, n_rows, n_cols)
            array.resize((n_rows, n_cols))
            writing = writer.submit(array.__setitem__, slice(start, n_rows), values)
        if writing:
            writing.result()
