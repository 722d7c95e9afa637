"""What a run has to work with, known before any cluster is started."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dbicl.model.errors import InputError


@dataclass(frozen=True)
class Capacity:
    """``n_threads`` and ``memory_limit`` are each worker's. A limit of 0 means that none is known."""

    n_workers: int
    n_threads: int
    memory_limit: int


@dataclass(frozen=True)
class Launch:
    """A cluster to start only once a run needs it, and to stop after it. ``start`` returns its client."""

    capacity: Capacity
    start: Callable[[], Any]


def parse_memory(name: str, size: int | str) -> int:
    """Bytes, from a number or from text such as ``"8GB"``."""
    from dask.utils import parse_bytes

    try:
        n_bytes = int(parse_bytes(size))
    except (ValueError, TypeError, AttributeError, OverflowError):
        n_bytes = 0
    if n_bytes < 2**20:
        raise InputError(f"{name} must be a size with its unit, such as 8GB, not {size!r}.")
    return n_bytes
