import json
from dataclasses import fields, replace

import numpy as np
import pytest
import xarray as xr
import zarr

import dbicl


def assert_same(found, expected):
    for name in {each.name for each in fields(expected)} - {"axes", "attrs"}:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    xr.testing.assert_identical(found.axes, expected.axes)
    assert found.attrs == expected.attrs


@pytest.mark.parametrize("chosen", [slice(None), slice(1, 2), slice(0)], ids=["all", "a part", "none"])
def test_a_result_comes_back_whole(result, tmp_path, chosen):
    result = replace(result, col_signs=np.array([1, -1, 1, 1, 1], np.int8))[chosen]
    result.save(tmp_path / "new" / "r.zarr")
    assert_same(dbicl.open_result(tmp_path / "new" / "r.zarr"), result)
    assert [each.name for each in (tmp_path / "new").iterdir()] == ["r.zarr"]


@pytest.mark.filterwarnings("error")
def test_xarray_opens_it_without_a_warning(result, tmp_path):
    result.save(tmp_path / "r.zarr")
    stored = xr.open_zarr(tmp_path / "r.zarr").load()
    assert stored.feature[stored.row_indices[:3]].values.tolist() == ["=1+1", "a b", "TP53"]
    assert (stored.score.values.tolist(), stored.tolerance.values.tolist()) == ([9, 0], [0.125, 0])
    assert stored.dose_mg_kg.values.tolist() == [0, 0, 0, 0]
    assert (stored.attrs["seed"], stored.attrs["dbicl"]["version"]) == (3, 2)


def test_the_record_is_strict_json(result, tmp_path):
    attrs = {"count": np.int64(3), "factors": np.array([0.5, np.nan]), "path": tmp_path, "pair": (1, 2)}
    replace(result, attrs=attrs).save(tmp_path / "r.zarr")
    json.loads((tmp_path / "r.zarr" / "zarr.json").read_text(), parse_constant=pytest.fail)
    expected = {"count": 3, "factors": [0.5, None], "path": str(tmp_path), "pair": [1, 2]}
    assert dbicl.open_result(tmp_path / "r.zarr").attrs == expected


VERSION_1 = {
    "bicluster": ("bicluster", "int64", [0, 5]),
    "score": ("bicluster", "float64", [12.5, 3.0]),
    "log10_p": ("bicluster", "float64", [-7.0, float("nan")]),
    "tolerance": ("bicluster", "float64", [0.25, 0.0]),
    "row_indptr": ("boundary", "int64", [0, 2, 3]),
    "row_indices": ("row_member", "int64", [0, 2, 1]),
    "row_signs": ("row_member", "int8", [1, -1, 1]),
    "col_indptr": ("boundary", "int64", [0, 3, 5]),
    "col_indices": ("col_member", "int64", [2, 0, 1, 1, 2]),
    "col_levels": ("col_member", "int32", [0, 1, 1, 0, 1]),
    "col_signs": ("col_member", "int8", [1, 1, 1, -1, 1]),
    "feature": ("feature", "string", ["01005", "β", "c"]),
    "sample": ("sample", "int64", [10, 20, 30]),
    "time_h": ("sample", "float64", [0.5, 1.0, 2.0]),
}


def write_version_1(folder, arrays=VERSION_1, **mark):
    """Byte by byte from docs/results.md, with no code of dbicl or zarr. This must never need a change."""
    mark = {
        "kind": "result",
        "version": 1,
        "written_by": "0.1.0",
        "complete": True,
        "arrays": list(arrays),
    } | mark
    attributes = {"dbicl": mark, "coordinates": "time_h", "method": "find", "seed": 7}
    folder.mkdir()
    (folder / "zarr.json").write_text(
        json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})
    )
    for name, (dim, dtype, values) in arrays.items():
        if dtype == "string":
            texts = [each.encode() for each in values]
            chunk = len(texts).to_bytes(4, "little") + b"".join(
                len(each).to_bytes(4, "little") + each for each in texts
            )
            codec, fill = {"name": "vlen-utf8", "configuration": {}}, ""
        else:
            chunk = np.array(values, np.dtype(dtype).newbyteorder("<")).tobytes()
            codec, fill = {"name": "bytes", "configuration": {"endian": "little"}}, 0
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [len(values)],
            "data_type": dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [len(values)]}},
            "chunk_key_encoding": {"name": "default"},
            "fill_value": fill,
            "codecs": [codec],
            "dimension_names": [dim],
            "attributes": {"long_name": "Time (h)"} if name == "time_h" else {},
        }
        (folder / name / "c").mkdir(parents=True)
        (folder / name / "zarr.json").write_text(json.dumps(metadata))
        (folder / name / "c" / "0").write_bytes(chunk)
    return folder


