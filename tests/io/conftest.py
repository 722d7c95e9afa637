from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from dbicl.model.candidate import Candidate
from dbicl.result.biclusters import Biclusters


@pytest.fixture
def result():
    """Two biclusters over two modalities, with awkward labels."""
    coordinates = {
        "feature": np.array(["=1+1", "01005", "a b", "TP53", 'é,"x"'], object),
        "sample": np.array(["s0", "@s1", "s2", "s3"], object),
        "symbol": ("feature", np.array(["A", "", "C", "C", "E"], object)),
        "modality": ("feature", np.array(["rna"] * 3 + ["protein"] * 2, object)),
        "score": ("sample", [0.5, np.nan, 2, 3]),
        "../Dose (mg/kg)": ("sample", [0, 0, 0, 0]),
        "treated": ("sample", [False] * 4),
    }
    first = Candidate(
        np.array([0, 2, 3]), np.array([1, -1, 1]), np.array([3, 0, 1]), None, 9.0, -400.25, 0.125
    )
    second = Candidate(np.array([1, 4]), np.array([1, 1]), np.array([1, 2]), np.array([0, 0]))
    attrs = {"method": "find", "seed": 3, "options": {"min_rows": 0.5}}
    return replace(
        Biclusters.from_candidates([first, second], xr.Dataset(coords=coordinates), attrs),
        row_weights=np.array([0.5, 1, 0.25, 1, 1], np.float32),
        sample_activity=np.array([[0.5, 2, np.nan, 0], [0, 1, 1, 0]], np.float32),
    )
