"""Arrays inside HDF5 files and Zarr stores, as handles that any process can open for itself."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dbicl.io.labels import NUMBER_KINDS
from dbicl.io.location import Location
from dbicl.io.reading import BLOCK_CELLS, check_size
from dbicl.io.rows import Rows, band_height, sliced, turned
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError


@dataclass(frozen=True)
class Tree:
    """An HDF5 file or a Zarr store. Both hold groups and arrays under the same interface."""

    location: Location
    is_zarr: bool

    @contextmanager
    def open(self, path: str = "") -> Iterator[Any]:
        with self.location.explained():
            if self.is_zarr:
                import zarr

                from dbicl.io.store import zarr_store

                with zarr_store(self.location) as store:
                    yield zarr.open(store, path=path, mode="r")
            else:
                import h5py

                with self.location.open() as stream, h5py.File(stream, "r") as file:
                    yield file[path or "/"]

    def check_chunks(self, node: Any) -> None:
        if self.is_zarr:
            from dbicl.io.zarr_stores import notice_absent_chunks

            notice_absent_chunks(node, self.location)


def check_matrix(place: object, shape: tuple[int, ...], dtype: Any) -> None:
    if len(shape) != 2:
        raise InputError(
            f"{place} has shape {tuple(shape)}. A matrix has two dimensions: features and samples."
        )
    if dtype.kind not in NUMBER_KINDS:
        raise InputError(f"{place} holds {dtype} values, not real numbers.")
    check_size(place, max(shape), min(shape))


@dataclass(frozen=True)
class StoredArray:
    """Opened for each read, so a worker that cannot see the store fails and does not read fill values."""

    tree: Tree
    path: str
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    chunksize: tuple[int, int]
    ndim = 2

    @classmethod
    def of(cls, tree: Tree, path: str, node: Any) -> Self:
        check_matrix(tree.location, node.shape, node.dtype)
        tree.check_chunks(node)
        return cls(tree, path, node.shape, node.dtype.newbyteorder("="), node.chunks or (1, node.shape[1]))

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        with self.tree.open(self.path) as node:
            return np.asarray(node[key], self.dtype)


class StoredSparse(StoredArray):
    """Compressed rows, as ``data``, ``indices`` and ``indptr`` in a group."""

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        return dense(self.read(*key[0].indices(self.shape[0])[:2]))[:, key[1]]

    def read(self, start: int, stop: int) -> Any:
        from scipy.sparse import csr_matrix

        with self.tree.open(self.path) as node:
            indptr = node["indptr"][start : stop + 1].astype(np.int64)
            span = slice(int(indptr[0]), int(indptr[-1]))
            parts = node["data"][span].astype(self.dtype), node["indices"][span], indptr - indptr[0]
            band = csr_matrix(parts, shape=(stop - start, self.shape[1]))
            band.check_format()  # SciPy writes wherever an index points.
            return band


def dense(sparse: Any) -> Array:
    return np.asarray(sparse.toarray())


def lazy_array(array: Any) -> Any:
    """Chunks of whole rows where the storage allows, each a whole number of stored chunks."""
    import dask.array

    chunk_rows, chunk_cols = array.chunksize
    n_cols = array.shape[1]
    if chunk_rows * n_cols > 4 * BLOCK_CELLS:
        n_cols = chunk_cols * band_height(chunk_rows * chunk_cols)
    chunks = chunk_rows * band_height(chunk_rows * n_cols), n_cols
    meta = np.empty((0, 0), array.dtype)
    name = f"open-{uuid.uuid4().hex}"
    return dask.array.from_array(array, chunks, name=name, fancy=False, meta=meta, inline_array=True)


def stored_rows(
    array: Any, place: Location, features: pd.DataFrame, samples: pd.DataFrame, progress: bool | None
) -> Rows:
    if tuple(array.shape) != (len(features), len(samples)):
        raise InputError(f"{place} is damaged: its labels do not fit its {array.shape} values.")
    paths = (place.url,) if place.is_local else ()
    return sliced(str(place), array, features, samples, progress, partial(lazy_array, array), paths)


def sample_major_rows(
    array: StoredArray, features: pd.DataFrame, samples: pd.DataFrame, progress: bool | None
) -> Rows:
    """The rows of a file that keeps each sample's values together."""
    return turned(stored_rows(array, array.tree.location, samples, features, progress))
