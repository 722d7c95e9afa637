"""Rows as directions among the samples, both as they are and with the background's correlation taken out.

In real data every gene follows a few broad axes, so nearly all genes correlate. Whitening shrinks each axis
of the columns' covariance to about the size of the noise, and what rows still share is their own.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dbicl.engine.partitions import Partitions, add, narrowed_borders
from dbicl.kernels.profiles import LARGEST_CELL, LARGEST_FACTOR, fold_columns, quantise_rows, standardise_rows
from dbicl.model.arrays import Array
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.profiles import Profiles, Space
from dbicl.prepare.recipe import Runs
from dbicl.prepare.standard import additive

MOST_COLS = 1024
"""The columns of a wider matrix are folded onto this many, which moves a cosine by about 0.03."""
RIDGE = 0.4
"""Axes weaker than this share of the average one are left as they are: they hold only noise."""
RIDGE_ROWS = 3.0
"""So are those weaker than this many rows in unison, or a matrix of few rows would lose its programmes."""
DRAWN_ROWS = 2048
MOST_RELATIVE_SD = 3.0
"""A row's SD counts up to this many times the typical one of its modality, and down to as many less."""
_CELLS_AT_ONCE = 2**16
_COVARIANCE_ROWS = 2**15


@dataclass(frozen=True)
class Background:
    standard: Partitions[Profiles]
    """Standardised rows, over every column."""
    plain: Space
    """The same, folded if they are wide."""
    white: Space
    spectrum: tuple[Array, Array]
    """For each modality, the rising eigenvalues of the plain rows' covariance, and its eigenvectors."""
    relative_sds: Array
    """Each row's SD, as a multiple of the typical one of its modality."""
    traits: Array
    """2 × rows: each row's SD, and how far its furthest cell lies from its mean, as a share of its length."""

    @property
    def correlation(self) -> float:
        """How many times as widely typical rows' cosines vary as independent samples would let them."""
        return self.plain.usual_noise * math.sqrt(self.plain.width - 1)


def measure_background(prepared: Prepared) -> Background:
    runs, n_modalities = prepared.recipe.runs, len(prepared.usable)
    read = prepared.map_values(_standardise, runs, prepared.log_offsets)
    standard = replace(read.item(0), n_bytes=math.prod(prepared.shape))
    facts = np.hstack(read.item(1).gather(np.asarray))
    traits, deviations, plain = facts[:2], facts[0], standard
    holed = (facts[2] > 0) & (prepared.shape[1] <= MOST_COLS)
    relative_sds, counted = np.ones(len(deviations), np.float32), np.zeros(len(deviations), np.float32)
    for number in range(n_modalities):
        if len(own := np.flatnonzero((prepared.modality == number) & (deviations > 0))):
            relative_sds[own] = np.clip(
                deviations[own] / np.median(deviations[own]), 1 / MOST_RELATIVE_SD, MOST_RELATIVE_SD
            )
            # Variable rows say more about the axes. Of very many rows, some say enough.
            step = 1 + len(own) // _COVARIANCE_ROWS
            counted[own[::step]] = step * relative_sds[own[::step]]
    if prepared.shape[1] > MOST_COLS:
        # Partitions that folding has made small are joined, since every two of them may have to meet.
        plain = standard.map(_fold).joined(narrowed_borders(read.borders, prepared.shape[1], MOST_COLS))
        plain = replace(plain, n_bytes=prepared.shape[0] * MOST_COLS)
    spans = list(zip(plain.held, map(slice, plain.borders, plain.borders[1:]), strict=True))
    calls = [(part, runs, counted[own], n_modalities) for part, own in spans]
    (covariance,) = prepared.engine.reduce(_covariance, [calls], add)
    sizes, axes = np.linalg.eigh(covariance)
    sizes = np.maximum(sizes, 0)
    shrunk = axes / np.sqrt(sizes + RIDGE * sizes.mean(axis=1, keepdims=True) + RIDGE_ROWS)[:, None]
    # Turned back, so that a column still stands for its sample, and modalities can be compared.
    whitening = shrunk @ axes.transpose(0, 2, 1)
    calls = [(part, runs, holed[own], whitening) for part, own in spans]
    white = replace(plain, held=prepared.engine.hold(_whiten, calls))
    varied = np.flatnonzero(deviations > 0)
    # Evenly by their SDs, so that the order of the file plays no part.
    varied = varied[np.argsort(traits[0, varied] * (1 + 1e-8 * traits[1, varied].astype(float)))]
    drawn = varied[np.linspace(0, len(varied) - 1, min(len(varied), DRAWN_ROWS)).round().astype(np.int64)]
    places = np.argsort(np.argsort(drawn))
    spaces = (
        Space.of(each, each.fetch(Profiles.take, np.sort(drawn)).take(places)) for each in (plain, white)
    )
    return Background(standard, next(spaces), next(spaces), (sizes, axes), relative_sds, traits)


