"""One row partition, as the searches read it."""

from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array


class Ranks(NamedTuple):
    codes: Array
    """Rows × columns, in the type of :func:`code_type`. A cell's code is its rank in its row, from 0.
    Tied cells share the middle of their ranks, rounded down. A missing cell has the type's maximum."""
    first_row: int
    present: Array
    """int32: how many of each row's cells are not missing."""
    tied_pairs: Array
    """int64: how many pairs of each row's cells are tied."""
    largest_tie: Array
    """The code of each row's largest group of ties, other than its zeros, or the missing code."""
    digest: Array
    """uint64: equal for rows whose values are equal."""
    modality: Array
    """int32: each row's assay, numbered from 0."""
    unreliable: Array
    """Rows × 2: the shares of each row's lowest and highest cells that the test takes as tied."""

    @property
    def missing(self) -> int:
        return int(np.iinfo(self.codes.dtype).max)

    @property
    def n_rows(self) -> int:
        return len(self.codes)

    @property
    def plain(self) -> Array:
        """Whether each row is without ties and missing cells."""
        return np.asarray((self.present == self.codes.shape[1]) & (self.tied_pairs == 0))

    @property
    def varied(self) -> Array:
        """Whether each row has two cells that differ."""
        return np.asarray(2 * self.tied_pairs < self.present * (self.present - np.int64(1)))

    def codes_of(self, rows: Array) -> Array:
        return np.asarray(self.codes[rows])

    def local(self, rows: Array) -> Array:
        """Of these rising positions in the whole matrix, the places of those in this partition."""
        start, stop = np.searchsorted(rows, [self.first_row, self.first_row + self.n_rows])
        return rows[start:stop] - self.first_row


def code_type(n_cols: int) -> np.dtype[np.unsignedinteger]:
    """It has a code for each column, and one more for a missing cell.

    Bytes would make narrow searches 5% faster, and have every kernel compiled again for the first wide one.
    """
    return np.promote_types(np.min_scalar_type(n_cols), np.uint16)
