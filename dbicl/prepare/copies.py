"""Rows and samples that are no observations of their own."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.offsets import ENOUGH_ROWS
from dbicl.prepare.ranks import encode
from dbicl.prepare.scales import Scale, centred, median, only_finite, to_additive, varied_rows

_FEWEST_VALUES = 20
"""A column with fewer cells above its least may be constant, or equal another, by chance."""
_SAME = 0.02
"""A copy is no further from its original than this share of the distance between similar samples."""
_OFF_SCALE, _MOST_OFF_SCALE = 100, 3


def is_toy(distinct: Array, copies: Array) -> bool:
    """Whether a few patterns, full of ties, are all there is: too few to judge column effects from."""
    if len(distinct) > 8 * ENOUGH_ROWS or len(varied_rows(distinct)) > min(ENOUGH_ROWS - 1, copies.sum() / 2):
        return False
    ranks = encode(distinct)
    return bool(copies @ ranks.tied_pairs > 0.2 * copies @ (ranks.present * (ranks.present - 1.0) / 2))


def repeated_columns(sample: Array, scale: Scale) -> tuple[tuple[int, int], ...]:
    """Each that repeats an earlier one but for an offset and for rounding, with that one."""
    few = centred(to_additive(_first_rows(sample), scale).T)
    # Copies lie side by side along any direction.
    order = np.argsort(few @ np.cos(np.arange(few.shape[1])), kind="stable")
    reach = range(1, 4 if len(order) < 4096 else 2)
    pairs = np.sort(np.hstack([[order[:-apart], order[apart:]] for apart in reach]), axis=0)
    gaps = np.std(few[pairs[0]] - few[pairs[1]], axis=1)
    near = _SAME * np.median(gaps)
    first, second = pairs[:, gaps <= near]
    one, other = (to_additive(sample[:, each].T, scale) for each in (first, second))
    same = (np.std(centred(one) - centred(other), axis=1) <= near) & (_n_values(one.T) >= _FEWEST_VALUES)
    return tuple(sorted(dict(zip(second[same].tolist(), first[same].tolist(), strict=True)).items()))


def constant_columns(sample: Array, scale: Scale) -> tuple[int, ...]:
    """Those of one value, and a few that vary so widely that they measure something else, such as length."""
    few = only_finite(_first_rows(sample))
    sizes = median(np.abs(few - median(few, axis=0)), axis=0)
    off_scale = (sizes > _OFF_SCALE * np.median(sizes)) & (scale == "additive" and np.median(sizes) > 0)
    # More could be a bicluster, in a matrix with next to no noise.
    unusable = off_scale & (off_scale.sum() <= _MOST_OFF_SCALE)
    if not sizes.all() and np.median(n_values := _n_values(sample)) >= _FEWEST_VALUES:
        constant = (n_values == 0) & ~np.isnan(sample).all(axis=0)
        unusable |= constant & (not _is_control(sample[:512], constant))
    return tuple(np.flatnonzero(unusable).tolist())


def _first_rows(sample: Array) -> Array:
    return sample[: np.clip(2**20 // sample.shape[1], 8, 64)]


def _is_control(rows: Array, constant: Array) -> bool:
    """The control of log ratios is all zeros too, but lies among each row's values as any sample does."""
    if constant.sum() != 1 or np.mean(rows < rows[:, constant]) < 0.05:
        return False
    distances = median(np.abs(centred(rows)), axis=0)
    return bool(0.7 * np.median(distances) < distances[constant][0] < 3 * np.median(distances))


def _n_values(sample: Array) -> Array:
    return np.asarray((sample > np.fmin.reduce(sample, axis=0)).sum(axis=0))
