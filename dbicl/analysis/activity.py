"""A bicluster's level in every sample: the weighted, signed mean of its members' standardised values.

Values and weights are rounded to whole steps before they are summed. Sums of whole numbers are exact, so
no order of adding, and so no number of workers and no chunking, can change a bit of the answer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
    """Rising positions. A row may be listed twice."""
    weights: Array
    """Signed, from -1 to 1."""


class Sums(NamedTuple):
    total: Array
    """For each sample, the sum of weight × value, in steps."""
    weight: Array
    """The sum of the weights of the cells that are there: one number if all are."""


def activity_of(standard: Partitions[Rows], biclusters: Sequence[Members], n_samples: int) -> Array:
    """Biclusters × samples, as float32. NaN where a sample has no value for any member."""
    activity = np.full((len(biclusters), n_samples), np.nan, np.float32)
    for number, sums in standard.reduce(_sums, _added, biclusters).items():
        np.divide(sums.total / _VALUE_STEPS, sums.weight, out=activity[number], where=sums.weight > 0)
    return activity


def weights_of(
    standard: Partitions[Rows], biclusters: Sequence[Members], cols: Sequence[Array]
) -> list[Array]:
    """Each row's signed correlation with the others' mean, over its bicluster's ``cols``.

    The ``weights`` that come in are the signs. A row with nothing to be compared with gets 1.
    """
    sums = standard.reduce(_sums, _added, biclusters, cols)
    parts = standard.gather(_correlations, biclusters, cols, sums)
    weights = [np.concatenate([part[number] for part in parts]) for number in range(len(biclusters))]
    return [np.clip(np.nan_to_num(each, nan=1.0), _LEAST_WEIGHT, 1).astype(np.float32) for each in weights]


def _blocks(part: Rows, members: Members, cols: Array | None) -> Iterator[tuple[Array, Array, Array]]:
    """The members that lie in this partition, some at a time: weights, values, and which are there."""
    if not len(part.positions):
        return
    start, stop = np.searchsorted(members.rows, [part.positions[0], part.positions[-1] + 1])
    step = max(1, _CELLS_AT_ONCE // part.values.shape[1])
    for some in (slice(first, min(first + step, stop)) for first in range(start, stop, step)):
        cells = part.values[np.searchsorted(part.positions, members.rows[some])]
        cells = np.rint(
            (cells if cols is None else cells.take(cols, axis=1)) * _VALUE_STEPS, dtype=np.float64
        )
        known = ~np.isnan(cells)
        cells[~known] = 0
        weights = members.weights[some].astype(np.float64)
        yield np.copysign(np.ceil(np.abs(weights) * _WEIGHT_STEPS), weights), cells, known


def _sums(part: Rows, biclusters: Sequence[Members], cols: Sequence[Array] | None = None) -> dict[int, Sums]:
    """Only of the biclusters that have a row here, as a partition of many cells has few rows."""
    sums: dict[int, Sums] = {}
    for number, members in enumerate(biclusters):
        for weights, cells, known in _blocks(part, members, None if cols is None else cols[number]):
            there = np.abs(weights).sum() if known.all() else np.abs(weights) @ known
            _add(sums, number, Sums((weights @ cells).astype(np.int64), np.asarray(there, np.int64)))
    return sums


def _add(sums: dict[int, Sums], number: int, more: Sums) -> None:
    sums[number] = Sums(*map(np.add, sums[number], more)) if number in sums else more


def _added(parts: list[dict[int, Sums]]) -> dict[int, Sums]:
    sums: dict[int, Sums] = {}
    for part in parts:
        for number, more in part.items():
            _add(sums, number, more)
    return sums


def _correlations(
    part: Rows, biclusters: Sequence[Members], cols: Sequence[Array], sums: dict[int, Sums]
) -> list[Array]:
    found = []
    for number, members in enumerate(biclusters):
        pieces = [np.empty(0)]
        for weights, cells, known in _blocks(part, members, cols[number]):
            signed, (total, weight) = weights[:, None] * cells, sums[number]
            others = weight - np.abs(weights)[:, None] * known
            pieces.append(
                _correlation(signed, (total - signed) / np.maximum(others, 1), known & (others > 0))
            )
        found.append(np.concatenate(pieces))
    return found


def _correlation(first: Array, second: Array, known: Array) -> Array:
    """Of each pair of rows, over the known cells. NaN where either is flat."""
    with np.errstate(invalid="ignore", divide="ignore"):
        count = known.sum(axis=1, keepdims=True)
        x, y = (
            (each - (each * known).sum(axis=1, keepdims=True) / count) * known for each in (first, second)
        )
        return np.asarray((x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1)))
