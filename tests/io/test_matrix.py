import pickle
import subprocess
import sys

import anndata
import dask.array
import h5py
import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xarray as xr
import zarr

import dbicl
from dbicl.io import matrix as matrix_module

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning:mudata")

VALUES = np.random.default_rng(0).integers(0, 4, (7, 5)) * 1.5
FEATURES, SAMPLES = [f"g{each}" for each in range(7)], [f"0{each}" for each in range(5)]
FRAME = pd.DataFrame(VALUES, FEATURES, SAMPLES, copy=False)
ARRAY = xr.DataArray(VALUES, {"gene": FEATURES, "sample": SAMPLES}, ("gene", "sample"), name="counts")


def annotated(convert=np.asarray):
    obs = pd.DataFrame({"group": pd.Categorical(["a", "b", None, "a", "b"])}, SAMPLES)
    var = pd.DataFrame({"gene_symbols": [each.upper() for each in FEATURES]}, FEATURES)
    return anndata.AnnData(convert(VALUES.T), obs, var, layers={"twice": convert(2 * VALUES.T)})


def write_gctx(path):
    with h5py.File(path, "w") as file:
        file["0/DATA/0/matrix"] = VALUES.T.astype("f4")
        file["0/META/ROW/id"] = np.array([f"{each}  " for each in FEATURES], "S")
        file["0/META/COL/id"] = np.array(SAMPLES, "S")
        file["0/META/COL/dose"] = [1, 2, -666, 4, 5]


def write_tenx_h5(path):
    sparse = scipy.sparse.csc_matrix(VALUES)
    with h5py.File(path, "w") as file:
        for name in "data", "indices", "indptr", "shape":
            file[f"matrix/{name}"] = getattr(sparse, name)
        file["matrix/barcodes"] = np.array(SAMPLES, "S")
        for name in "id", "name":
            file[f"matrix/features/{name}"] = np.array(FEATURES, "S")
        file["matrix/features/feature_type"] = np.array(["Gene Expression"] * 7, "S")


def write_tenx(path, prefix="", kinds=("Gene Expression",) * 7):
    path.mkdir(exist_ok=True)
    scipy.io.mmwrite(path / f"{prefix}matrix.mtx", scipy.sparse.coo_matrix(VALUES))
    lines = [f"{each}\t{each.upper()}\t{kind}\n" for each, kind in zip(FEATURES, kinds, strict=True)]
    (path / f"{prefix}features.tsv").write_text("".join(lines))
    (path / f"{prefix}barcodes.tsv").write_text("\n".join(SAMPLES))


SPARSE = {"dense": np.asarray, "csr": scipy.sparse.csr_matrix, "csc": scipy.sparse.csc_matrix}
LAZY = {
    **{f"{name}.h5ad": lambda path, to=to: annotated(to).write_h5ad(path) for name, to in SPARSE.items()},
    **{f"{name}.zarr": lambda path, to=to: annotated(to).write_zarr(path) for name, to in SPARSE.items()},
    "v2.zarr": lambda path: ARRAY.to_zarr(path, zarr_format=2),
    "v3.zarr": lambda path: ARRAY.chunk(gene=2, sample=3).to_zarr(path, zarr_format=3, consolidated=False),
    "turned.zarr": lambda path: ARRAY.T.to_zarr(path),
    "ours.zarr": lambda path: dbicl.convert(FRAME, path),
    "four.nc": lambda path: ARRAY.to_netcdf(path, engine="h5netcdf"),
    "three.nc": lambda path: ARRAY.to_netcdf(path, engine="scipy"),
    "a.gctx": write_gctx,
    "tenx.h5": write_tenx_h5,
    "h5ad without its ending": lambda path: annotated().write_h5ad(path),
}
STREAMED = {
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": FRAME.to_excel,
    "a.csv": FRAME.to_csv,
    "tenx": write_tenx,
}


def assert_same(matrix, values=VALUES):
    assert matrix.dims == ("feature", "sample")
    assert (matrix.feature.values.tolist(), matrix.sample.values.tolist()) == (FEATURES, SAMPLES)
    np.testing.assert_array_equal(matrix.values, values)


@pytest.mark.parametrize("name", LAZY | STREAMED)
def test_each_format_opens_turns_and_converts(tmp_path, name):
    (LAZY | STREAMED)[name](tmp_path / name)
    matrix = dbicl.open_matrix(tmp_path / name)
    assert_same(matrix)
    assert (matrix.chunks is not None) == (name in LAZY)
    assert matrix.attrs["source"] == str(tmp_path / name)
    assert dbicl.convert(tmp_path / name, tmp_path / "out.zarr") == (7, 5)
    xr.testing.assert_equal(dbicl.open_matrix(tmp_path / "out.zarr"), matrix)
    if name != "turned.zarr":
        dbicl.convert(tmp_path / name, tmp_path / "t.zarr", transpose=True)
        np.testing.assert_array_equal(dbicl.open_matrix(tmp_path / "t.zarr"), VALUES.T)
        np.testing.assert_array_equal(dbicl.open_matrix(tmp_path / name, transpose=True), VALUES.T)


