"""The matrix store: row chunks of values, with labels and annotations, written as the rows arrive."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import zarr

from dbicl.io.labels import UNSETTLED, AxisTypes, as_text, settled
from dbicl.io.location import Location
from dbicl.io.rows import Block, Rows, band_height, regrouped
from dbicl.io.spill import spilling
from dbicl.io.store import new_store
from dbicl.io.store_arrays import VECTOR_CHUNK, AnnotationNames, create, write_axis
from dbicl.model.matrix import FEATURE, SAMPLE

VALUES = "matrix"
CHUNK_CELLS = 2**20


def write_matrix(
    rows: Rows, location: Location, overwrite: bool, record: Mapping[str, Any]
) -> tuple[int, int]:
    """Memory holds a few blocks of values and the samples' labels, however many rows there are."""
    with new_store(location, "matrix", overwrite) as group, spilling() as spill:
        types, n_rows = AxisTypes(), 0
        for features in _write_values(group, rows):
            spill.add(0, features)
            types.add(settled(features))
            n_rows += len(features)
        names = AnnotationNames({VALUES})
        _write_features(group, spill.pieces(0), types, n_rows, names)
        write_axis(group, SAMPLE, rows.samples, names)
        group.attrs.update({**record, "coordinates": " ".join(names.given)})
    return n_rows, len(rows.samples)


def _write_values(group: zarr.Group, rows: Rows) -> Iterator[pd.DataFrame]:
    """Compress and write each block while the next is read, and pass its labels on."""
    n_cols = len(rows.samples)
    height = band_height(n_cols, CHUNK_CELLS)
    array, n_rows = None, 0
    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        for values, features in regrouped(rows.blocks, height):
            if writing:
                writing.result()
            if array is None:
                chunks = min(height, len(values)), n_cols
                array = create(group, VALUES, (FEATURE, SAMPLE), values.shape, rows.dtype, chunks)
            start, n_rows = n_rows, n_rows + len(values)
            array.resize((n_rows, n_cols))
            writing = writer.submit(array.__setitem__, slice(start, n_rows), values)
            yield features
        if writing:
            writing.result()


def _write_features(
    group: zarr.Group, frames: Iterable[pd.DataFrame], types: AxisTypes, n_rows: int, names: AnnotationNames
) -> None:
    labels = create(group, FEATURE, (FEATURE,), (n_rows,), types.labels or object)
    arrays = {
        name: create(group, names.add(name), (FEATURE,), (n_rows,), dtype, attributes={"long_name": name})
        for name, dtype in types.annotations.items()
    }
    start = 0
    blocks = (Block(np.empty((len(frame), 0)), _conformed(frame, types), 1) for frame in frames)
    for _, batch in regrouped(blocks, VECTOR_CHUNK):
        span = slice(start, start + len(batch))
        labels[span] = batch.index.to_numpy()
        for name, array in arrays.items():
            array[span] = batch[name].to_numpy()
        start = span.stop


def _conformed(frame: pd.DataFrame, types: AxisTypes) -> pd.DataFrame:
    """An annotation that is text anywhere keeps its cells as they were written."""
    texts = [name for name in frame if frame[name].dtype == UNSETTLED and types.annotations[name].hasobject]
    return types.conform(settled(frame.assign(**{name: as_text(frame[name]) for name in texts})))
