"""A scratch file for a matrix that is too large to hold, or must be read in another order than it came."""

import atexit
import os
import pickle
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import pyarrow as pa

from dbicl.engine.spill import STAGED_PREFIX, scratch_folder
from dbicl.io.location import Location

_remove_later: ContextVar[Callable[..., Any]] = ContextVar("remove_later", default=atexit.register)


@contextmanager
def short_lived() -> Iterator[None]:
    """Scratch files made within are removed at its end, and not only when Python exits."""
    with ExitStack() as stack:
        stack.callback(_remove_later.reset, _remove_later.set(stack.callback))
        yield


class Scratch:
    """Pieces of the matrix, filed under the band of rows that they belong to."""

    def __init__(self) -> None:
        handle, self.path = tempfile.mkstemp(prefix=STAGED_PREFIX, dir=scratch_folder())
        os.close(handle)
        _remove_later.get()(_remove, self.path, os.getpid())
        self._places: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self._heights: dict[int, int] = {}

    def add(self, band: int, piece: Any, *, compress: bool) -> None:
        """Compressing saves more than it costs only where most values are zero."""
        with Location.of(self.path).explained("written"), open(self.path, "ab") as file:
            start, size = file.tell(), 0
            if compress:
                size = len(raw := pickle.dumps(piece, pickle.HIGHEST_PROTOCOL))
                file.write(pa.compress(raw, "lz4"))
            else:
                pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
            self._places[band].append((start, file.tell() - start, size))
        self._heights[band] = piece.shape[0]

    def pieces(self, band: int) -> Iterator[Any]:
        return _pieces(self.path, self._places[band])

    def array(self, assemble: Callable[[list[Any]], Any], width: int, dtype: Any) -> Any:
        """``assemble`` makes a dense band from its pieces."""
        bands = [partial(_band, assemble, self.path, places) for places in self._places.values()]
        return lazy_bands(bands, list(self._heights.values()), width, dtype)


def lazy_bands(bands: Sequence[Callable[[], Any]], heights: Sequence[int], width: int, dtype: Any) -> Any:
    import dask.array

    name = f"band-{uuid.uuid4().hex}"
    graph = {(name, index, 0): (band,) for index, band in enumerate(bands)}
    return dask.array.Array(graph, name, (tuple(heights), (width,)), dtype)


def _band(assemble: Callable[[list[Any]], Any], path: str, places: list[tuple[int, int, int]]) -> Any:
    return assemble(list(_pieces(path, places)))


def _pieces(path: str, places: list[tuple[int, int, int]]) -> Iterator[Any]:
    with Location.of(path).explained(), open(path, "rb") as file:
        for start, length, size in places:
            file.seek(start)
            yield pickle.loads(pa.decompress(file.read(length), size, "lz4")) if size else pickle.load(file)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            os.remove(path)