def test_version_1_opens(tmp_path):
    result = dbicl.open_result(write_version_1(tmp_path / "r.zarr"))
    first, second = result
    assert (first.id, first.score, first.log10_p, first.tolerance) == (0, 12.5, -7, 0.25)
    assert (first.features.tolist(), first.signs.tolist()) == (["01005", "c"], [1, -1])
    assert (first.samples.tolist(), first.levels.tolist()) == ([30, 10, 20], [0, 1, 1])
    assert (second.id, second.features.tolist(), second.col_signs.tolist()) == (5, ["β"], [-1, 1])
    assert np.isnan(second.log10_p)
    assert result.axes["Time (h)"].values.tolist() == [0.5, 1, 2]
    assert result.attrs == {"method": "find", "seed": 7}


def test_version_2_adds_to_version_1(tmp_path):
    dbicl.open_result(write_version_1(tmp_path / "old.zarr")).save(tmp_path / "new.zarr")
    old, new = (zarr.open_group(tmp_path / name, mode="r") for name in ("old.zarr", "new.zarr"))
    assert set(new.array_keys()) == set(new.attrs["dbicl"]["arrays"]) == {*VERSION_1, "row_weights", "kind"}
    for name, array in old.arrays():
        assert (new[name].dtype, new[name].metadata.dimension_names) == (
            array.dtype,
            array.metadata.dimension_names,
        )
        np.testing.assert_equal(new[name][:].tolist(), array[:].tolist())


def test_an_array_that_a_later_release_added_is_ignored(tmp_path):
    arrays = VERSION_1 | {"row_weights": ("row_member", "float64", [1, 2, 3])}
    assert len(dbicl.open_result(write_version_1(tmp_path / "r.zarr", arrays))) == 2


def test_a_newer_version_is_refused_by_name_and_kept(result, tmp_path):
    path = write_version_1(tmp_path / "r.zarr", version=3, written_by="9.1.0")
    for action in lambda: dbicl.open_result(path), lambda: result.save(path, overwrite=True):
        with pytest.raises(dbicl.InputError, match=r"format version 3, from dbicl 9\.1\.0.*Upgrade"):
            action()


@pytest.mark.parametrize(
    "damage",
    [
        {"row_indices": ("row_member", "int64", [0, 3, 1])},
        {"row_signs": ("row_member", "int8", [1, 0, 1])},
        {"col_indptr": ("boundary", "int64", [0, 3, 4])},
        {"score": ("bicluster", "float64", [1])},
    ],
)
def test_arrays_that_disagree_are_refused(tmp_path, damage):
    with pytest.raises(dbicl.InputError, match="is damaged"):
        dbicl.open_result(write_version_1(tmp_path / "r.zarr", VERSION_1 | damage))


def test_what_is_no_result_is_named(tmp_path):
    dbicl.convert(np.eye(2), tmp_path / "m.zarr")
    (tmp_path / "t.tsv").write_text("a\n")
    for name, message in (
        ("m.zarr", "is a dbicl matrix"),
        ("t.tsv", "is not a dbicl result"),
        ("x", "not exist"),
    ):
        with pytest.raises(dbicl.InputError, match=message):
            dbicl.open_result(tmp_path / name)
    with pytest.raises(dbicl.InputError, match="is a dbicl result, not a dbicl matrix"):
        dbicl.open_matrix(write_version_1(tmp_path / "r.zarr"))
