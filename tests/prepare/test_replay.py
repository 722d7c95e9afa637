import numpy as np
import pytest

import dbicl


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
