import numpy as np
import pytest

import dbicl
from dbicl.model.matrix import axes_of
from dbicl.prepare.record import prepared_rows


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"offsets": [[0, 1, 0], [0, 3, 0]], "levels": [0, 4]}, [1, 0, 3]),
        ({"offsets": [1, 0, 1], "constant_samples": [1]}, [0, np.nan, 2]),
        ({"scale": "multiplicative", "counts": True, "log_base": 2, "size_factors": [1, 3, 0.5]}, [1, 1, 14]),
    ],
)
def test_records_of_the_first_release_are_replayed(facts, expected):
    record = {"batch": None, "modalities": [{"name": "", "scale": "additive", "counts": False, **facts}]}
    values = np.array([[1.0, 2, 3]] * 2)
    again = prepared_rows(record, axes_of(dbicl.open_matrix(values)), np.arange(2), values)
    np.testing.assert_allclose(again, [expected] * 2)


@pytest.mark.parametrize("chunks", [None, 70])
def test_prepared_values_lose_each_modalitys_offsets_and_the_batch(chunks, tmp_path):
    clean, _ = dbicl.simulate((600, 40), blocks=[(90, 14)], pattern="column-constant")
    rng = np.random.default_rng(0)
    batch = np.arange(40) % 2
    spoiled = (
        clean + np.repeat(rng.normal(0, 3, (2, 40)), 300, axis=0) + np.outer(rng.normal(0, 2, 600), batch)
    )
    spoiled = spoiled.assign_coords(
        modality=("feature", ["rna"] * 300 + ["protein"] * 300), run=("sample", batch)
    )
    dbicl.find(spoiled, batch="run").save(tmp_path / "result.zarr")
    bicluster = dbicl.open_result(tmp_path / "result.zarr")[0]

    def error(block):
        return float((block - bicluster.submatrix(clean)).std("sample").max())

    assert error(bicluster.submatrix(spoiled)) > 2
    assert error(bicluster.submatrix(spoiled.chunk(chunks) if chunks else spoiled, prepared=True)) < 0.7