def test_another_process_in_another_folder_reads_every_lazy_matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(matrix_module, "MOST_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr("dbicl.io.table.text.BLOCK_CHARACTERS", 10)
    monkeypatch.setattr("dbicl.io.matrix_market.BLOCK_CELLS", 1)
    monkeypatch.setattr("dbicl.io.rows.BLOCK_CELLS", 10)
    names = [*LAZY, "a.csv", "a.parquet", "tenx"]
    for name in names:
        (LAZY | STREAMED)[name](tmp_path / name)
    matrices = [dbicl.open_matrix(name) for name in names]
    matrices.append(dbicl.open_matrix({"a": "csr.h5ad", "b": "v2.zarr"}, na_values=-1)[7:])
    assert all(matrix.chunks and matrix.encoding["source"] for matrix in matrices)
    script = (
        "import pickle, sys; "
        "pickle.dump([each.compute() for each in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)"
    )
    sent = pickle.dumps([matrix.data for matrix in matrices])
    ran = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, cwd="/", check=True)
    np.testing.assert_array_equal(pickle.loads(ran.stdout), [VALUES] * len(matrices))


def test_a_store_that_has_gone_is_not_read_as_fill_values(tmp_path):
    ARRAY.to_zarr(tmp_path / "a.zarr")
    matrix = dbicl.open_matrix(tmp_path / "a.zarr")
    (tmp_path / "a.zarr").rename(tmp_path / "b.zarr")
    with pytest.raises(dbicl.InputError, match=r"a\.zarr"):
        matrix.compute()


