"""Tables whose columns have types already: DataFrames and Parquet files."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from dbicl.io.labels import NUMBER_KINDS, as_text, axis
from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size, quoted
from dbicl.io.rows import Block, Matrix, Stream, band_height
from dbicl.io.table.columns import Columns, argument
from dbicl.io.table.features import table_rows
from dbicl.io.table.lines import HEAD_ROWS
from dbicl.io.table.names import names_identifiers
from dbicl.io.table.numbers import Notation, not_a_number
from dbicl.io.table.roles import Roles, assign_roles
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError


def read_frame(frame: pd.DataFrame, reading: Reading) -> Matrix | Stream:
    """One that holds only numbers is taken as given."""
    place = "The DataFrame"
    is_numeric = all(dtype.kind in NUMBER_KINDS for dtype in set(frame.dtypes.values))
    is_asked = reading.recorded().keys() & {"id_column", "columns", "first_sample", "annotations"}
    reading.check_orientation(frame.index[:HEAD_ROWS], frame.columns)
    if not frame.size or (is_numeric and not is_asked):
        block = _block(place, frame, Roles(None, np.arange(frame.shape[1]), []), reading)
        return Matrix(place, block.values, block.features, axis(frame.columns))
    roles = _roles(place, frame, reading)
    blocks = [_block(place, frame, roles, reading)]
    return table_rows(Stream(place, axis(frame.columns[roles.samples]), blocks, reading))


def read_parquet(location: Location, reading: Reading) -> Matrix | Stream:
    place, frames = str(location), parquet_frames(location)
    first, done = next(frames, (None, 1))
    if first is None:
        raise InputError(f"{place} has no rows.")
    reading.check_orientation(first.index[:HEAD_ROWS], first.columns)
    roles = _roles(place, first, reading)
    dtype = np.float32 if (first.dtypes.iloc[roles.samples] == np.float32).all() else float
    read = ((_block(place, frame, roles, reading), done) for frame, done in chain([(first, done)], frames))
    blocks = (Block(block.values.astype(dtype, copy=False), block.features, done) for block, done in read)
    return table_rows(Stream(place, axis(first.columns[roles.samples]), blocks, reading))


def parquet_frames(location: Location) -> Iterator[tuple[pd.DataFrame, float]]:
    """Batches of rows, each with the share of the file that has been read."""
    from pyarrow.parquet import ParquetFile

    with location.explained(), location.open() as stream:
        file = ParquetFile(stream, buffer_size=2**14, pre_buffer=False)
        n_rows, n_cols, stop = file.metadata.num_rows, file.metadata.num_columns, 0
        check_size(location, max(n_rows, n_cols), min(n_rows, n_cols))
        # pandas stores a range by its ends, which fit no single batch.
        (index, *_) = (file.schema_arrow.pandas_metadata or {}).get("index_columns") or [{}]
        for batch in file.iter_batches(min(2**18, band_height(n_cols)), use_threads=False):
            frame, start, stop = batch.to_pandas(use_threads=False), stop, stop + len(batch)
            if isinstance(index, dict):
                frame.index = pd.RangeIndex(start, stop) * index.get("step", 1) + index.get("start", 0)
            yield frame, stop / n_rows


def _roles(place: str, frame: pd.DataFrame, reading: Reading) -> Roles:
    names = [name.strip() for name in as_text(frame.columns)]
    head = frame.iloc[: min(HEAD_ROWS, max(4, band_height(len(names), 2**20)))]
    columns = Columns(
        place, names, *_numbers(head, reading), lambda each: as_text(head.iloc[:, each]).tolist()
    )
    is_numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
    is_text = columns.is_word.mean(axis=0) > 0.5
    named = [each for each in (0, *np.flatnonzero(is_text).tolist()) if names_identifiers(names[each])]
    has_labels = is_text[0] or any(is_text[each] or columns.is_whole(each) for each in named)
    return assign_roles(columns, reading, labelled=not (is_numbered and has_labels))


def _numbers(frame: pd.DataFrame, reading: Reading) -> tuple[Array, Array]:
    """The values, and which cells are words."""
    is_number = np.array([dtype.kind in NUMBER_KINDS for dtype in frame.dtypes], bool)
    values, is_word = np.full(frame.shape, np.nan), np.tile(~is_number, (len(frame), 1))
    values[:, is_number] = frame.iloc[:, is_number].to_numpy(float, na_value=np.nan)
    notation = Notation(reading.decimal or ".", bool(reading.decimal), reading.na_values)
    for column in np.flatnonzero(~is_number).tolist():
        if (cells := frame.iloc[:, column]).dtype != "category":
            values[:, column], is_word[:, column] = notation.parse(pa.array(as_text(cells), pa.string()))
    return values, is_word


def _block(place: str, frame: pd.DataFrame, roles: Roles, reading: Reading) -> Block:
    labels = frame.index if roles.label is None else frame.iloc[:, roles.label]
    features = axis(labels, [(frame.columns[each], frame.iloc[:, each]) for each in roles.annotations])
    features.index.name = labels.name
    samples = frame if len(roles.samples) == frame.shape[1] else frame.iloc[:, roles.samples]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(samples.dtypes.values)):
        return Block(samples.to_numpy(), features)
    values, is_word = _numbers(samples, reading)
    if is_word.any():
        row, column = np.argwhere(is_word)[0]
        name, cell = quoted(samples.columns[column]), quoted(samples.iat[row, column])
        raise not_a_number(
            f"{place}, row {quoted(features.index[row])}, column {name}: {cell}",
            as_text(samples.to_numpy()[is_word]).tolist(),
            argument(as_text(frame.columns).tolist(), int(roles.samples[column])),
        )
    return Block(values, features)
