"""A bicluster's level in every sample: the weighted, signed mean of its members' standardised values.

Values and weights are rounded to whole steps before they are summed. Sums of whole numbers are exact, so
no order of adding, and so no number of workers and no chunking, can change a bit of the answer.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.model.arrays import Array
from dbicl.prepare.member_rows import Rows

_VALUE_STEPS = 2**14
_WEIGHT_STEPS = 2**12
_LEAST_WEIGHT = 0.01
"""Every member counts a little, so that no bicluster is left without an activity."""
_CELLS_AT_ONCE = 2**18


class Members(NamedTuple):
    rows: Array
    """A row may be listed twice."""
    weights: Array
    """Signed, from -1 to 1."""


Sums: TypeAlias = dict[tuple[int, str], Array]
"""By bicluster and by what is summed. A partition of many cells has few rows, so most are absent."""


def activity_of(standard: Partitions[Rows], biclusters: Sequence[Members], n_samples: int) -> Array:
    """Biclusters × samples, as float32. NaN where a sample has no value for any member."""
    activity = np.full((len(biclusters), n_samples), np.nan, np.float32)
    sums = standard.reduce(_sums, _added, biclusters, n_bytes=2 * activity.nbytes)
    for number in {number for number, _ in sums}:
        total, weight = sums[number, "total"], sums[number, "weight"]
        np.divide(total / _VALUE_STEPS, weight, out=activity[number], where=weight > 0)
    return activity


def weights_of(standard: Partitions[Rows], signed: Sequence[Members], cols: Sequence[Array]) -> list[Array]:
    """Each row's signed correlation with the others' mean, over its bicluster's ``cols``.

    A row with nothing to be compared with gets 1.
    """
    sums = standard.reduce(_sums, _added, signed, cols)
    found = standard.reduce(_correlations, _added, signed, cols, sums)
    weights = (np.nan_to_num(found[number, "correlation"], nan=1.0) for number in range(len(signed)))
    return [np.clip(each, _LEAST_WEIGHT, 1).astype(np.float32) for each in weights]


def _blocks(
    part: Rows, biclusters: Sequence[Members], cols: Sequence[Array] | None
) -> Iterator[tuple[int, Array, Array, Array, Array]]:
    """A bicluster's number, and some of its members here: their places, weights, values, and which exist."""
    step = max(1, _CELLS_AT_ONCE // part.values.shape[1])
    for number, (rows, weights) in enumerate(biclusters if len(part.positions) else ()):
        here = np.flatnonzero((rows >= part.positions[0]) & (rows <= part.positions[-1]))
        for places in (here[first : first + step] for first in range(0, len(here), step)):
            cells = part.values[np.searchsorted(part.positions, rows[places])]
            cells = cells if cols is None else cells.take(cols[number], axis=1)
            cells, known = np.rint(cells * _VALUE_STEPS, dtype=np.float64), ~np.isnan(cells)
            cells[~known] = 0
            steps = np.ceil(np.abs(weights[places], dtype=np.float64) * _WEIGHT_STEPS)
            yield number, places, np.copysign(steps, weights[places]), cells, known


def _sums(part: Rows, biclusters: Sequence[Members], cols: Sequence[Array] | None = None) -> Sums:
    """For each sample the sum of weight × value, and of the weights: one number if no cell is missing."""
    return _added(
        {
            (number, "total"): (weights @ cells).astype(np.int64),
            (number, "weight"): np.abs(weights).sum() if known.all() else np.abs(weights) @ known,
        }
        for number, _, weights, cells, known in _blocks(part, biclusters, cols)
    )


def _added(parts: Iterable[Sums]) -> Sums:
    sums: Sums = {}
    for part in parts:
        sums |= {key: sums.get(key, 0) + more for key, more in part.items()}
    return sums


def _correlations(part: Rows, biclusters: Sequence[Members], cols: Sequence[Array], sums: Sums) -> Sums:
    """0 for the members that lie in other partitions."""
    found: Sums = {}
    for number, places, weights, cells, known in _blocks(part, biclusters, cols):
        signed, others = weights[:, None] * cells, sums[number, "weight"] - np.abs(weights)[:, None] * known
        mean = (sums[number, "total"] - signed) / np.maximum(others, 1)
        own = found.setdefault((number, "correlation"), np.zeros(len(biclusters[number].rows)))
        own[places] = _correlation(signed, mean, known & (others > 0))
    return found


def _correlation(first: Array, second: Array, known: Array) -> Array:
    """Of each pair of rows, over the known cells. NaN where either is flat."""
    with np.errstate(invalid="ignore", divide="ignore"):
        count = known.sum(axis=1, keepdims=True)
        x, y = ((each - (each * known).sum(1, keepdims=True) / count) * known for each in (first, second))
        return np.asarray((x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1)))
