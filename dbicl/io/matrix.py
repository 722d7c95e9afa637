"""``open_matrix``: any supported input as a labelled matrix."""

import os
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.labels import axis, axis_of, labelled
from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.model.errors import InputError


def open_matrix(data: Any, **reading: Any) -> xr.DataArray:
    """Open a matrix with dims (feature, sample)."""
    options = Reading.of(reading)
    source = type(data).__name__
    if isinstance(data, str | os.PathLike):
        location = Location.of(data, options.storage_options)
        source = location.source
        with location.explained():
            if os.path.isdir(location.url):
                data = next(iter(xr.open_zarr(location.url, consolidated=False).data_vars.values()))
            else:
                data = pd.read_csv(location.url, sep="\t", index_col=0, dtype={0: str})
    if isinstance(data, pd.DataFrame):
        return labelled(data.to_numpy(float), axis(data.index), axis(data.columns), source)
    if np.ndim(data) != 2:
        raise InputError("The matrix must have two dimensions.")
    if isinstance(data, xr.DataArray):
        axes = [axis_of(data, dim) for dim in data.dims]
        return labelled(data.data, axes[0], axes[1], data.attrs.get("source", source))
    return labelled(data, axis(data.shape[0]), axis(data.shape[1]), source)
