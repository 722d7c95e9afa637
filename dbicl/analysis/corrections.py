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
