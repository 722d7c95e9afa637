"""Seeds from the cells' principal components, for programmes too rare to shape any pool."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, Candidate
from dbicl.prepare.pools import Components
from dbicl.seeds.axes import varimax

LEADING_GENES = 5
LEAST_LOADING = 0.4
"""A seed takes the genes with this share of its leading genes' typical loading."""


def component_seeds(components: Components, usable: Array) -> list[Candidate]:
    """One for each component beyond noise, after these are turned so that few genes load on each."""
    genes, axes, signal = components
    loadings = axes[:, signal > 0].astype(float)
    seeds = []
    for each in (loadings @ varimax(loadings, 100)).T * usable[genes]:
        sizes = np.abs(each)
        own = sizes > LEAST_LOADING * np.median(np.sort(sizes)[-LEADING_GENES:])
        signs = np.sign(each[own]).astype(np.int8)
        seeds.append(Candidate(genes[own], signs, np.empty(0, np.int64), weights=sizes[own], kind=GRADED))
    return [each for each in seeds if len(each.rows) > 1]
