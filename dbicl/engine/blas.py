"""Keeps BLAS to one thread while tasks run: they already fill the cores, and its sums then never vary."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits = ExitStack()
_limited: set[Any] = set()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is process-wide, so it lasts until the last thread inside has left."""
    global _users
    with _lock:
        _users += 1
        libraries = _libraries("scipy.linalg" in sys.modules)
        if libraries not in _limited:
            _limited.add(libraries)
            _limits.enter_context(libraries.limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limited.clear()
                _limits.close()


@cache
def _libraries(with_scipy: bool) -> Any:
    """The scan takes milliseconds, so it is repeated only once SciPy has brought its own BLAS."""
    return ThreadpoolController().select(user_api="blas")
