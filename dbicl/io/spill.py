"""A scratch file for what must be read back in another order than it came."""

import os
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

_IN_MEMORY_BYTES = 2**24


def scratch_folder() -> str | None:
    """Dask's ``temporary-directory`` where it is set. None leaves the choice to ``TMPDIR``."""
    import dask.config

    folder: str | None = dask.config.get("temporary-directory", None)
    if folder:
        os.makedirs(folder, exist_ok=True)
    return folder


class Spill:
    """Numbered bins of pieces. The file has no name, so nothing else reads it and no crash leaves it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def add(self, bin_number: int, piece: Any) -> None:
        raw = pickle.dumps(piece, pickle.HIGHEST_PROTOCOL)
        packed = pa.compress(raw, "lz4", asbytes=True)
        self._places[bin_number].extend((self._file.seek(0, os.SEEK_END), len(packed), len(raw)))
        self._file.write(packed)

    def pieces(self, bin_number: int) -> Iterator[Any]:
        places = self._places[bin_number]
        for offset, length, raw_length in zip(places[::3], places[1::3], places[2::3], strict=True):
            self._file.seek(offset)
            yield pickle.loads(pa.decompress(self._file.read(length), raw_length, "lz4"))


@contextmanager
def spilling() -> Iterator[Spill]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=scratch_folder()) as file:
        yield Spill(file)
