"""One row partition, as the pattern miner reads it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbicl.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Levels:
    """Each cell may take any level from ``low`` to ``high``, which are one array where no cell has a choice.

    Both are rows × columns and unsigned. A missing cell has the type's maximum.
    """

    low: Array
    high: Array
    first_row: int = 0
    mirrored: bool = False
    """Whether each row also counts upside down."""

    @property
    def missing(self) -> int:
        return int(np.iinfo(self.low.dtype).max)

    def take(self, rows: Array | slice, cols: Array | slice = slice(None)) -> Self:
        low = self.low[rows][:, cols]
        return replace(self, low=low, high=low if self.high is self.low else self.high[rows][:, cols])
