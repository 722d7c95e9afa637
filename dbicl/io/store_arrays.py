"""Values, labels and annotations inside a dbicl store, laid out so that xarray opens them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from dbicl.io.labels import NUMBER_KINDS, axis, plain, unused
from dbicl.io.rows import band_height, regrouped
from dbicl.model.arrays import Array
from dbicl.model.matrix import FEATURE, SAMPLE

VALUES = "matrix"
CHUNK_CELLS = 2**20
VECTOR_CHUNK = 2**18


def write_array(group: zarr.Group, name: str, dims: tuple[str, ...], values: Any, **settings: Any) -> Any:
    """In chunks of whole rows. Text becomes Python strings only a chunk at a time."""
    kind, width = values.dtype.kind, [max(1, size) for size in values.shape[1:]]
    # Tools that copy a store skip the chunks that hold only the fill value, so it is one that data is not.
    fill: Any = {"f": np.inf, "b": False}.get(kind, "\N{REPLACEMENT CHARACTER}")
    height = band_height(width[0], CHUNK_CELLS) if width else VECTOR_CHUNK
    compressor = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle") if width else ZstdCodec()
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=values.dtype.name if kind in NUMBER_KINDS else str,
        chunks=(max(1, min(len(values), height)), *width),
        dimension_names=dims,
        fill_value=np.iinfo(values.dtype.name).max if kind in "iu" else fill,
        compressors=[compressor, Crc32cCodec()],
        config={"write_empty_chunks": True},
        **settings,
    )
    for start in range(0, len(values) if values.size else 0, height):
        array[start : start + height] = plain(values[start : start + height])
    return array


def write_rows(group: zarr.Group, values: Iterable[Array], labels: Iterable[Array] | None = None) -> Any:
    """Both come in blocks. The labels are asked for once the values are written."""
    array = _appended(group, VALUES, (FEATURE, SAMPLE), regrouped(values, CHUNK_CELLS))
    if labels is not None:
        _appended(group, FEATURE, (FEATURE,), regrouped(labels, VECTOR_CHUNK))
    return array


def _appended(group: zarr.Group, name: str, dims: tuple[str, ...], groups: Iterator[Array]) -> Any:
    """Each group of chunks is compressed and written while the next is read."""
    array, writing = write_array(group, name, dims, next(groups)), None
    with ThreadPoolExecutor(1) as writer:
        for values in groups:
            if writing:
                writing.result()
            writing = writer.submit(array.append, values)
    if writing:
        writing.result()
    return array


def write_axes(group: zarr.Group, axes: Iterable[pd.DataFrame], reserved: Collection[str]) -> None:
    """Each annotation gets an array name that is safe, and unique, on any file system."""
    names: list[str] = []
    for dim, frame in zip((FEATURE, SAMPLE), axes, strict=True):
        if dim not in group:
            write_array(group, dim, (dim,), frame.index)
        for annotation, values in frame.items():
            name = re.sub(r"[^a-z0-9]+", "_", annotation.lower()).strip("_")[:60] or "annotation"
            names.append(unused(name, {FEATURE, SAMPLE, *reserved, *names}))
            write_array(group, names[-1], (dim,), values.values, attributes={"long_name": annotation})
    group.attrs["coordinates"] = " ".join(names)


def read_axes(group: zarr.Group, arrays: Mapping[str, Any]) -> list[pd.DataFrame]:
    # When xarray copies a store, it lists each annotation on the arrays that lie along it.
    listed = " ".join(str(each.attrs.get("coordinates", "")) for each in (group, *arrays.values())).split()
    named = [(arrays[name].attrs.get("long_name", name), arrays[name]) for name in dict.fromkeys(listed)]
    return [
        axis(
            arrays[dim][:],
            [(name, each[:]) for name, each in named if each.metadata.dimension_names == (dim,)],
        )
        for dim in (FEATURE, SAMPLE)
    ]
