"""The matrix: an ``xarray.DataArray`` of numbers with dims (feature, sample), where NaN is missing.

Both dims carry a coordinate of labels. Annotations such as ``symbol`` or ``modality`` are further
coordinates along one dim, and ``attrs["source"]`` says where the values came from.
"""

import xarray as xr

FEATURE = "feature"
SAMPLE = "sample"
MODALITY = "modality"
SYMBOL = "symbol"
SOURCE = "source"
SHEET = "sample_sheet"


def axes_of(matrix: xr.DataArray) -> xr.Dataset:
    """The labels and annotations of a matrix, in memory and without its values."""
    axes = matrix.coords.to_dataset()
    return axes.drop_vars([name for name, coord in axes.coords.items() if coord.ndim != 1]).compute()
