import tracemalloc
from collections import Counter
from operator import getitem

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from dbicl import InputError
from dbicl.engine import staging
from dbicl.engine.partitions import MOST_PARTITION_ROWS, PARTITION_CELLS, add, borders, holding, read
from dbicl.engine.runner import MOST_SHARES, Engine
from dbicl.engine.threads import Threads

VALUES = np.random.default_rng(0).normal(size=(60, 14))
READS = Counter()


def as_matrix(values, chunks=None):
    return xr.DataArray(
        values if chunks is None else da.from_array(values, chunks), dims=("feature", "sample")
    )


def numbered(values, first_row, offset):
    return np.column_stack([np.arange(len(values)) + first_row + offset, values])


def column_sums(values, first_row):
    return values.sum(axis=0)


def with_first_row(values, first_row):
    return values, first_row


def counted(block, block_id):
    READS[block_id] += 1
    return block


def check_reading(engine, chunks, partition_rows):
    parts = read(as_matrix(VALUES, chunks), borders(*VALUES.shape, partition_rows), engine, numbered, 100)
    blocks = parts.gather(np.asarray)
    assert [len(block) for block in blocks] == np.diff(parts.borders).tolist()
    np.testing.assert_array_equal(np.vstack(blocks), np.column_stack([np.arange(100, 160), VALUES]))


@given(st.integers(1, 10**7), st.integers(1, 10**6))
def test_default_partitions_cover_the_rows_and_are_bounded(n_rows, n_cols):
    edges = borders(n_rows, n_cols, None)
    heights = np.diff(edges)
    assert (edges[0], edges[-1]) == (0, n_rows)
    assert heights.min() > 0
    assert heights.max() <= min(MOST_PARTITION_ROWS, PARTITION_CELLS / n_cols)


@pytest.mark.parametrize("chunks", [None, (7, 14), (60, 3), (9, 5), (60, 14)])
def test_partitions_do_not_depend_on_chunks_or_engine(engine, chunks):
    check_reading(engine, chunks, 11)


@settings(max_examples=25)
@given(st.integers(3, 60), st.integers(1, 14), st.integers(2, 70))
def test_any_chunks_give_the_same_partitions(chunk_rows, chunk_cols, partition_rows):
    check_reading(Engine(Threads(2)), (chunk_rows, chunk_cols), partition_rows)


@pytest.mark.parametrize(("chunks", "n_reads"), [((60, 2), 1), ((7, 14), 2)])
def test_a_reading_takes_each_chunk_once_and_column_chunks_are_restaged(engine, chunks, n_reads):
    READS.clear()
    matrix = as_matrix(da.from_array(VALUES, chunks).map_blocks(counted, meta=VALUES[:0]))
    for _ in range(2):
        total = read(matrix, borders(60, 14, 5), engine, column_sums).reduce(np.asarray, add)
        np.testing.assert_allclose(total, VALUES.sum(axis=0))
    assert set(READS.values()) == {n_reads}


@pytest.mark.parametrize("chunks", [(100, 1000), (5000, 20)])
def test_memory_on_threads_follows_the_limit_and_not_the_matrix(chunks):
    rows, cols = da.arange(5000.0, chunks=chunks[0]), da.ones(1000, chunks=chunks[1])
    matrix = as_matrix(rows[:, None] * cols)
    with Engine(Threads(2, "8MB")) as engine:
        tracemalloc.start()
        total = read(matrix, borders(5000, 1000, 100), engine, numbered, 0).reduce(np.sum, sum)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 1001 * sum(range(5000))
    assert peak < matrix.nbytes / 2


def test_an_array_in_memory_goes_to_the_cluster_once(client):
    matrix, edges = as_matrix(VALUES), borders(60, 14, 20)
    with Engine(client) as engine:
        readings = [read(matrix, edges, engine, column_sums) for _ in range(2)]
        assert [len(parts.gather(len)) for parts in readings] == [3, 3]
        tasks = client.cluster.scheduler.tasks
        first, second = ([tasks[part.content.key].dependencies for part in parts.held] for parts in readings)
        assert first == second


def test_a_store_that_a_worker_cannot_see_is_refused_and_not_read_as_fill(client, tmp_path, monkeypatch):
    import dbicl

    path = tmp_path / "matrix.zarr"
    dbicl.convert(VALUES, path)
    matrix = dbicl.open_matrix(path)
    seen_by_the_client = staging.local_paths(matrix)
    monkeypatch.setattr(staging, "local_paths", lambda matrix: seen_by_the_client)
    path.rename(tmp_path / "elsewhere")
    with Engine(client) as engine, pytest.raises(InputError, match=r"matrix\.zarr: the worker .* cannot see"):
        read(matrix, borders(60, 14, 20), engine, column_sums).gather(len)


@pytest.mark.parametrize("chunks", [None, (7, 14), (9, 5), (60, 3)])
def test_chosen_rows_are_read_from_their_own_chunks_only(engine, chunks):
    READS.clear()
    rows, matrix = np.array([0, 1, 5, 30, 59]), as_matrix(VALUES, chunks)
    if chunks:
        matrix = as_matrix(matrix.data.map_blocks(counted, meta=VALUES[:0]))
    part, edges, places = holding(matrix, rows, engine, 2)
    values = np.vstack(read(part, edges, engine, numbered, 0).gather(np.asarray))[places, 1:]
    np.testing.assert_array_equal(values, VALUES[rows])
    assert {band for band, _ in READS} == (set(rows // chunks[0]) if chunks else set())


def test_items_and_joined_partitions_hold_the_same_rows(engine):
    parts = read(as_matrix(VALUES), borders(60, 14, 7), engine, with_first_row)
    assert parts.item(1).gather(int) == parts.borders[:-1].tolist()
    joined = parts.item(0).joined(np.array([0, 28, 60]))
    assert joined.gather(len) == [28, 32]
    rows = np.array([3, 28, 59])
    np.testing.assert_array_equal(joined.fetch(getitem, rows), VALUES[rows])
    assert engine.gather(np.shape, [(joined.collect(getitem, rows),)]) == [(3, 14)]


def test_sums_of_tuples_go_place_by_place():
    assert add([(1, (2, 3)), (10, (20, 30))]) == (11, (22, 33))


@given(st.integers(0, 200), st.none() | st.integers(1, 50), st.integers(1, 1000))
def test_batches_cover_the_items_and_fill_the_threads(n_items, most, n_threads):
    parts = read(as_matrix(VALUES), borders(60, 14, 30), Engine(Threads(n_threads)), column_sums)
    batches = parts.batches(n_items, most)
    assert [item for batch in batches for item in batch] == list(range(n_items))
    assert all(0 < len(batch) <= (most or n_items) for batch in batches)
    assert 2 * len(batches) >= min(0.85 * n_threads, 2 * n_items, 0.85 * 2 * MOST_SHARES)
    assert most or len(batches) <= MOST_SHARES
