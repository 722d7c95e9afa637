"""A matrix as a few lines for a terminal."""

import pandas as pd
import xarray as xr

from dbicl.io.labels import as_text
from dbicl.model.display import printable
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SOURCE


def describe_matrix(matrix: xr.DataArray) -> str:
    """How an input was read: its shape, its annotations and its first values."""
    lines = [f"{matrix.shape[0]:,} features × {matrix.shape[1]:,} samples from {matrix.attrs.get(SOURCE)}"]
    for dim in FEATURE, SAMPLE:
        names = [str(name) for name, each in matrix.coords.items() if each.dims == (dim,) and name != dim]
        lines += [f"{dim} annotations: {', '.join(names)}"] if names else []
    if MODALITY in matrix.coords:
        sizes = pd.Series(matrix[MODALITY].values).value_counts(sort=False)
        lines.append("modalities: " + ", ".join(f"{name} ({size:,})" for name, size in sizes.items()))
    corner = matrix[:5, :5]
    table = pd.DataFrame(corner.values, *(as_text(corner[dim].values) for dim in (FEATURE, SAMPLE)))
    return printable([*lines, "", *table.to_string(float_format="{:g}".format).splitlines()])
