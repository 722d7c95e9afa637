"""The array type that annotations use, and even samples of an axis."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def evenly(length: int, most: int) -> Array:
    """At most ``most`` evenly spaced positions below ``length``, both ends among them."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.int64)
