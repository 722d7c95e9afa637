"""The broad responses of a small experiment, such as a time course or treated pairs.

A few samples have too few orders to tell a responder from a flat row that rises by chance. How far the row
moves does tell, so members are chosen by a moderated t statistic, as in limma.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions, add
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, ON_OFF, ORDER, Candidate
from dbicl.model.ragged import flatten
from dbicl.prepare.offsets import ENOUGH_ROWS, may_be_noisy_samples, normal_share
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.recipe import Runs
from dbicl.prepare.scales import mean, unit_rows
from dbicl.prepare.standard import additive
from dbicl.select.shortlist import evidence_in, shared_rows
from dbicl.select.significance import assess, assess_among

MOST_COLS = 24
FEWEST_SHARE = 0.03
"""A response of fewer rows is a programme, and has that search."""
FALSE_SHARES = 0.02, 0.002, 0.0002
"""Of the members, which may be flat. A stricter one is tried if the ranks do not confirm the response."""
FLAT_SHARE = 0.75
"""Of the other rows, which must look like pure noise along the response to be called flat."""
TWO_STEPS = 0.9
"""The share of a response's variation that two steps must explain for it to be on/off."""
TWINS, ORDER_TWINS = 0.95, 0.8
"""A bicluster whose activity correlates with a response's beyond this is a piece of it. An order picks the
rows whose noise suits it, which makes it look less alike."""
_FEWEST_OTHER_COLS = 4
_FOLLOWS = 0.25
"""The mean log likelihood ratio from which rows follow an order."""
_MOST_RESPONSES = 3
_AXES_TRIED = 3
_TIERS = 10
_OTHER_RESPONSE = math.log(8)


class _Rows(NamedTuple):
    """Centred, on the scale where effects add, with 0 for a missing cell."""

    cells: Array
    levels: Array
    freedom: Array
    modality: Array

    def at(self, rows: Array) -> "_Rows":
        return _Rows(*(each[rows] for each in self))


class _Noise(NamedTuple):
    """The variance that rows of one modality have at some levels, and how many samples that is worth."""

    levels: Array
    variances: Array
    freedom: float


def find_responses(prepared: Prepared, alpha: float, both_ways: bool = True) -> list[Candidate]:
    """Assessed, and each of other rows than those before it. A study with ``protect`` may be wide."""
    batches = prepared.recipe.batches
    if prepared.shape[1] > MOST_COLS and (batches is None or batches.design is None):
        return []
    held, sampled = _read(prepared), np.sort(prepared.sampled)
    sample = _Rows(
        *map(np.concatenate, zip(*prepared.engine.gather(_Rows.at, held.holders(sampled)), strict=True))
    )
    free, found = np.ones(prepared.shape[0], bool), list[Candidate]()
    for _ in range(_MOST_RESPONSES):
        rows = sample.at(free[sampled] & (sample.freedom > 1))
        if (fitted := _fit(rows, FEWEST_SHARE * np.sum(sample.freedom > 1))) is None:
            break
        deviates, spreads = np.hstack(held.gather(_scores, *fitted))
        others = free & (deviates != 0) & (np.abs(deviates) < _threshold(deviates * free, FALSE_SHARES[0]))
        are_flat = others.sum() >= ENOUGH_ROWS and normal_share(deviates[others]) > FLAT_SHARE
        if may_be_noisy_samples(fitted[0]) and not are_flat:
            break
        deviates *= free
        if not both_ways:
            # Those that move the other way may be the next response.
            deviates *= deviates * np.sum(deviates**3) > 0
        response = _confirmed(fitted[0], deviates, spreads, prepared, alpha)
        if response is None:
            break
        found.append(response)
        free[response.rows] = False
    return found


