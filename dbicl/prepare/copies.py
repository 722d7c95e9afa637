"""Exact copies of rows or of samples, which are one observation each."""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.offsets import ENOUGH_ROWS
from dbicl.prepare.ranks import digests, encode
from dbicl.prepare.scales import median, only_finite, some_rows

_OFF_SCALE, _MOST_OFF_SCALE = 100, 3
_FEWEST_VALUES = 20
"""A column with fewer cells above its least may be constant, or equal another, by chance."""


def is_toy(distinct: Array, copies: Array) -> bool:
    """Whether a few patterns, full of ties, are all there is: too few to judge column effects from."""
    if len(distinct) >= 8 * ENOUGH_ROWS:
        return False
    ranks = encode(distinct)
    is_tied = copies @ ranks.tied_pairs > 0.2 * copies @ (ranks.present * (ranks.present - 1.0) / 2)
    return bool(is_tied and ranks.varied.sum() < ENOUGH_ROWS and 2 * ranks.varied.sum() <= copies.sum())


def unusable_columns(sample: Array) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    """Those that hold one value, and those that repeat another, each with that other."""
    few = some_rows(sample, 64)
    varied = np.fmax.reduce(few, axis=0) > np.fmin.reduce(few, axis=0)
    if varied.all() and len(np.unique(digests(few.T))) == len(varied):
        return (), ()
    least = np.fmin.reduce(sample, axis=0)
    n_above = (sample > least).sum(axis=0)
    if np.median(n_above) < _FEWEST_VALUES:
        return (), ()
    _, firsts, kinds = np.unique(digests(sample.T), return_index=True, return_inverse=True)
    copies = np.flatnonzero((firsts[kinds] != np.arange(len(kinds))) & (n_above >= _FEWEST_VALUES))
    constant = np.flatnonzero((n_above == 0) & ~np.isnan(least))
    return tuple(constant.tolist()), tuple(zip(copies.tolist(), firsts[kinds[copies]].tolist(), strict=True))


def off_scale_columns(sample: Array) -> tuple[int, ...]:
    """Those that vary so much more than the others that they measure something else, as gene length does."""
    few = only_finite(some_rows(sample, 64))
    sizes = median(np.abs(few - median(few, axis=0)), axis=0)
    typical = float(np.median(sizes))
    columns = np.flatnonzero(sizes > _OFF_SCALE * typical).tolist()
    # More could be a bicluster, in a matrix with next to no noise.
    return tuple(columns) if typical and len(columns) <= _MOST_OFF_SCALE else ()
