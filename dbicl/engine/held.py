"""Values that stay where they were computed, and how much memory they take."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
Call: TypeAlias = Sequence[Any]
"""The arguments of one task. A :class:`Held` among them arrives as its value."""

_SAMPLED_ITEMS = 32


@dataclass(frozen=True)
class Held(Generic[T]):
    """A task's result, in memory or spilled to disk. Only the engine that made it can open it."""

    content: Any
    item: int | None = None
    """With this it stands for one item of the result. That is ``whole``, which it keeps alive."""
    whole: Any = None

    def opened(self, result: Any) -> Any:
        return result if self.item is None else result[self.item]


def size_of(value: Any) -> int:
    """Bytes taken, looking inside dataclasses, which Dask's own measure would count as empty."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value) and not isinstance(value, type):
        return sum(size_of(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, dict):
        return size_of(list(value.values()))
    if isinstance(value, list | tuple) and value:
        sample = value[:: max(1, len(value) // _SAMPLED_ITEMS)]
        return sum(map(size_of, sample)) * len(value) // len(sample)
    return sys.getsizeof(value)
