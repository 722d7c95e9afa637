"""Corrections for the number of tests."""

import numpy as np
from scipy.stats import false_discovery_control

from dbicl.model.arrays import Array

CORRECTIONS = {"bh": "q", "bonferroni": "bonferroni"}
"""Each correction's column in a table of tests."""


def corrected(p: Array) -> dict[str, Array]:
    """Bonferroni's and Benjamini and Hochberg's values, for families of tests along the last axis."""
    q = false_discovery_control(p, axis=-1) if p.shape[-1] > 1 and p.size else p
    return {"bonferroni": np.minimum(1.0, p * p.shape[-1]), "q": q}


def adaptive_q(p: Array) -> Array:
    """Storey's q-values, which gain power where most of the tests are real.

    None is below its own p. None is below the least of Bonferroni's either, so where nothing is real they
    find no more than Bonferroni does.
    """
    plain = corrected(p)
    null_share = min(1.0, (1 + np.count_nonzero(p > 0.5)) / max(0.5 * len(p), 1))
    return np.asarray(np.maximum(null_share * plain["q"], np.maximum(p, plain["bonferroni"].min(initial=1))))
