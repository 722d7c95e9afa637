"""Small results written out by hand."""

import numpy as np
import xarray as xr

from dbicl import Biclusters
from dbicl.model.candidate import Candidate


def result_of(blocks, features, samples=4, **annotations):
    """Each block is (rows, cols) or (rows, cols, signs). Labels are a list or a count."""
    labels = {
        dim: [f"{stem}{place}" for place in range(given)] if isinstance(given, int) else given
        for dim, stem, given in (("feature", "g", features), ("sample", "s", samples))
    }
    candidates = [
        Candidate(np.array(rows), np.array(signs[0] if signs else [1] * len(rows), np.int8), np.array(cols))
        for rows, cols, *signs in blocks
    ]
    return Biclusters.from_candidates(candidates, xr.Dataset(coords=labels | annotations), {})


def contents(result):
    """All that two runs must agree on, for ``numpy.testing.assert_equal``."""
    return {name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)}