def with_responses(
    responses: list[Candidate], others: list[Candidate], prepared: Prepared
) -> list[Candidate]:
    """A response leads, and replaces its twins, unless its rows follow a narrow or an exact order."""
    sharp = [each for each in others if len(each.cols) < 0.9 * prepared.shape[1] or not each.tolerance]
    responses = [one for one in responses if not any(shared_rows(one, each).mean() > 0.8 for each in sharp)]
    if not (responses and others):
        return responses + others
    members = [(each.rows, each.signs) for each in responses + others]
    held = _read(prepared)
    calls = [(part, start, members) for part, start in zip(held.held, held.borders.tolist(), strict=False)]
    activities = unit_rows(prepared.engine.reduce(_activities, [calls], add)[0])
    alike = np.abs(activities[len(responses) :] @ activities[: len(responses)].T).max(axis=1)
    kept = [
        each
        for each, closest in zip(others, alike, strict=True)
        if closest < (ORDER_TWINS if each.kind == ORDER else TWINS)
    ]
    best = max(each.score for each in responses + others)
    return [replace(each, score=best + len(responses) - place) for place, each in enumerate(responses)] + kept


def responses_beside(
    mined: list[Candidate], prepared: Prepared, alpha: float, both_ways: bool
) -> list[Candidate]:
    """For the papers' methods, which mine pieces of a response: those that no narrow orders account for.

    An order is narrow if its rows do not follow the response in the other columns.
    """
    kept = []
    for response in prepared.engine.stage("finding responses", find_responses, prepared, alpha, both_ways):
        rests = []
        for each in mined:
            shared, others = shared_rows(response, each), response.cols[~np.isin(response.cols, each.cols)]
            if shared.any() and len(others) >= _FEWEST_OTHER_COLS:
                rests.append(Candidate(response.rows[shared], response.signs[shared], others))
        narrow = [one.rows for one in assess(rests, prepared) if evidence_in(one, one.rows).mean() < _FOLLOWS]
        if len(np.unique(flatten(narrow, np.int64))) <= 0.8 * len(response.rows):
            kept.append(response.upright())
    return kept


def _read(prepared: Prepared) -> Partitions[_Rows]:
    recipe = prepared.recipe
    n_means = 1 if recipe.batches is None or recipe.groups is not None else recipe.batches.classes.max() + 1
    return prepared.map_values(_centred, recipe.runs, prepared.log_offsets, int(n_means) + 1)


def _activities(rows: _Rows, first_row: int, members: list[tuple[Array, Array]]) -> Array:
    units, sums = unit_rows(rows.cells), []
    for positions, signs in members:
        own = slice(*positions.searchsorted([first_row, first_row + len(units)]))
        sums.append(signs[own] @ units[positions[own] - first_row])
    return np.array(sums)


def _centred(
    values: Array, first_row: int, runs: Runs, offsets: tuple[float | None, ...], spent: int
) -> _Rows:
    modality, cells = runs.at(first_row, len(values)), np.empty(values.shape)
    for number, offset in enumerate(offsets):
        cells[modality == number] = additive(values[modality == number], offset)
    levels, known = mean(cells, axis=1), np.isfinite(cells)
    cells = np.where(known, cells - levels[:, None], 0)
    # Tied cells, as on a floor, show none of a row's noise.
    n_values = 1 + (np.diff(np.sort(cells, axis=1)) != 0).sum(axis=1)
    freedom = np.where(n_values > 2, known.sum(axis=1) - spent, 0)
    return _Rows(cells.astype(np.float32), np.nan_to_num(levels), freedom, modality)


def _fit(rows: _Rows, fewest: float) -> tuple[Array, dict[int, _Noise]] | None:
    """The shape of the largest response, as a unit vector, and each modality's noise beside it."""
    if len(rows.cells) < 3 * ENOUGH_ROWS:
        return None
    units = unit_rows(rows.cells)
    best, most = None, max(fewest, ENOUGH_ROWS) - 1
    # The first axis may be a noisy sample.
    for shape in np.linalg.eigh(units.T @ units)[1].T[-_AXES_TRIED:]:
        for _ in range(3):
            noise = {each: _noise(rows, shape, rows.modality == each) for each in set(rows.modality.tolist())}
            deviates = _scores(rows, shape, noise)[0]
            members = np.abs(deviates) >= _threshold(deviates, FALSE_SHARES[0])
            if members.sum() < ENOUGH_ROWS:
                break
            shape = deviates[members] @ units[members]
            shape /= np.linalg.norm(shape)
        if members.sum() > most:
            best, most = (shape, noise), members.sum()
    return best


