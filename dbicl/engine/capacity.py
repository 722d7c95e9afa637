"""What a run has to work with, known before any cluster is started."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dbicl.model.errors import InputError

FEWEST_BUNDLES = 8
"""Few workers get several each, so that a slow one can take fewer."""
BUNDLE_SHARE = 1 / 8
"""Of a thread's memory, for a bundle's cells at 4 bytes each. A bundle is in memory whole, or on disk."""


@dataclass(frozen=True)
class Capacity:
    """``n_threads`` and ``memory_limit`` are each worker's. A limit of 0 means that none is known."""

    n_workers: int
    n_threads: int
    memory_limit: int

    def count_bundles(self, n_partitions: int, partition_cells: int) -> int:
        """In how many runs a cluster keeps the partitions: the fewest that fit, and as many a thread."""
        n_threads, room = max(1, self.n_workers) * self.n_threads, self.memory_limit / self.n_threads
        widest = max(1, BUNDLE_SHARE * room // (4 * partition_cells)) if room else n_partitions
        return min(
            n_partitions, n_threads * math.ceil(max(n_partitions / widest, FEWEST_BUNDLES) / n_threads)
        )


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
