"""Biclusters that hold the features which the user names."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate


class Named(NamedTuple):
    positions: Array
    are_rows: bool
    """Features are the columns of a matrix that was transposed for the search."""
    n_features: int


def holding(candidates: Iterable[Candidate], named: Named | None) -> list[Candidate]:
    """Those that hold one or more of the named features. A column's negated copy counts as the column."""
    if named is None:
        return list(candidates)
    return [
        each
        for each in candidates
        if np.isin(named.positions, each.rows if named.are_rows else each.cols % named.n_features).any()
    ]