def test_a_small_table_loads_no_heavy_library(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    script = "import dbicl, sys; dbicl.open_matrix(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True).split()
    assert not {"dask.array", "distributed", "scipy", "zarr", "anndata", "h5py", "openpyxl"} & set(loaded)


@pytest.mark.parametrize("data", [VALUES, FRAME, ARRAY, ARRAY.T, ARRAY.to_dataset()], ids=type)
def test_data_in_memory_is_not_copied(data):
    matrix = dbicl.open_matrix(data)
    assert np.shares_memory(matrix.values, VALUES)
    np.testing.assert_array_equal(matrix.values, VALUES)


def test_other_objects():
    masked = np.ma.masked_equal(VALUES, 0)
    for data in VALUES.tolist(), scipy.sparse.coo_array(VALUES), zarr.array(VALUES), FRAME.convert_dtypes():
        np.testing.assert_array_equal(dbicl.open_matrix(data), VALUES)
    for data in masked, dask.array.from_array(masked, 3), np.where(VALUES, VALUES, None):
        np.testing.assert_array_equal(dbicl.open_matrix(data), masked.filled(np.nan))
    nested = FRAME.set_axis(
        pd.MultiIndex.from_arrays([list("aabbc"), range(5)], names=["group", "n"]), axis=1
    )
    assert dbicl.open_matrix(nested).group.values.tolist() == list("aabbc")


def test_a_dask_array_is_not_computed():
    def fail(block):
        raise AssertionError("computed")

    assert dbicl.open_matrix(dask.array.ones((9, 4), chunks=2).map_blocks(fail, dtype=float)).shape == (9, 4)


def test_a_large_sparse_matrix_stays_lazy():
    sparse = scipy.sparse.coo_array(([2.0, 3.0], ([5, 99_999], [7, 49_999])), (100_000, 50_000))
    matrix = dbicl.open_matrix(sparse)
    assert (matrix[5, 7].values, matrix[-1, -1].values, matrix[6, 7].values) == (2, 3, 0)


@pytest.mark.parametrize("kind", SPARSE)
def test_anndata_gives_its_layers_and_annotations(tmp_path, kind):
    data = annotated(SPARSE[kind])
    data.raw = data
    data.write_h5ad(tmp_path / "a.h5ad")
    for source in data, tmp_path / "a.h5ad", anndata.read_h5ad(tmp_path / "a.h5ad", backed="r"):
        matrix = dbicl.open_matrix(source)
        assert_same(matrix)
        assert (matrix.group.values.tolist(), matrix.symbol.values[0]) == (["a", "b", "", "a", "b"], "G0")
        assert_same(dbicl.open_matrix(source, layer="twice"), 2 * VALUES)
        assert_same(dbicl.open_matrix(source, layer="raw"))
        with pytest.raises(dbicl.InputError, match=r'no layer "counts".* X, raw, twice'):
            dbicl.open_matrix(source, layer="counts")


def test_mudata_aligns_its_modalities(tmp_path):
    data = mudata.MuData({"rna": annotated(SPARSE["csr"]), "adt": annotated()[[3, 0], :2].copy()})
    data.obs["donor"] = list("vwxyz")
    data.write(tmp_path / "a.h5mu")
    data.write_zarr(tmp_path / "a.zarr")
    for source in data, tmp_path / "a.h5mu", tmp_path / "a.zarr":
        matrix = dbicl.open_matrix(source)
        assert matrix.modality.values.tolist() == ["rna"] * 7 + ["adt"] * 2
        assert matrix.donor.values.tolist() == list("vwxyz")
        expected = np.where(np.isin(range(5), [3, 0]), VALUES[:2], np.nan)
        np.testing.assert_array_equal(matrix.values, np.vstack([VALUES, expected]))


@pytest.mark.parametrize("consolidated", [True, False])
def test_zeros_stay_zeros_in_a_v2_store_whose_fill_value_is_zero(tmp_path, consolidated):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    for name, values, dims in ("x", VALUES, ["feature", "sample"]), ("sample", np.arange(5), ["sample"]):
        group.create_array(name, data=values, fill_value=0, attributes={"_ARRAY_DIMENSIONS": dims})
    if consolidated:
        zarr.consolidate_metadata(tmp_path / "a.zarr")
    matrix = dbicl.open_matrix(tmp_path / "a.zarr")
    np.testing.assert_array_equal(matrix.values, VALUES)
    assert matrix.sample.values.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(dbicl.open_matrix(tmp_path / "a.zarr" / "x"), VALUES)


@pytest.mark.parametrize("name", ["2.zarr", "3.zarr", "a.nc"])
@pytest.mark.parametrize(
    "encoding", [{"dtype": "int16", "scale_factor": 0.5, "_FillValue": -9999}, {"_FillValue": -1.0}]
)
def test_packed_values_are_unpacked(tmp_path, name, encoding):
    array, options = ARRAY.where(ARRAY != 3), {"encoding": {"counts": encoding}}
    if name == "a.nc":
        array.to_netcdf(tmp_path / name, **options)
    else:
        array.to_zarr(tmp_path / name, zarr_format=int(name[0]), **options)
    assert_same(dbicl.open_matrix(tmp_path / name), array.values)


def test_several_variables_need_a_choice(tmp_path):
    xr.Dataset({"a": ARRAY, "b": 2 * ARRAY, "age": ("sample", range(5))}).to_zarr(tmp_path / "a.zarr")
    with pytest.raises(dbicl.InputError, match="Choose with --layer from: a, b"):
        dbicl.open_matrix(tmp_path / "a.zarr")
    matrix = dbicl.open_matrix(tmp_path / "a.zarr", layer="b")
    assert_same(matrix, 2 * VALUES)
    assert matrix.age.values.tolist() == [0, 1, 2, 3, 4]


def test_geo_names_its_10x_files_with_a_prefix_and_feature_types_are_modalities(tmp_path):
    write_tenx(tmp_path, "GSM1_", ["Gene Expression"] * 5 + ["Antibody Capture"] * 2)
    write_tenx(tmp_path, "GSM2_")
    assert dbicl.open_matrix(tmp_path / "GSM1_matrix.mtx").modality.values[-1] == "Antibody Capture"
    with pytest.raises(dbicl.InputError, match="Name one of them"):
        dbicl.open_matrix(tmp_path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("2 2 3\n1 1 5\n2 2 1\n", "has 2 entries but declares 3"),
        ("2 2 2\n1 1 5\n2 3 1\n", "line 4: .*out of bounds"),
        ("3000000000 2 0\n", "more than the limit"),
    ],
)
def test_a_bad_matrix_market_file(tmp_path, body, message):
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix coordinate integer general\n" + body)
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.open_matrix(tmp_path / "a.mtx")


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "h5ad", "nc", "zarr", "mtx", "arff", "rds", "csv.gz"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, ending):
    (tmp_path / f"a.{ending}").write_text("nothing of the kind\n")
    with pytest.raises(dbicl.InputError, match=rf"a\.{ending}") as caught:
        dbicl.open_matrix(tmp_path / f"a.{ending}")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("absent.tsv", {}, "absent.tsv: no such file"),
        (np.zeros(3), {}, "two dimensions"),
        (np.zeros((0, 3)), {}, "is empty"),
        (pd.DataFrame(), {}, "is empty"),
        (np.array([["a", "b"]]), {}, "not real numbers"),
        (np.ones((2, 2), complex), {}, "not real numbers"),
        ([[1, 2], [3]], {}, "rows of one length"),
        (None, {}, "not NoneType"),
        ({}, {}, "no matrix"),
        (VALUES, {"layer": "x"}, "--layer does not apply"),
        (VALUES, {"sep": ","}, "not a reading option"),
        (VALUES, {"encoding": "klingon"}, "not an encoding"),
        (np.broadcast_to(0.0, (3 * 10**8, 2)), {}, "limit of 200,000,000"),
        (np.broadcast_to(0.0, (2, 2 * 10**7)), {}, "limit of 10,000,000"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.open_matrix(data, **options)


PUBLIC_FILES = {
    "featureCounts.txt": (1378, 6),
    "r_write_table.txt.gz": (21622, 12),
    "Anr-gene.pcl": (5549, 6),
    "01_alpha_factor.csv": (1099, 18),
    "gene_expression_coli.xlsx": (4213, 18),
    "GDS100.soft.txt.gz": (5764, 8),
    "GSE285754_series_matrix.txt.gz": (757, 18),
    "test_v1point2_n5x10.gct": (10, 5),
    "test_l1000.gct": (978, 377),
    "Colon.arff": (2000, 62),
    "pbmc_small.h5ad": (2000, 214),
    "AML_mudata.h5mu": (659, 250),
    "10x_v3": (507, 1107),
}


@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_public_files(shared_data, name):
    matrix = dbicl.open_matrix(shared_data / "formats" / name)
    assert matrix.shape == PUBLIC_FILES[name]
    assert np.isnan(matrix.values).sum() == (1106 if name.startswith("GDS100") else 0)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["find", "bicspam", "unibic"])
