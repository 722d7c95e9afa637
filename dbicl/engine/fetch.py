"""Takes a few rows out of the partitions, by position."""

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Held
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks


def fetch_rows(ranks: Partitions[Ranks], rows: Array) -> Array:
    """The codes of a few rows, given in rising order."""
    return np.concatenate(ranks.engine.gather(_take_rows, ranks.holders(rows)))


def hold_codes(ranks: Partitions[Ranks], rows: Array) -> Held[Array]:
    """As :func:`fetch_rows`, but the codes stay on a worker."""
    pieces = ranks.engine.hold(_take_rows, ranks.holders(rows))
    return pieces[0] if len(pieces) == 1 else ranks.engine.hold(_stack, [pieces])[0]


def _stack(*pieces: Array) -> Array:
    return np.concatenate(pieces)


def _take_rows(part: Ranks, rows: Array) -> Array:
    return np.asarray(part.codes[rows])
