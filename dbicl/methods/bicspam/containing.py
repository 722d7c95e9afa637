"""Biclusters that hold the features which the user names."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import ORDER, Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.select.shortlist import select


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


def with_own_modules(
    mined: list[Candidate], named: Named, prepared: Prepared, options: SearchOptions
) -> list[Candidate]:
    """A gene's own module is seldom frequent enough to be mined, so it is grown from the gene too."""
    from dbicl.methods.find import search

    grown = search(prepared, options, named.positions)[0]
    orders = select([*mined, *(each for each in grown if each.kind == ORDER)], prepared, options)
    return [*(each for each in grown if each.kind != ORDER), *orders][: options.max_biclusters]
