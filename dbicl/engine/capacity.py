"""What a run has to work with, known before any cluster is started."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dbicl.engine.held import FAN_IN
from dbicl.model.errors import InputError

BUSY_SHARE = 0.85
"""Work is cut finely enough to keep this share of the threads busy."""
FEWEST_BUNDLES = 24
"""Workers may join after the matrix is read."""
BUNDLE_SHARE = 1 / 8
"""Of a thread's memory, for a bundle's cells at 4 bytes each. A bundle is in memory whole, or on disk."""


@dataclass(frozen=True)
class Capacity:
    """``n_threads`` and ``memory_limit`` are each worker's. A limit of 0 means that none is known."""

    n_workers: int
    n_threads: int
    memory_limit: int

    def bundle_width(self, n_partitions: int, partition_cells: int) -> int:
        """How many partitions a cluster keeps together: a power of two, so that they share a tree's node."""
        n_threads, room = (
            max(1, self.n_workers) * self.n_threads,
            self.memory_limit / self.n_threads or math.inf,
        )
        width = FAN_IN
        while width > 1:
            n_bundles = math.ceil(n_partitions / width)
            fits = 4 * width * partition_cells <= BUNDLE_SHARE * room
            is_even = n_partitions >= BUSY_SHARE * n_threads * width * math.ceil(n_bundles / n_threads)
            if fits and is_even and n_bundles >= FEWEST_BUNDLES:
                break
            width //= 2
        return width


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
