import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dbicl

RNA = pd.DataFrame([[1, 2, 3], [4, 5, 6]], ["TP53", "MYC"], ["a", "b", "c"])
PROTEIN = pd.DataFrame([[0.3, 0.4, 0.1]], ["TP53"], ["c", "d", "a"])
STACKED = [[1, 2, 3, np.nan], [4, 5, 6, np.nan], [0.1, np.nan, 0.3, 0.4]]


def test_objects_files_and_stores_stack_alike(tmp_path, caplog):
    matrix = dbicl.open_matrix({"rna": RNA, "protein": PROTEIN})
    np.testing.assert_array_equal(matrix.values, STACKED)
    assert matrix.sample.values.tolist() == ["a", "b", "c", "d"]
    assert matrix.modality.values.tolist() == ["rna", "rna", "protein"]
    assert '"protein" lacks 1 of 4 samples, missing there: "b"' in caplog.text
    RNA.to_csv(tmp_path / "rna.csv.gz")
    dbicl.convert(PROTEIN, tmp_path / "protein.zarr")
    paths = [tmp_path / "rna.csv.gz", tmp_path / "protein.zarr"]
    xr.testing.assert_equal(dbicl.open_matrix(paths), matrix)
    dbicl.convert(paths, tmp_path / "study.zarr")
    xr.testing.assert_equal(dbicl.open_matrix(tmp_path / "study.zarr"), matrix)
    lazy = dbicl.open_matrix({"rna": RNA, "protein": paths[1]})
    assert lazy.chunks
    xr.testing.assert_equal(lazy, matrix)


def test_annotations_are_merged(tmp_path):
    def assay(frame, **coordinates):
        return dbicl.open_matrix(frame).assign_coords(coordinates)

    assays = {
        "rna": assay(
            RNA, length=("feature", [10, 20]), sex=("sample", list("mfm")), lane=("sample", [1, 1, 2])
        ),
        "protein": assay(
            PROTEIN, kind=("feature", ["x"]), sex=("sample", list("mfm")), lane=("sample", [7, 8, 9])
        ),
    }
    matrix = dbicl.open_matrix(assays)
    assert (matrix.sex.values.tolist(), matrix.kind.values.tolist()) == (list("mfmf"), ["", "", "x"])
    np.testing.assert_array_equal(matrix.length, [10, 20, np.nan])
    np.testing.assert_array_equal(matrix["protein:lane"], [9, np.nan, 7, 8])
    dbicl.convert(assays, tmp_path / "a.zarr")
    xr.testing.assert_equal(dbicl.open_matrix(tmp_path / "a.zarr"), matrix)


def test_a_stack_keeps_its_modalities_within_another():
    matrix = dbicl.open_matrix({"old": dbicl.open_matrix({"rna": RNA, "protein": PROTEIN}), "new": RNA})
    assert matrix.modality.values.tolist() == ["rna", "rna", "protein", "new", "new"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (PROTEIN.rename(columns=str.upper), '"rna" shares no sample with the other assays'),
        (PROTEIN.set_axis(["a", "a", "b"], axis=1), '"other" repeats the sample labels "a"'),
        (PROTEIN.values, '"other" has no sample labels'),
    ],
)
def test_what_cannot_be_aligned_is_refused(other, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.open_matrix({"rna": RNA, "other": other})


def test_biclusters_span_the_modalities_of_a_real_study(shared_data):
    result = dbicl.find(
        [shared_data / "real" / f"breast_{name}.tsv.gz" for name in ("mrna", "mirna", "protein")]
    )
    assert (result.modalities() >= 5).all(axis=1).any()


def test_a_pattern_applies_to_the_assay_that_it_fits_and_its_labels_are_aligned(caplog):
    rna = RNA.set_axis(["wt_1", "wt_2", "wt_3"], axis=1)
    protein = pd.DataFrame(
        {"id": ["P1"], "LFQ wt_3": [0.3], "LFQ wt_1": [0.1], "Count wt_3": [7], "Count wt_1": [9]}
    )
    matrix = dbicl.open_matrix({"rna": rna, "protein": protein}, columns="LFQ *")
    np.testing.assert_array_equal(matrix, [[1, 2, 3], [4, 5, 6], [0.1, np.nan, 0.3]])
    assert '"LFQ wt_3" is to "wt_3"' in caplog.text


def test_sparse_cells_in_another_order_are_aligned_without_joining_their_chunks(tmp_path):
    values = np.arange(24.0).reshape(4, 6)
    first = xr.DataArray(values, {"sample": list("abcdef")}, ("feature", "sample")).chunk(sample=2)
    assays = {"one": first, "two": first.isel(sample=[5, 0, 2, 3])}
    assert dbicl.open_matrix(assays).data.numblocks[1] > 1
    dbicl.convert(assays, tmp_path / "m.zarr")
    expected = np.vstack([values, np.where(np.isin(range(6), [1, 4]), np.nan, values)])
    np.testing.assert_array_equal(dbicl.open_matrix(tmp_path / "m.zarr"), expected)