@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_each_method_runs_on_each_public_file(shared_data, tmp_path, name, method):
    getattr(dbicl, method)(shared_data / "formats" / name).save(tmp_path / "r.zarr")
    assert dbicl.open_result(tmp_path / "r.zarr").matrix_shape == PUBLIC_FILES[name]


def test_public_files_agree_with_their_own_libraries(shared_data):
    folder = shared_data / "formats"
    expected = {
        "pbmc_small.h5ad": anndata.read_h5ad(folder / "pbmc_small.h5ad").X.T.toarray(),
        "10x_v3": scipy.io.mmread(folder / "10x_v3" / "matrix.mtx.gz", spmatrix=False).toarray(),
        "r_write_table.txt.gz": pd.read_table(folder / "r_write_table.txt.gz", float_precision="round_trip"),
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(dbicl.open_matrix(folder / name), values)


@pytest.mark.parametrize("kind", ["csr", "csc"])
def test_an_encoding_type_in_bytes(tmp_path, kind):
    annotated(SPARSE[kind]).write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "a") as file:
        file["X"].attrs["encoding-type"] = np.bytes_(f"{kind}_matrix")
    assert_same(dbicl.open_matrix(tmp_path / "a.h5ad"))


def test_backed_mudata_and_a_view_of_backed_anndata(tmp_path):
    mudata.MuData({"rna": annotated(SPARSE["csr"]), "adt": annotated()}).write(tmp_path / "a.h5mu")
    matrix = dbicl.open_matrix(mudata.read_h5mu(tmp_path / "a.h5mu", backed=True))
    assert matrix.chunks
    np.testing.assert_array_equal(matrix, np.vstack([VALUES, VALUES]))
    annotated(SPARSE["csr"]).write_h5ad(tmp_path / "a.h5ad")
    view = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")[1:3]
    np.testing.assert_array_equal(dbicl.open_matrix(view), VALUES[:, 1:3])


@pytest.mark.parametrize("field", ["integer", "float", "real"])
def test_matrix_market_keeps_decimals_under_any_banner(tmp_path, field):
    (tmp_path / "a.mtx").write_text(
        f"%%MatrixMarket matrix coordinate {field} general\n2 2 2\n1 1 5\n2 2 1.5\n"
    )
    assert dbicl.open_matrix(tmp_path / "a.mtx").values.tolist() == [[5, 0], [0, 1.5]]


def test_zarr_v3_may_state_that_zero_is_missing(tmp_path):
    ARRAY.to_zarr(tmp_path / "a.zarr", zarr_format=3, encoding={"counts": {"_FillValue": 0}})
    assert_same(dbicl.open_matrix(tmp_path / "a.zarr"), np.where(VALUES, VALUES, np.nan))


@pytest.mark.parametrize(
    ("name", "start", "found"),
    [
        ("a.rds", b"x", "R data"),
        ("a.tsv", b"<!DOCTYPE html>", "a web page"),
        ("a.h5ad", b"version https://git-lfs", "a Git LFS"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(tmp_path, name, start, found):
    (tmp_path / name).write_bytes(start)
    with pytest.raises(dbicl.InputError, match=f"is {found}"):
        dbicl.open_matrix(tmp_path / name)
