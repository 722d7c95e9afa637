"""Judges programmes on the cells themselves. Pools were chosen to look alike, and so flatter noise."""

import math
from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, Candidate
from dbicl.model.ragged import flatten
from dbicl.prepare.cells import Cells
from dbicl.refine.cells import activities
from dbicl.refine.programmes import Group
from dbicl.select.programmes import once_each

CORE_GENES = 16
STRATUM_CELLS = 50
SAME_ACTIVITY = 0.95
"""Activities that would correlate beyond this but for sampling noise are one programme's."""
MOST_EXPLAINED = 0.6
"""Of a programme's variance that is not sampling noise, the broad axes may explain this share."""
_CORES_AT_ONCE = 16
_QUANTILES = np.append(2.0 ** -np.arange(2, 7), 1 - 2.0 ** -np.arange(1, 13))


def tested(programmes: list[Candidate], cells: Cells) -> list[Candidate]:
    """With p-values that pay for every core that the genes offer, and so hold however one was found."""
    strata, cores, log10_ps = _strata(cells), list(map(_core, programmes)), []
    for start in range(0, len(cores), _CORES_AT_ONCE):
        genes = np.unique(np.concatenate(some := cores[start : start + _CORES_AT_ONCE]))
        logs = cells.logs(genes)
        for core in some:
            own = logs[genes.searchsorted(core)]
            log10_ps.append(_log10_p(own, strata[cells.modality[core[0]]], len(cells.modality)))
    return [replace(each, log10_p=own) for each, own in zip(programmes, log10_ps, strict=True)]


def distinct(programmes: list[Candidate], is_sharp: Array, cells: Cells) -> Array:
    """The rising places of those that repeat no other. One with a sharp border goes before its shadows."""
    first, second = (activities([_half(each, start) for each in programmes], cells) for start in (0, 1))
    levels = (first + second) / 2
    # The halves share the programme and not their sampling noise, which hides how alike two programmes are.
    true = np.einsum("pc,pc->p", first, second).clip(1e-9)
    alike = np.abs(levels @ levels.T) / np.sqrt(np.outer(true, true))
    order, kept = np.argsort(~is_sharp, kind="stable"), list[int]()
    order = order[once_each([group_of(programmes[index]) for index in order], levels[order])]
    sharp = [programmes[index].rows for index in order[is_sharp[order]]]
    for index in order:
        rows, weights = programmes[index].rows, programmes[index].weights
        # Reads that go to any programme are missing from the other genes, so their union is sharp too.
        claimed = flatten([each for each in sharp if not is_sharp[index] or len(each) < len(rows)], np.int64)
        is_shadow = np.average(np.isin(rows, claimed), weights=weights) > 0.5
        if not is_shadow and (is_sharp[index] or (alike[index, kept] <= SAME_ACTIVITY).all()):
            kept.append(index)
    # Deep pools let fragments of the broad axes stand out.
    axes = [index for index in kept if programmes[index].kind == AXIS]
    explained = np.square(levels @ np.linalg.qr(levels[axes].T)[0]).sum(axis=1) / true
    return np.sort(
        [each for each in kept if is_sharp[each] or each in axes or explained[each] <= MOST_EXPLAINED]
    ).astype(int)


def group_of(programme: Candidate) -> Group:
    assert programme.weights is not None
    return Group(programme.rows, programme.signs * programme.weights)


def _half(programme: Candidate, start: int) -> Candidate:
    assert programme.weights is not None
    own = np.sort(np.argsort(-programme.weights, kind="stable")[start::2])
    return replace(
        programme, rows=programme.rows[own], signs=programme.signs[own], weights=programme.weights[own]
    )


def _strata(cells: Cells) -> Array:
    """Modalities × cells: a number for each run of cells that have one batch and nearly one depth."""
    batches = np.sort(cells.batch)
    place = np.arange(cells.n_cells) - np.searchsorted(batches, batches)
    numbers = np.cumsum(place % STRATUM_CELLS == 0) - 1
    return np.array([numbers[np.lexsort((each, cells.batch)).argsort()] for each in cells.depths])


def _core(programme: Candidate) -> Array:
    """The heaviest genes of one direction. At one depth, genes are set against each other a little anyway."""
    assert programme.weights is not None
    alike = programme.signs == np.sign(programme.signs @ programme.weights or 1)
    heaviest = np.argsort(-programme.weights[alike], kind="stable")[:CORE_GENES]
    return np.asarray(programme.rows[alike][heaviest])


def _log10_p(logs: Array, strata: Array, n_genes: int) -> float:
    """Whether each gene is high in the cells where the earlier ones are, more than the strata explain."""
    logs = logs / logs.std(axis=1, keepdims=True).clip(1e-6)
    pairs = zip(logs.cumsum(axis=0), logs[1:], strict=False)
    totals = np.cumsum([max(_surprise(*pair, strata=strata), 0) for pair in pairs])
    # Under the null each gene's p-value is uniform whatever the earlier genes, so Fisher's sum is a gamma.
    n_tests = np.arange(1, len(logs))
    tails = totals - n_tests * (1 + np.log(np.maximum(totals / n_tests, 1)))
    choices = (n_tests + 1) * math.log(n_genes) + math.log(CORE_GENES)
    return -float((tails - choices).max(initial=0)) / math.log(10)


def _surprise(*scores: Array, strata: Array) -> float:
    """Minus the log of Bennett's bound on the overlap of two scores' top cells.

    Within a stratum the overlap is hypergeometric, and so a sum of independent flags.
    """
    sizes, best = np.bincount(strata).astype(float), 0.0
    for cuts in zip(*(np.quantile(each, _QUANTILES, method="lower") for each in scores), strict=True):
        tops = list(map(np.greater, scores, cuts))
        first, second = (np.bincount(strata[each], minlength=len(sizes)) / sizes for each in tops)
        excess = np.count_nonzero(tops[0] & tops[1]) - sizes @ (first * second)
        variance = (sizes**2 / (sizes - 1).clip(1)) @ (first * (1 - first) * second * (1 - second))
        if excess > 0 and variance > 0:
            best = max(best, (variance + excess) * math.log1p(excess / variance) - excess)
    return best - math.log(len(_QUANTILES))
