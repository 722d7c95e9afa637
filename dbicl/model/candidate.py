"""A bicluster while a method is still working on it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbicl.model.arrays import Array

ORDER, CONSTANT, GRADED, ON_OFF, AXIS = KINDS = (
    "order",
    "constant block",
    "graded programme",
    "on/off programme",
    "broad axis",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """Positions only: labels join in :class:`~dbicl.Biclusters`."""

    rows: Array
    """Rising int64 positions."""
    signs: Array
    """int8, +1 or -1 for each row."""
    cols: Array
    """int64 positions in pattern order."""
    levels: Array | None = None
    """Each column's step in the pattern, from 0, where some columns share a step. None is 0, 1, 2, …"""
    score: float = 0.0
    """Higher is better."""
    log10_p: float = math.nan
    tolerance: float = 0.0
    evidence: Array | None = None
    """Each row's log likelihood ratio against the null, once assessed."""
    radius: float = 0.0
    """No candidate that this one has absorbed is further away than this, by Jaccard distance over cells."""
    col_signs: Array | None = None
    """int8, -1 for a column whose values enter the order negated. None is +1 throughout."""
    weights: Array | None = None
    """How firmly each row belongs, from 0 to 1."""
    kind: str = ORDER
    """One of ``KINDS``."""

    def upright(self) -> Self:
        """Turned so that most of its rows rise. All the rows of a row-constant bicluster count as rising."""
        if self.levels is not None and not self.levels.any():
            return replace(self, signs=np.abs(self.signs))
        if self.signs.sum(dtype=np.int64) >= 0:
            return self
        levels = None if self.levels is None else self.levels[-1] - self.levels[::-1]
        return replace(self, signs=-self.signs, cols=self.cols[::-1].copy(), levels=levels)
