import tracemalloc

import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbicl.io import rows as rows_module
from dbicl.io.labels import axis
from dbicl.io.rows import Block, Rows, regrouped, sliced, turned


def streamed(values, height):
    features = axis([f"g{each}" for each in range(len(values))])
    starts = range(0, len(values), height)
    blocks = (
        Block(values[start : start + height], features.iloc[start : start + height], 1) for start in starts
    )
    return Rows("test", axis(values.shape[1]), values.dtype, blocks)


def small_blocks(patch, cells):
    patch.setattr(rows_module, "BLOCK_CELLS", cells)
    patch.setattr(rows_module, "GUESSED_HEIGHT", 4)


SIZES = st.integers(1, 20)


@settings(max_examples=40)
@given(SIZES, SIZES, SIZES, SIZES)
def test_turning_and_regrouping_lose_nothing(n_rows, n_cols, height, cells):
    values = np.arange(n_rows * n_cols).reshape(n_rows, n_cols)
    groups = [group for group, _ in regrouped(streamed(values, height).blocks, cells)]
    np.testing.assert_array_equal(np.concatenate(groups), values)
    assert not any(len(group) % cells for group in groups[:-1])
    with pytest.MonkeyPatch.context() as patch:
        small_blocks(patch, cells)
        rows = turned(streamed(values, height))
        blocks = list(rows.blocks)
    np.testing.assert_array_equal(np.concatenate([block.values for block in blocks]), values.T)
    assert [label for block in blocks for label in block.features.index] == list(range(n_cols))
    assert rows.samples.index.tolist() == [f"g{each}" for each in range(n_rows)]


@pytest.mark.parametrize("chunks", [(1, 30), (40, 1), (40, 30), (7, 4)])
def test_any_chunks_give_the_same_rows_in_small_blocks(monkeypatch, chunks):
    small_blocks(monkeypatch, 50)
    values = np.arange(1200).reshape(40, 30)
    blocks = list(sliced("test", dask.array.from_array(values, chunks), axis(40), axis(30), False).blocks)
    np.testing.assert_array_equal(np.concatenate([block.values for block in blocks]), values)
    assert max(block.values.size for block in blocks) <= 200


def test_turning_holds_a_small_part_of_the_matrix(monkeypatch):
    small_blocks(monkeypatch, 2**15)
    monkeypatch.setattr(rows_module, "GUESSED_HEIGHT", 2000)
    values = np.broadcast_to(np.arange(2000.0), (2000, 2000))
    tracemalloc.start()
    total = sum(block.values.sum() for block in turned(streamed(values, 16)).blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == values.sum()
    assert peak < values.nbytes / 4
