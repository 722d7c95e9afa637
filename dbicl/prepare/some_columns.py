"""A prepared matrix, and its biclusters, cut down to some of the columns."""

from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import narrowed_borders
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.ranks import encode


def matrix_on(cols: Array, prepared: Prepared) -> Prepared:
    """Ranked again among these columns, in fewer partitions."""
    borders = narrowed_borders(prepared.ranks.borders, prepared.shape[1], len(cols))
    ranks = prepared.ranks.map(_ranks_on, cols).joined(borders)
    return replace(
        prepared, ranks=ranks, shape=(prepared.shape[0], len(cols)), bias=prepared.bias.take(cols, 1)
    )


def bicluster_on(cols: Array, candidate: Candidate) -> Candidate:
    """With its columns as places among these rising ones."""
    kept = np.isin(candidate.cols, cols)
    levels = None if candidate.levels is None else candidate.levels[kept]
    return replace(candidate, cols=cols.searchsorted(candidate.cols[kept]), levels=levels)


def _ranks_on(ranks: Ranks, cols: Array) -> Ranks:
    codes = ranks.codes[:, cols]
    narrow = encode(np.where(codes == ranks.missing, np.nan, codes), ranks.first_row, ranks.modality)
    return narrow._replace(digest=ranks.digest, unreliable=ranks.unreliable)
