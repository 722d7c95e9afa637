"""Tables whose columns have types already: DataFrames and Parquet files."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from dbicl.io.labels import NUMBER_KINDS, as_text, axis
from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size, quoted
from dbicl.io.rows import Block, Matrix, Stream, band_height
from dbicl.io.table.columns import Columns, argument
from dbicl.io.table.features import feature_stream
from dbicl.io.table.names import names_identifiers
from dbicl.io.table.numbers import Notation, not_a_number
from dbicl.io.table.roles import Roles, assign_roles
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_JUDGED_ROWS = 1000


def _numbers(frame: pd.DataFrame, reading: Reading) -> tuple[Array, Array]:
    """The values, and which cells are words."""
    is_number = np.array([dtype.kind in NUMBER_KINDS for dtype in frame.dtypes], bool)
    values, is_word = np.empty(frame.shape), np.zeros(frame.shape, bool)
    values[:, is_number] = frame.iloc[:, is_number].to_numpy(float, na_value=np.nan)
    notation = Notation(reading.decimal or ".", bool(reading.decimal), reading.na_values)
    for column in np.flatnonzero(~is_number).tolist():
        cells = frame.iloc[:, column]
        values[:, column], is_word[:, column] = notation.parse(pa.array(as_text(cells), pa.string()))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            values[:, column], is_word[:, column] = np.nan, True
    return values, is_word


def _roles(place: str, frame: pd.DataFrame, reading: Reading) -> Roles:
    names = [name.strip() for name in as_text(frame.columns)]
    head = frame.iloc[: min(_JUDGED_ROWS, max(4, band_height(len(names), 2**18)))]
    columns = Columns(
        place, names, *_numbers(head, reading), lambda column: as_text(head.iloc[:, column]).tolist()
    )
    is_numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
    is_text = columns.is_word.mean(axis=0) > 0.5
    named = [each for each in (0, *np.flatnonzero(is_text).tolist()) if names_identifiers(names[each])]
    has_labels = is_text[0] or any(is_text[each] or columns.is_whole(each) for each in named)
    reading.check_orientation(frame.index[:_JUDGED_ROWS], names)
    return assign_roles(columns, reading, labelled=not (is_numbered and has_labels))


def _split(place: str, frame: pd.DataFrame, roles: Roles, reading: Reading) -> tuple[Array, pd.DataFrame]:
    labels = frame.index if roles.label is None else frame.iloc[:, roles.label]
    features = axis(labels, [(frame.columns[each], frame.iloc[:, each]) for each in roles.annotations])
    features.index.name = labels.name
    samples = frame if len(roles.samples) == frame.shape[1] else frame.iloc[:, roles.samples]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(samples.dtypes.values)):
        return samples.to_numpy(), features
    values, is_word = _numbers(samples, reading)
    if is_word.any():
        row, column = np.argwhere(is_word)[0]
        name, cell = quoted(samples.columns[column]), quoted(samples.iat[row, column])
        raise not_a_number(
            f"{place}, row {quoted(features.index[row])}, column {name}: {cell}",
            as_text(samples.to_numpy()[is_word]).tolist(),
            argument(as_text(frame.columns).tolist(), int(roles.samples[column])),
        )
    return values, features


def _samples(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    return axis(frame.columns if len(roles.samples) == frame.shape[1] else frame.columns[roles.samples])


def read_frame(frame: pd.DataFrame, reading: Reading) -> Matrix | Stream:
    """One that holds only numbers is taken as given."""
    place = "The DataFrame"
    is_numeric = all(dtype.kind in NUMBER_KINDS for dtype in set(frame.dtypes.values))
    is_asked = reading.recorded().keys() & {"id_column", "columns", "first_sample", "annotations"}
    is_given = not frame.size or (is_numeric and not is_asked)
    roles = Roles(None, np.arange(frame.shape[1]), []) if is_given else _roles(place, frame, reading)
    values, features = _split(place, frame, roles, reading)
    if is_given:
        return Matrix(place, values, features, _samples(frame, roles))
    return feature_stream(place, _samples(frame, roles), [Block(values, features, 1)])


def parquet_frames(location: Location) -> Iterator[tuple[pd.DataFrame, float]]:
    """Batches of rows, each with the share of the file that has been read."""
    from pyarrow.parquet import ParquetFile

    with location.explained(), location.open() as stream:
        file = ParquetFile(stream, buffer_size=2**14, pre_buffer=False)
        n_rows, n_cols = file.metadata.num_rows, file.metadata.num_columns
        check_size(location, max(n_rows, n_cols), min(n_rows, n_cols))
        described = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        ranges: Sequence[dict[str, int]] = [each for each in described if isinstance(each, dict)]
        first, step = (ranges[0]["start"], ranges[0]["step"]) if ranges else (0, 1)
        start = 0
        for batch in file.iter_batches(min(2**18, band_height(n_cols)), use_threads=False):
            frame = batch.to_pandas(use_threads=False)
            if len(ranges) == len(described):  # pandas stores a range by its ends, which fit no single batch.
                frame.index = pd.RangeIndex(first + start * step, first + (start + len(frame)) * step, step)
            start += len(frame)
            yield frame, start / n_rows


def read_parquet(location: Location, reading: Reading) -> Stream:
    place, frames = str(location), parquet_frames(location)
    first = next(frames, None)
    if first is None:
        raise InputError(f"{place} has no rows.")
    roles = _roles(place, first[0], reading)
    is_narrow = all(dtype == np.float32 for dtype in first[0].dtypes.iloc[roles.samples])
    dtype = np.dtype(np.float32 if is_narrow else float)

    def blocks(frames: Iterator[tuple[pd.DataFrame, float]]) -> Iterator[Block]:
        for frame, done in frames:
            values, features = _split(place, frame, roles, reading)
            yield Block(values.astype(dtype, copy=False), features, done)

    return feature_stream(place, _samples(first[0], roles), blocks(chain([first], frames)))
