"""Standardised values: each row in its own SDs, on the scale where effects add."""

import numpy as np

from dbicl.kernels.profiles import standardise_rows
from dbicl.model.arrays import Array
from dbicl.prepare.scales import are_intensities


def log_offset(sample: Array) -> float | None:
    """What to add before taking logs, or None for values that are on a log scale already.

    Counts and intensities have a long right tail. ``sample`` holds some prepared rows of one modality.
    """
    cells = sample[np.isfinite(sample) & (sample != 0)]
    if not (cells.size and are_intensities(cells)) or np.quantile(cells, 0.99) <= 4 * np.median(cells):
        return None
    # Differences among the faintest values are noise, which logs would magnify.
    return float(np.quantile(cells[cells > 0], 0.1))


def standardise(values: Array, offset: float | None) -> Array:
    """Rows of mean 0 and SD 1, as float32. Missing and infinite cells, and flat rows, become NaN."""
    return standardise_rows(additive(values, offset))[0]


def additive(values: Array, offset: float | None) -> Array:
    """A float64 copy, on the scale where effects add."""
    values = np.array(values, np.float64, order="C")
    return values if offset is None else np.log(np.maximum(values, 0) + offset)
