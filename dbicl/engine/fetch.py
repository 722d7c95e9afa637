"""Takes a few rows out of the partitions, by position."""

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Held
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks


def fetch_rows(ranks: Partitions[Ranks], rows: Array) -> Array:
    """The codes of a few rows, given in rising order."""
    return np.concatenate(ranks.engine.gather(_take_rows, _holders(ranks, rows)))


def hold_codes(ranks: Partitions[Ranks], rows: Array) -> Held[Array]:
    """As :func:`fetch_rows`, but the codes stay on a worker."""
    pieces = ranks.engine.hold(_take_rows, _holders(ranks, rows))
    return pieces[0] if len(pieces) == 1 else ranks.engine.hold(_stack, [pieces])[0]


def _holders(ranks: Partitions[Ranks], rows: Array) -> list[tuple[Held[Ranks], Array]]:
    return [(part, own) for part, own in zip(ranks.held, by_partition(ranks, rows), strict=True) if len(own)]


def _stack(*pieces: Array) -> Array:
    return np.concatenate(pieces)


def _take_rows(part: Ranks, rows: Array) -> Array:
    return np.asarray(part.codes[rows])


def by_partition(ranks: Partitions[Ranks], rows: Array) -> list[Array]:
    pieces = np.split(rows, np.searchsorted(rows, ranks.borders[1:-1]))
    return [piece - first for piece, first in zip(pieces, ranks.borders.tolist(), strict=False)]
