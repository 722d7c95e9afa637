"""Out of core on threads: values past the memory budget wait on disk."""

import pickle
import tempfile
import threading
import uuid
import weakref
from collections import UserDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dbicl.engine.held import Held, size_of
from dbicl.model.errors import InputError

HELD_SHARE = 0.5
"""The share of memory that held values may fill. The rest is for running tasks."""

STAGED_PREFIX = "dbicl-staged-"
"""Names the scratch file of a table that was too large to keep in memory."""

_NEVER_SPILLED = 2**14


def scratch_folder() -> str | None:
    """Dask's ``temporary-directory`` where it is set. None leaves the choice to ``TMPDIR``."""
    import dask.config

    folder: str | None = dask.config.get("temporary-directory", None)
    if not folder:
        return None
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write temporary files here: {error.strerror}. "
            "Set DASK_TEMPORARY_DIRECTORY to another folder."
        ) from None
    return folder


class _OnDisk:
    def __init__(self, path: Path, value: Any) -> None:
        self.path = path
        weakref.finalize(self, path.unlink, missing_ok=True)
        try:
            with path.open("wb") as file:
                pickle.dump(value, file, protocol=5)
        except OSError as error:
            raise OSError(
                f"{path.parents[1]}: cannot spill here: {error.strerror}. "
                "Set DASK_TEMPORARY_DIRECTORY to a larger disk."
            ) from None


class Store:
    """Nothing is evicted. Each round visits every partition, so an eviction would only add a read."""

    def __init__(self, fits: Callable[[int], bool]) -> None:
        self._fits = fits
        self._in_memory = 0
        # Reentrant, since the garbage collector may free a value while the lock is held.
        self._lock = threading.RLock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def keep(self, value: Any) -> Held[Any]:
        size = size_of(value)
        if size < _NEVER_SPILLED:
            return Held(value)
        with self._lock:
            if self._fits(int((self._in_memory + size) / HELD_SHARE)):
                held: Held[Any] = Held(value)
                self._count(size)
                weakref.finalize(held, self._count, -size)
                return held
            self._folder = self._folder or tempfile.TemporaryDirectory("", "dbicl-spill-", scratch_folder())
            path = Path(self._folder.name, uuid.uuid4().hex)
        return Held(_OnDisk(path, value))

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
            self._folder = None

    def _count(self, change: int) -> None:
        with self._lock:
            self._in_memory += change


def load(held: Held[Any]) -> Any:
    if not isinstance(held.content, _OnDisk):
        return held.opened(held.content)
    with held.content.path.open("rb") as file:
        return held.opened(pickle.load(file))


class SpillingCache(UserDict[Any, Any]):
    """Where Dask's threaded scheduler keeps the values between its tasks."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def __setitem__(self, key: Any, value: Any) -> None:
        # Wrapped values are the graph's results, which the store has already counted.
        self.data[key] = Held(value) if isinstance(value, Held) else self._store.keep(value)

    def __getitem__(self, key: Any) -> Any:
        return load(self.data[key])
