"""The broad axes that many rows follow, and that whitening hides."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.background import Background

LEAST_SHARE = 0.005
LEAST_SIZE = 2.0
"""An axis has that share of the variance, and this many times the average axis's."""
MOST_AXES = 10
_TURNS = 20


def broad_axes(background: Background) -> Array:
    """Axes × columns: each modality's leading components, turned so that few rows load on each (varimax)."""
    found = []
    for sizes, axes in zip(*background.spectrum, strict=True):
        leading = axes[:, sizes > max(LEAST_SHARE * sizes.sum(), LEAST_SIZE * sizes.mean())][:, -MOST_AXES:]
        loadings, rotation = (
            background.plain.drawn.units() @ leading,
            np.eye(leading.shape[1], dtype=np.float32),
        )
        for _ in range(_TURNS if leading.shape[1] > 1 else 0):
            turned = loadings @ rotation
            left, _, right = np.linalg.svd(loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0))))
            rotation = left @ right
        # Most of the rows that follow an axis closely should rise with it.
        found.append((leading @ rotation * np.where(((loadings @ rotation) ** 3).sum(axis=0) < 0, -1, 1)).T)
    return np.concatenate(found).astype(np.float32)
