import tracemalloc

import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbicl
from dbicl.io import rows
from dbicl.io.labels import axis
from dbicl.io.reading import Reading
from dbicl.io.rows import Block, Matrix, Stream, regrouped
from dbicl.io.scratch import short_lived

SIZES = st.integers(1, 20)


def blocks_of(values, height):
    features = axis([f"g{each}" for each in range(len(values))])
    spans = [slice(start, start + height) for start in range(0, len(values), height)]
    return (Block(values[span], features.iloc[span], span.stop / len(values)) for span in spans)


def streamed(values, height, most_bytes, turn):
    reading = Reading(most_bytes=most_bytes, transpose=turn)
    return Stream("test", axis(values.shape[1]), blocks_of(values, height), reading).gathered()


@settings(max_examples=40, deadline=None)
@given(SIZES, SIZES, SIZES, SIZES, st.booleans(), st.sampled_from([0, 100, 10**6]), st.sampled_from([1, 9]))
def test_gathering_and_regrouping_lose_nothing(n_rows, n_cols, height, cells, turn, most_bytes, sparseness):
    values = np.arange(n_rows * n_cols).reshape(n_rows, n_cols)
    values *= values % sparseness == 0
    groups = list(regrouped((block.values for block in blocks_of(values, height)), cells * n_cols))
    np.testing.assert_array_equal(np.concatenate(groups), values)
    assert not any(len(group) % cells for group in groups[:-1])
    with pytest.MonkeyPatch.context() as patch, short_lived():
        patch.setattr(rows, "BLOCK_CELLS", cells)
        matrix = streamed(values, height, most_bytes, turn)
        np.testing.assert_array_equal(matrix.values, values)
    assert matrix.features.index.tolist() == [f"g{each}" for each in range(n_rows)]


@pytest.mark.parametrize("chunks", [(1, 30), (40, 1), (7, 4), ((30, 5, 5), 2)])
def test_any_chunks_give_the_same_rows_in_small_bands(monkeypatch, chunks):
    monkeypatch.setattr(rows, "BLOCK_CELLS", 50)
    values = np.arange(1200).reshape(40, 30)
    parts = [
        part for part, _ in Matrix("", dask.array.from_array(values, chunks), axis(40), axis(30)).bands()
    ]
    np.testing.assert_array_equal(np.concatenate(parts), values)
    assert max(part.size for part in parts) <= 200


def test_turning_holds_a_small_part_of_the_matrix(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_CELLS", 2**15)
    values = np.broadcast_to(np.arange(2000.0), (2000, 2000))
    tracemalloc.start()
    with short_lived():
        total = sum(band.sum() for band, _ in streamed(values, 16, 0, True).turned().bands())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == values.sum()
    assert peak < values.nbytes / 4


def test_convert_leaves_no_scratch_file(tmp_path, monkeypatch):
    monkeypatch.setattr("dbicl.api.convert._MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("dbicl.io.table.text.BLOCK_CHARACTERS", 5000)
    (tmp_path / "t.csv").write_text("id,a,b\n" + "x,1.5,2\n" * 3000)
    with dask.config.set({"temporary-directory": str(tmp_path / "scratch")}):
        assert dbicl.convert(tmp_path / "t.csv", tmp_path / "m.zarr", transpose=True) == (2, 3000)
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("label", ["g{},", ",", ""])
def test_labels_that_are_streamed_to_a_store_are_those_that_are_held(tmp_path, monkeypatch, label):
    monkeypatch.setattr("dbicl.io.table.text.BLOCK_CHARACTERS", 500)
    monkeypatch.setattr("dbicl.io.store_writing.VECTOR_CHUNK", 70)
    lines = [f"{label.format(row) if row or not label else 'first,'}{row}.5,2.5" for row in range(300)]
    (tmp_path / "t.csv").write_text("\n".join(["id," * bool(label) + "s1,s2", *lines]))
    dbicl.convert(tmp_path / "t.csv", tmp_path / "m.zarr")
    stored, held = (dbicl.open_matrix(tmp_path / name) for name in ("m.zarr", "t.csv"))
    assert stored.equals(held)
    assert held.feature.values[-1] == {"g{},": "g299", ",": "row_300", "": 299}[label]
