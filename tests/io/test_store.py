import shutil
import uuid
from pathlib import Path

import dask.array
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import dbicl
from dbicl.io import store_writing
from dbicl.io.location import Location
from dbicl.io.result_store import check_result_path
from dbicl.io.table import text

MATRIX_1 = Path(__file__).parent / "fixtures" / "matrix_v1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "local" else f"memory://{uuid.uuid4().hex}"


def test_a_store_is_replaced_only_when_asked(result, folder):
    result.save(f"{folder}/r.zarr")
    with pytest.raises(dbicl.InputError, match="Pass --overwrite"):
        result[:0].save(f"{folder}/r.zarr")
    assert len(dbicl.open_result(f"{folder}/r.zarr")) == 2
    result[:0].save(f"{folder}/r.zarr", overwrite=True)
    assert len(dbicl.open_result(f"{folder}/r.zarr")) == 0
    assert Location.of(folder).listing() == ["r.zarr"]


@pytest.mark.parametrize("ending", [".tsv", ".CSV", ".html", ".xlsx", ".h5ad", ".rds", ".tsv.gz", ".zip"])
def test_a_store_is_not_named_like_a_file(result, tmp_path, ending):
    path = tmp_path / f"out{ending}"
    for refused in check_result_path, result.save:
        with pytest.raises(dbicl.InputError, match=rf"not as a \{ending} file.* out\.zarr.*export.*report"):
            refused(path, overwrite=True)
    with pytest.raises(dbicl.InputError, match=r"a matrix is stored as a Zarr folder.* out\.zarr\.$"):
        dbicl.convert(np.eye(2), path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out", "tsv", "out.v2", "alpha0.05", "counts.tsv.zarr", "run.tsv/out/"])
def test_a_store_may_have_any_other_name(result, folder, name):
    result.save(f"{folder}/{name}")
    assert len(dbicl.open_result(f"{folder}/{name}")) == 2


def test_a_matrix_does_not_replace_its_own_input(folder):
    values = np.arange(6.0).reshape(2, 3)
    dbicl.convert(values, path := f"{folder}/m.zarr")
    for data in path, {"rna": path}, dbicl.open_matrix(path):
        with pytest.raises(dbicl.InputError, match="is an input"):
            dbicl.convert(data, path, overwrite=True, transpose=True)
    np.testing.assert_array_equal(dbicl.open_matrix(path), values)


def test_what_is_not_ours_is_never_replaced(result, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.txt").write_text("mine")
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "notes")
    xr.Dataset({"a": ("x", [1])}).to_zarr(tmp_path / "theirs", consolidated=False)
    dbicl.convert(np.eye(2), tmp_path / "matrix")
    result.save(tmp_path / "added to")
    (tmp_path / "added to" / "figure.png").write_text("mine")
    result.save(tmp_path / "added deep")
    (tmp_path / "added deep" / "score" / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for path in (*tmp_path.iterdir(), tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(dbicl.InputError, match=r"so it is kept|dbicl did not write|cannot be written"):
            result.save(path, overwrite=True)
    assert contents(tmp_path) == before


def test_an_empty_folder_is_filled_and_a_link_is_followed(result, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    result.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert len(dbicl.open_result(tmp_path / "real")) == 2


def test_a_private_output_stays_private_when_it_is_replaced(result, tmp_path):
    for write, path in (result.save, tmp_path / "r.zarr"), (result.export, tmp_path / "r.gmt"):
        write(path)
        path.chmod(0o700)
        write(path, overwrite=True)
        assert path.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_cannot_be_moved_in_leaves_the_old_one(tmp_path, monkeypatch):
    def interrupt(self, target):
        raise KeyboardInterrupt

    dbicl.convert(np.eye(2), tmp_path / "m.zarr")
    before, replace = contents(tmp_path), Path.replace
    monkeypatch.setattr(Path, "replace", lambda self, to: (interrupt if self.is_dir() else replace)(self, to))
    with pytest.raises(KeyboardInterrupt):
        dbicl.convert(np.eye(3), tmp_path / "m.zarr", overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("replaces", [False, True])
def test_an_interrupted_write_leaves_things_as_they_were(folder, replaces):
    def interrupt(block):
        raise KeyboardInterrupt

    if replaces:
        dbicl.convert(np.eye(2), f"{folder}/m.zarr")
    system, path = fsspec.url_to_fs(folder)
    before = system.find(path)
    failing = dask.array.ones((4, 4)).map_blocks(interrupt, meta=np.empty((0, 0)))
    with dask.config.set(scheduler="sync"), pytest.raises(KeyboardInterrupt):
        dbicl.convert(failing, f"{folder}/m.zarr", overwrite=True)
    assert system.find(path) == before
    if replaces:
        np.testing.assert_array_equal(dbicl.open_matrix(f"{folder}/m.zarr"), np.eye(2))


def test_what_a_killed_write_leaves_is_refused_and_can_be_replaced(tmp_path):
    with store_writing.new_store(Location.of(tmp_path / "m.zarr"), "matrix", False) as group:
        group.create_array("matrix", shape=(4, 4), dtype=float)
        assert not (tmp_path / "m.zarr").exists()
        shutil.copytree(next(tmp_path.glob(".*/new")), tmp_path / "left")
    with pytest.raises(dbicl.InputError, match="its writing was interrupted"):
        dbicl.open_matrix(tmp_path / "left")
    assert dbicl.convert(np.eye(2), tmp_path / "left", overwrite=True) == (2, 2)


@pytest.mark.parametrize("lost", ["matrix/c/1/0", "feature/c/0"])
def test_a_lost_chunk_is_not_read_as_its_fill_value(tmp_path, monkeypatch, lost):
    monkeypatch.setattr(store_writing, "CHUNK_CELLS", 4)
    dbicl.convert(np.zeros((6, 2)), tmp_path / "m.zarr")
    assert not dbicl.open_matrix(tmp_path / "m.zarr").values.any()
    (tmp_path / "m.zarr" / lost).unlink()
    with pytest.raises(dbicl.InputError, match="is incomplete"):
        dbicl.open_matrix(tmp_path / "m.zarr")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_store_that_xarray_has_edited_still_opens(result, tmp_path):
    frame = pd.DataFrame(0.0, ["a", "b", "c"], ["x", "y"])
    dbicl.convert(
        dbicl.open_matrix(frame).assign_coords({"Time (h)": ("sample", [0, 0])}), tmp_path / "m.zarr"
    )
    stored = xr.open_zarr(tmp_path / "m.zarr")
    stored.isel(feature=[0, 2]).to_zarr(tmp_path / "cut.zarr")
    stored.assign_coords(group=("sample", [1, 2])).drop_vars("time_h").to_zarr(tmp_path / "more.zarr")
    cut = dbicl.open_matrix(tmp_path / "cut.zarr")
    assert (cut.feature.values.tolist(), cut["Time (h)"].values.tolist()) == (["a", "c"], [0, 0])
    assert dbicl.open_matrix(tmp_path / "more.zarr").group.values.tolist() == [1, 2]
    result.save(tmp_path / "r.zarr")
    xr.open_zarr(tmp_path / "r.zarr").to_zarr(tmp_path / "copy.zarr")
    xr.testing.assert_identical(dbicl.open_result(tmp_path / "copy.zarr").axes, result.axes)


def test_a_table_streams_through_many_blocks_and_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(store_writing, "CHUNK_CELLS", 70)
    monkeypatch.setattr("dbicl.io.store_writing.VECTOR_CHUNK", 50)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr("dbicl.io.table.lines.HEAD_ROWS", 5)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["s1", "s2", "s3"])
    # Each annotation shows its true type only in the last block.
    late = {"chr": ["1.0"] * 199 + ["X"], "length": [*range(199), "NA"], "start": range(200)}
    frame.assign(**late).rename("g{}".format).to_csv(tmp_path / "t.csv")
    assert dbicl.convert(tmp_path / "t.csv", tmp_path / "m.zarr") == (200, 3)
    matrix = dbicl.open_matrix(tmp_path / "m.zarr")
    xr.testing.assert_equal(matrix, dbicl.open_matrix(tmp_path / "t.csv"))
    np.testing.assert_array_equal(matrix, frame)
    np.testing.assert_array_equal(matrix.length, [*range(199), np.nan])
    assert (matrix.chr.values.tolist(), matrix.start.dtype) == (late["chr"], np.int64)


def test_convert_writes_text_that_pandas_keeps_in_arrow(tmp_path):
    (tmp_path / "m.csv").write_text("id,symbol,a,b\nENSG1,TP53,1.5,2\nENSG2,MYC,3,4.5\n")
    with pd.option_context("future.infer_string", True):  # The default from pandas 3.
        dbicl.convert(tmp_path / "m.csv", tmp_path / "m.zarr")
    matrix = dbicl.open_matrix(tmp_path / "m.zarr")
    assert matrix.feature.values.tolist() == ["ENSG1", "ENSG2"]
    assert matrix.symbol.values.tolist() == ["TP53", "MYC"]


def test_a_matrix_in_format_1_opens_whole():
    matrix = dbicl.open_matrix(MATRIX_1)
    np.testing.assert_array_equal(
        matrix, np.where(np.arange(120) == 6, np.nan, np.arange(120) / 4).reshape(30, 4)
    )
    assert (matrix.feature.values[-1], matrix.symbol.values[-1]) == ("g29", "S29")
    assert (matrix.sample.values.tolist(), matrix["Dose (mg)"].values.tolist()) == (
        list("abcd"),
        [0, 1, 2, 4],
    )


@pytest.mark.parametrize("chunk", ["matrix/c/0/0", "feature/c/0"])
@pytest.mark.parametrize("kept", [0, 7, 40, -1])
@pytest.mark.parametrize("checksums", [False, True])
def test_a_cut_chunk_is_refused(tmp_path, chunk, kept, checksums):
    (dbicl.convert if checksums else shutil.copytree)(MATRIX_1, path := tmp_path / "m.zarr")
    (path / chunk).write_bytes((path / chunk).read_bytes()[:kept])
    with pytest.raises(dbicl.InputError, match=r"^\S*m\.zarr: [^\n]*$"):
        dbicl.open_matrix(path).compute()


def test_changed_bytes_are_refused(tmp_path):
    dbicl.convert(np.random.default_rng(0).normal(size=(200, 9)), tmp_path / "m.zarr")
    with (tmp_path / "m.zarr/matrix/c/0/0").open("r+b") as stream:
        stream.seek(2000)
        stream.write(bytes(64))
    with pytest.raises(dbicl.InputError, match="fails its checksum"):
        dbicl.open_matrix(tmp_path / "m.zarr").compute()


def test_plain_bytes_that_look_like_a_cut_chunk_are_read(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.full((5, 4), 2, np.int8), compressors=None)
    assert dbicl.open_matrix(tmp_path / "a.zarr").values.tolist() == [[2] * 4] * 5


def test_a_chunk_absent_from_another_programs_store_is_pointed_out(tmp_path, caplog):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones((4, 4)), chunks=(2, 2))
    dbicl.open_matrix(tmp_path / "a.zarr")
    assert not caplog.text
    (tmp_path / "a.zarr/c/1/1").unlink()
    dbicl.open_matrix(tmp_path / "a.zarr")
    assert "1 of the 4 chunks" in caplog.text


@pytest.mark.parametrize("inner", [".", "m.zarr"])
def test_a_zipped_store_opens_with_or_without_its_folder(tmp_path, inner):
    dbicl.convert(np.eye(3), tmp_path / "m.zarr")
    root = tmp_path / "m.zarr" if inner == "." else tmp_path
    archive = shutil.make_archive(tmp_path / "m.zarr", "zip", root, inner)
    np.testing.assert_array_equal(dbicl.open_matrix(archive), np.eye(3))


def test_a_name_is_never_taken_for_a_pattern(result, folder):
    for name in "run1", "run[1]", "run[1]":
        result.save(f"{folder}/{name}.zarr", overwrite=True)
        result.export(f"{folder}/{name}.gmt", overwrite=True)
    assert Location.of(folder).listing() == ["run1.gmt", "run1.zarr", "run[1].gmt", "run[1].zarr"]
    assert (
        len(dbicl.open_result(f"{folder}/run1.zarr")) == len(dbicl.open_result(f"{folder}/run[1].zarr")) == 2
    )
