"""How much sets of positions have in common."""

import numpy as np
from scipy import sparse

from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged


def membership(sets: Ragged) -> sparse.csr_array:
    """Sets × positions, 1 where the set holds the position. Its products count what sets share."""
    shape = sets.n_pieces, int(sets.values.max(initial=0)) + 1
    members = sparse.csr_array(
        (np.ones(len(sets.values), np.int64), sets.values, sets.indptr), shape, copy=True
    )
    members.sum_duplicates()
    members.data[:] = 1
    return members


def jaccard_index(shared: Array, sizes_down: Array, sizes_across: Array) -> Array:
    return np.asarray(shared / np.maximum(sizes_down[:, None] + sizes_across - shared, 1))
