"""Carries programmes from pools to the cells: their borders, their genes' weights and their activity."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, Candidate
from dbicl.model.on_off import is_on
from dbicl.model.ragged import Ragged, flatten, offsets
from dbicl.prepare.cells import Cells

CLEAR_CHANGE = 5.0
"""In standard errors of a log fold change."""
BORDER_SHARES = 0.6, 0.5, 0.4, 0.3, 0.2
"""Where a border is looked for, as shares of the members' median log fold change."""
GAP_WIDTH = 1.5
GAP_GENES = 0.1
"""A border is sharp if the genes within that factor below it number at most this share of those above."""
MARKERS = 10
"""A gene counts fully if it changes as much as the typical one of so many members that change most."""
_LEAST_WEIGHT = 0.01


class Changes(NamedTuple):
    """For each gene, from the cells where a programme is off to those where it is on."""

    log_folds: Array
    errors: Array


def settled(programmes: list[Candidate], cells: Cells, usable: Array) -> tuple[list[Candidate], Array]:
    """Each with its final genes and weights, and whether it has a sharp border.

    A gene weighs its correlation with the others, and less if it is also expressed where they are off.
    """
    on = [is_on(each) for each in activities(_correlated(programmes, cells), cells)]
    *sums, totals = cells.sums(np.array([*on, np.ones(cells.n_cells, bool)])) * usable
    changes = [_changes(each, (totals - each).clip(0), cells.modality) for each in sums]
    bordered = list(map(_bordered, programmes, changes))
    is_sharp = np.array([new is not old for new, old in zip(bordered, programmes, strict=True)])
    return list(map(_by_specificity, _correlated(bordered, cells), changes)), is_sharp


def activities(programmes: list[Candidate], cells: Cells) -> Array:
    """Programmes × cells: the weighted, signed mean of the members' standardised logs."""
    return cells.scores(*_weights(programmes))


def _correlated(programmes: list[Candidate], cells: Cells) -> list[Candidate]:
    """With each gene's correlation, over the cells, with the mean of the other members as its weight."""
    genes, weights = _weights(programmes)
    levels, members = cells.scores(genes, weights), weights.tocoo()
    products, variances = cells.covariances(genes, levels)[members.coords], levels.var(axis=1)[members.col]
    others = variances - 2 * members.data * products + members.data**2
    correlations = (products - members.data) * np.sign(members.data) / np.sqrt(others.clip(1e-12))
    pieces = Ragged(weights.indptr, correlations.clip(_LEAST_WEIGHT, 1)).pieces()
    return [replace(each, weights=own) for each, own in zip(programmes, pieces, strict=True)]


def _changes(on: Array, off: Array, modality: Array) -> Changes:
    log_folds, errors = np.log((on + 0.5) / (off + 0.5)), np.sqrt(1 / (on + 0.5) + 1 / (off + 0.5))
    for own in (modality == number for number in range(modality.max() + 1)):
        log_folds[own] -= np.median(log_folds[own & (errors <= np.quantile(errors[own], 0.25))])
    return Changes(np.where(on + off > 0, log_folds, 0), errors)


def _bordered(programme: Candidate, changes: Changes) -> Candidate:
    """A faint gene correlates weakly, however far it moves, so fold changes draw the border where they can.

    A programme that fades into the other genes, as a cell type's does, stays as the search left it.
    """
    sizes, clear = np.abs(changes.log_folds), CLEAR_CHANGE * changes.errors
    borders = np.median(sizes[programme.rows]) * np.array(BORDER_SHARES)[:, None]
    # Of faint genes only large changes are clear, which would pass for a gap. So bright ones must show it.
    in_gap = np.zeros(len(borders))
    for telling in sizes > clear, borders / GAP_WIDTH > clear:
        above, near = ((telling & (sizes > each)).sum(axis=1) for each in (borders, borders / GAP_WIDTH))
        in_gap = np.maximum(in_gap, (near - above + 0.25) / above.clip(1))
    in_gap[2 * near > telling.sum(axis=1)] = np.inf  # Nor is there a border where most genes change.
    if in_gap.min() > GAP_GENES:
        return programme
    rows = np.flatnonzero(sizes > np.maximum(borders[in_gap.argmin()], clear))
    signs = np.sign(changes.log_folds[rows]).astype(np.int8)
    return replace(programme, rows=rows, signs=signs, weights=None, kind=GRADED)


def _by_specificity(programme: Candidate, changes: Changes) -> Candidate:
    rows = programme.rows
    sure = (programme.signs * changes.log_folds[rows] - 2 * changes.errors[rows]).clip(1e-3)
    shares = np.minimum(sure / np.median(np.sort(sure)[-MARKERS:]), 1)
    return replace(programme, weights=(shares * programme.weights).clip(_LEAST_WEIGHT))


def _weights(programmes: list[Candidate]) -> tuple[Array, Any]:
    """The members of any, and those × programmes: signed weights whose sizes sum to 1."""
    from scipy.sparse import csc_array

    genes, places = np.unique(flatten([each.rows for each in programmes], np.int64), return_inverse=True)
    signed = [each.signs * (1.0 if each.weights is None else each.weights) for each in programmes]
    shares = flatten([each / np.abs(each).sum() for each in signed], np.float64)
    return genes, csc_array((shares, places, offsets([len(each) for each in signed])))
