"""Arrays, labels and annotations inside a dbicl store, laid out so that xarray opens them."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from dbicl.io.labels import NUMBER_KINDS, axis, plain, unused
from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, SAMPLE

VECTOR_CHUNK = 2**18


def create(
    group: zarr.Group,
    name: str,
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    chunks: tuple[int, ...] | None = None,
    **settings: Any,
) -> Any:
    kind = np.dtype(dtype).kind
    # Tools that copy a store skip the chunks that hold only the fill value, so it is one that data is not.
    fill: Any = {"f": np.inf, "b": False}.get(kind, "\N{REPLACEMENT CHARACTER}")
    if kind in "iu":
        fill = np.iinfo(np.dtype(dtype).name).max
    compressor = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle") if len(dims) > 1 else ZstdCodec()
    return group.create_array(
        name,
        shape=shape,
        dtype=np.dtype(dtype).name if kind in NUMBER_KINDS else str,
        chunks=chunks or (max(1, min(shape[0], VECTOR_CHUNK)),),
        dimension_names=dims,
        fill_value=fill,
        compressors=[compressor, Crc32cCodec()],
        config={"write_empty_chunks": True},
        **settings,
    )


def write_vector(group: zarr.Group, name: str, dim: str, values: Any, **settings: Any) -> None:
    """Text becomes Python strings only a chunk at a time."""
    values = plain(values) if values.dtype.kind in NUMBER_KINDS else values
    dtype = values.dtype if values.dtype.kind in NUMBER_KINDS else object
    array = create(group, name, (dim,), values.shape, dtype, **settings)
    for start in range(0, len(values), VECTOR_CHUNK):
        array[start : start + VECTOR_CHUNK] = plain(values[start : start + VECTOR_CHUNK])


class AnnotationNames:
    """Gives each annotation an array name that is safe, and unique, on any file system."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._taken = {FEATURE, SAMPLE, *reserved}
        self.given: list[str] = []

    def add(self, annotation: str) -> str:
        name = re.sub(r"[^a-z0-9]+", "_", annotation.lower()).strip("_")[:60] or "annotation"
        self.given.append(unused(name, self._taken))
        self._taken.add(self.given[-1])
        return self.given[-1]


def write_axis(group: zarr.Group, dim: str, frame: pd.DataFrame, names: AnnotationNames) -> None:
    write_vector(group, dim, dim, frame.index)
    for annotation, values in frame.items():
        write_vector(
            group, names.add(annotation), dim, pd.Index(values), attributes={"long_name": annotation}
        )


def read_vector(array: Any) -> Array:
    values = np.asarray(array[:])
    return values if values.dtype.kind in NUMBER_KINDS else values.astype(object)


def read_axis(arrays: Mapping[str, Any], dim: str, annotations: Collection[str]) -> pd.DataFrame:
    along = [name for name in annotations if arrays[name].metadata.dimension_names == (dim,)]
    named = [(arrays[name].attrs.get("long_name", name), read_vector(arrays[name])) for name in along]
    return axis(read_vector(arrays[dim]), named)
