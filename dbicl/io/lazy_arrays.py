"""Arrays inside HDF5 files and Zarr stores, as handles that any process can open for itself."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbicl.io.location import Location
from dbicl.io.rows import BLOCK_CELLS, band_height, check_matrix
from dbicl.model.arrays import Array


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

                from dbicl.io.store_reading import zarr_store

                with zarr_store(self.location) as store:
                    yield zarr.open(store, path=path, mode="r")
            else:
                import h5py

                with self.location.open() as stream, h5py.File(stream, "r") as file:
                    yield file[path or "/"]

    def lazy(self, node: Any, sparse_shape: tuple[int, ...] | None = None) -> Any:
        """A Dask array of a dense array, or of a group that holds compressed rows of that shape."""
        import dask.array

        shape, dtype = (sparse_shape, node["data"].dtype) if sparse_shape else (node.shape, node.dtype)
        check_matrix(self.location, shape, dtype)
        if self.is_zarr:
            from dbicl.io.store_reading import notice_absent_chunks

            notice_absent_chunks(node, self.location)
        stored = _Stored(self, node.name.strip("/"), shape, dtype.newbyteorder("="))
        chunks = row_chunks(shape, None if sparse_shape else node.chunks)
        name, meta = f"open-{uuid.uuid4().hex}", np.empty((0, 0), stored.dtype)
        return dask.array.from_array(stored, chunks, name=name, fancy=False, meta=meta, inline_array=True)


@dataclass(frozen=True)
class _Stored:
    """Opened for each read, so a worker that cannot see the store fails and does not read fill values."""

    tree: Tree
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim = 2

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        with self.tree.open(self.path) as node:
            if hasattr(node, "dtype"):
                return np.asarray(node[key], self.dtype)
            from scipy.sparse import csr_array

            start, stop, _ = key[0].indices(self.shape[0])
            indptr = node["indptr"][start : stop + 1].astype(np.int64)
            span = slice(int(indptr[0]), int(indptr[-1]))
            parts = node["data"][span].astype(self.dtype), node["indices"][span], indptr - indptr[0]
            band = csr_array(parts, shape=(stop - start, self.shape[1]))
            band.check_format()  # SciPy writes wherever an index points.
            return np.asarray(band.toarray()[:: key[0].step, key[1]])


def row_chunks(shape: tuple[int, ...], stored: tuple[int, ...] | None) -> tuple[int, int]:
    """Chunks of whole rows where the storage allows, each a whole number of stored chunks."""
    (chunk_rows, chunk_cols), n_cols = stored or (1, shape[1]), shape[1]
    if chunk_rows * n_cols > 4 * BLOCK_CELLS:
        n_cols = chunk_cols * band_height(chunk_rows * chunk_cols)
    return chunk_rows * band_height(chunk_rows * n_cols), n_cols
