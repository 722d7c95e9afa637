"""The broad trends that many rows follow, and that whitening hides."""

import numpy as np

from dbicl.kernels.neighbours import rows_along
from dbicl.model.arrays import Array
from dbicl.prepare.background import Background
from dbicl.prepare.profiles import Space, chance_cosine
from dbicl.prepare.scales import unit_rows

LEAST_SHARE = 0.005
LEAST_SIZE = 2.0
"""An axis has that share of the variance, and this many times the average axis's."""
MOST_AXES = 10
FALSE_ON_AXIS = 20
"""A row follows an axis if only about this many unrelated rows would come as near."""
FEW_SAMPLES = 40
"""Among fewer, chance neighbours come so near that few programmes stand out. Among more, a trend that is no
component is either a programme or a mere mixture of components."""
FEWEST_FOLLOWERS = 2
"""Of the drawn rows, beyond those that chance may bring."""
_STARTS = 512
_SHIFTS = 3
_NEAREST = 15


def broad_axes(background: Background) -> Array:
    """Axes × columns: the leading components and, in a small study, the trends that these leave out."""
    components, plain = _turned_components(background), background.plain
    others = _other_trends(components, plain) if plain.width < FEW_SAMPLES else []
    axes = np.vstack([components, *others]).astype(np.float32)
    # An axis is named after its nearest rows, which should therefore rise with it.
    return np.where(((axes @ plain.drawn.units().T) ** _NEAREST).sum(axis=1, keepdims=True) < 0, -axes, axes)


def following(space: Space) -> float:
    """The least cosine of a row with an axis that it follows. All follow it a little, so noise is white."""
    return float(chance_cosine(FALSE_ON_AXIS, space.n_rows, max(space.width - 1, 1) ** -0.5))


def varimax(loadings: Array, n_turns: int = 20) -> Array:
    """The rotation after which few rows load on each component. ``loadings`` is rows × components."""
    rotation = np.eye(loadings.shape[1], dtype=loadings.dtype)
    for _ in range(n_turns if loadings.shape[1] > 1 else 0):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0))))
        rotation = left @ right
    return rotation


def _turned_components(background: Background) -> Array:
    """Each modality's leading ones."""
    found, units = [], background.plain.drawn.units()
    for sizes, axes in zip(*background.spectrum, strict=True):
        leading = axes[:, sizes > max(LEAST_SHARE * sizes.sum(), LEAST_SIZE * sizes.mean())][:, -MOST_AXES:]
        found.append((leading @ varimax(units @ leading)).T)
    return np.concatenate(found)


def _other_trends(components: Array, space: Space) -> list[Array]:
    """With few samples, trends outnumber the components. The most followed is taken, as in QT clustering."""
    units, least = space.drawn.units(), following(space)
    free = (np.abs(units @ components.T) < least).all(axis=1)
    by_chance, step = FALSE_ON_AXIS * free.sum() / space.n_rows, 1 + len(units) // _STARTS
    starts, units = space.drawn.take(step * np.flatnonzero(free[::step])), units[free]
    floors = np.full(len(starts.cells), least, np.float32)
    followers, followed = rows_along(space.drawn.take(free), starts.cells, starts.scales, floors, 1.0)[0].T
    free, untried, found = np.ones(len(units), np.float32), np.ones(len(floors)), []
    enough = by_chance + 4 * by_chance**0.5 + FEWEST_FOLLOWERS
    while (counts := np.bincount(followed, free[followers], len(floors)) * untried).max(initial=0) > enough:
        trend = starts.cells[best := counts.argmax()] * starts.scales[best]
        for _ in range(_SHIFTS):
            cosines = units @ trend
            trend = unit_rows((cosines * free * (np.abs(cosines) > least) @ units)[None])[0]
        found.append(trend)
        free[np.abs(units @ trend) > least], untried[best] = 0, 0
    return found