def _residual_variances(rows: _Rows, shape: Array) -> Array:
    residuals = rows.cells - np.outer(rows.cells @ shape, shape)
    return np.asarray(np.square(residuals).sum(axis=1) / np.maximum(rows.freedom, 1))


def _noise(rows: _Rows, shape: Array, own: Array) -> _Noise:
    """limma's estimate from the moments of log variances, with close approximations of digamma."""
    freedom, levels = rows.freedom[own], rows.levels[own]
    logs = np.log(_residual_variances(rows, shape)[own] + 1e-30) + 1 / freedom + 1 / (3 * freedom**2)
    tiers = np.array_split(np.argsort(levels, kind="stable"), int(np.clip(len(levels) // 100, 1, _TIERS)))
    middles, typical = np.array([(levels[tier].mean(), np.median(logs[tier])) for tier in tiers]).T
    # The rows of another response lie far above, and are no noise.
    excess = logs - np.interp(levels, middles, typical)
    excess = excess[excess < _OTHER_RESPONSE]
    prior = 2 / max(float(excess.var() - np.mean(2 / (freedom - 0.9))), 0.04) + 0.9
    return _Noise(middles, np.exp(typical + excess.mean() - 1 / prior), prior)


def _scores(rows: _Rows, shape: Array, noise: dict[int, _Noise]) -> Array:
    """Each row's moderated t along ``shape`` as a normal deviate, above its variance over the usual one."""
    usual, prior = np.full(len(rows.cells), np.inf), np.ones(len(rows.cells))
    for number, each in noise.items():
        own = (rows.modality == number) & (rows.freedom > 1)
        usual[own], prior[own] = np.interp(rows.levels[own], each.levels, each.variances), each.freedom
    own_freedom = np.maximum(rows.freedom, 1)
    freedom, along = own_freedom + prior, rows.cells @ shape
    variances = (own_freedom * _residual_variances(rows, shape) + prior * usual) / freedom
    deviates = np.sign(along) * np.sqrt((freedom - 0.5) * np.log1p(along**2 / variances / freedom))
    return np.array([deviates, np.square(rows.cells).sum(axis=1) / usual], np.float32)


def _threshold(deviates: Array, false_share: float) -> float:
    """Benjamini and Hochberg's, from a bound on the normal's two tails."""
    sizes = -np.sort(-np.abs(deviates[deviates != 0]))
    by_chance = len(sizes) * np.exp(-(sizes**2) / 2) * math.sqrt(2 / math.pi) / sizes
    return float(sizes[by_chance <= false_share * np.arange(1, len(sizes) + 1)].min(initial=np.inf))


def _confirmed(
    shape: Array, deviates: Array, spreads: Array, prepared: Prepared, alpha: float
) -> Candidate | None:
    """The largest set of members whose ranks, too, are significant."""
    cols, n_cols = np.argsort(shape, kind="stable"), len(shape)
    n_low = np.arange(1, n_cols)
    explained = np.cumsum(shape[cols])[:-1] ** 2 * n_cols / (n_low * (n_cols - n_low))
    levels = (
        (np.arange(n_cols) > explained.argmax()).astype(np.int64) if explained.max() > TWO_STEPS else None
    )
    for false_share in FALSE_SHARES:
        rows = np.flatnonzero(np.abs(deviates) >= _threshold(deviates, false_share))
        if len(rows) < ENOUGH_ROWS:
            break
        sizes, signs = np.abs(deviates[rows]), np.sign(deviates[rows]).astype(np.int8)
        whole = Candidate(
            rows, signs, cols, levels, weights=sizes / sizes.max(), kind=AXIS if levels is None else ON_OFF
        )
        # Copies of a row are equally variable, and one of them is tested.
        once = np.sort(np.unique(spreads[rows], return_index=True)[1])
        n_as_variable = int(np.sum(spreads >= spreads[rows].min()))
        log10_p = assess_among(Candidate(rows[once], signs[once], cols, levels), n_as_variable, prepared)
        if log10_p <= math.log10(alpha):
            return replace(assess([whole], prepared)[0], log10_p=log10_p)
    return None