def _stretches(profiles: Profiles, cells_at_once: int) -> list[slice]:
    step = max(1, cells_at_once // profiles.cells.shape[1])
    return [slice(start, start + step) for start in range(0, len(profiles.cells), step)]


def _standardise(
    values: Array, first_row: int, runs: Runs, log_offsets: tuple[float | None, ...]
) -> tuple[Profiles, Array]:
    """And three lines: the rows' SDs, their peaks, and whether they lack any cell."""
    profiles = Profiles(np.empty(values.shape, np.int8), np.empty(len(values), np.float32), first_row)
    modality, (deviations, holes) = runs.at(first_row, len(values)), np.empty((2, len(values)), np.float32)
    for rows in _stretches(profiles, _CELLS_AT_ONCE):
        block = additive(values[rows], None)
        for number, offset in enumerate(log_offsets):
            if offset is not None:
                block[modality[rows] == number] = additive(block[modality[rows] == number], offset)
        standard, deviations[rows] = standardise_rows(block)
        holes[rows] = np.isnan(np.einsum("rc->r", standard))
        quantise_rows(standard, LARGEST_CELL, profiles.cells[rows], profiles.scales[rows])
    return profiles, np.stack([deviations, LARGEST_CELL * profiles.scales, holes])


def _fold(profiles: Profiles) -> Profiles:
    folded = np.zeros((len(profiles.cells), MOST_COLS), np.float32)
    fold_columns(profiles.cells, *_folding(profiles.cells.shape[1]), folded)
    return Profiles.of(folded, profiles.first_row, LARGEST_CELL)


@lru_cache(maxsize=1)
def _folding(n_cols: int) -> tuple[Array, Array]:
    """Where each column goes, and its sign."""
    random = np.random.default_rng(0)
    signs = random.choice(np.array([-1, 1], np.float32), n_cols)
    return random.permutation(n_cols) % MOST_COLS, signs


def _covariance(profiles: Profiles, runs: Runs, counted: Array, n_modalities: int) -> Array:
    """Each row counts ``counted`` times."""
    modality, n_cols = runs.at(profiles.first_row, len(counted)), profiles.cells.shape[1]
    covariance = np.zeros((n_modalities, n_cols, n_cols), np.float32)
    for number in np.unique(modality).tolist():
        rows = np.flatnonzero((modality == number) & (counted > 0))
        lines = profiles.cells[rows] * (profiles.scales[rows] * np.sqrt(counted[rows]))[:, None]
        covariance[number] = lines.T @ lines
    return covariance


def _whiten(profiles: Profiles, runs: Runs, holed: Array, whitening: Array) -> Profiles:
    white = Profiles(np.empty_like(profiles.cells), np.empty_like(profiles.scales), profiles.first_row)
    modality = runs.at(profiles.first_row, len(profiles.cells))
    for rows in _stretches(profiles, 8 * _CELLS_AT_ONCE):
        cells = profiles.cells[rows]
        block = cells.astype(np.float32)
        for number in np.unique(modality[rows]).tolist():
            own = modality[rows] == number
            block[own] = block[own] @ whitening[number]
            own &= holed[rows]
            block[own] = _without_holes(block[own], cells[own] == 0, whitening[number])
        quantise_rows(block, LARGEST_FACTOR, white.cells[rows], white.scales[rows])
    return white


def _without_holes(white: Array, holes: Array, whitening: Array) -> Array:
    """A hole at its row's mean defies the axes, and whitening would magnify that into the row's main feature.

    So holes move towards what the axes predict, by one step of steepest descent on the row's length.
    """
    step = (white @ whitening * holes / np.square(whitening).sum(axis=0)) @ whitening
    return np.asarray(white - step * (np.vecdot(white, step) / np.vecdot(step, step).clip(1e-30))[:, None])
