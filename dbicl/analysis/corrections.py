"""Corrections for the number of tests."""

import numpy as np

from dbicl.model.arrays import Array

CORRECTIONS = {"bh": "q", "bonferroni": "bonferroni"}
"""Each correction's column in a table of tests."""


def corrected(p: Array) -> dict[str, Array]:
    """Bonferroni's and Benjamini and Hochberg's values, for families of tests along the last axis."""
    # SciPy has this, but its import takes as long as the whole of an analysis.
    n, falling, q = p.shape[-1], np.argsort(-p), np.empty_like(p)
    steps = np.take_along_axis(p, falling, -1) * (n / np.arange(n, 0, -1))
    np.put_along_axis(q, falling, np.minimum.accumulate(steps, axis=-1), -1)
    return {"bonferroni": np.minimum(1.0, p * n), "q": q}


def adaptive_q(p: Array) -> Array:
    """Storey's q-values, which gain power where most of the tests are real.

    None is below its own p. None is below the least of Bonferroni's either, so where nothing is real they
    find no more than Bonferroni does.
    """
    plain = corrected(p)
    null_share = min(1.0, (1 + np.count_nonzero(p > 0.5)) / max(0.5 * len(p), 1))
    return np.asarray(np.maximum(null_share * plain["q"], np.maximum(p, plain["bonferroni"].min(initial=1))))
