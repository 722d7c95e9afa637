"""Drops near-duplicates in a tree reduction, without letting chains of them drift."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from dbicl.engine.runner import Engine
from dbicl.kernels.overlap import absorb_into_survivors
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged

MERGE_DISTANCE = 0.25
_LEAF_SIZE = 128


def absorb(candidates: Sequence[Candidate], distance: float = MERGE_DISTANCE) -> list[Candidate]:
    """The survivors, by falling score. Each candidate lies within ``distance`` of one that scores no less.

    The distance is Jaccard's over cells, which is a metric. A survivor's ``radius`` bounds how far away
    anything that it has absorbed is, and counts against the distance when it is absorbed in turn. So the
    promise holds however many times survivors are passed in again.
    """
    if len(candidates) < 2:
        return list(candidates)
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    rows, cols = Ragged.of([each.rows for each in ranked]), Ragged.of([each.cols for each in ranked])
    radius = np.array([each.radius for each in ranked], float)
    extent = int(rows.values.max(initial=0)) + 1, int(cols.values.max(initial=0)) + 1
    survives = absorb_into_survivors(*rows, *cols, *extent, radius, float(distance))
    return [replace(ranked[index], radius=float(radius[index])) for index in np.flatnonzero(survives)]


def absorb_lists(lists: list[list[Candidate]], distance: float = MERGE_DISTANCE) -> list[Candidate]:
    """The combining step of a reduction whose tasks each give a list of candidates."""
    return absorb(list(chain.from_iterable(lists)), distance)


def absorb_in_tree(
    candidates: Sequence[Candidate], engine: Engine, distance: float = MERGE_DISTANCE
) -> list[Candidate]:
    """As :func:`absorb`, on the workers, in a tree that only the number of candidates shapes."""
    if len(candidates) <= _LEAF_SIZE:
        return absorb(candidates, distance)
    leaves = [
        (candidates[start : start + _LEAF_SIZE], distance) for start in range(0, len(candidates), _LEAF_SIZE)
    ]
    return list(engine.reduce(absorb, [leaves], partial(absorb_lists, distance=distance))[0])
