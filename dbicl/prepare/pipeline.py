"""Reads a matrix into ranks, correcting it first where it needs that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.engine.partitions import Partitions, add, borders, read
from dbicl.engine.runner import Engine
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.model.options import FEWEST_COLS
from dbicl.model.ranks import Ranks
from dbicl.prepare.bands import count_bands, has_offsets, pull
from dbicl.prepare.effects import estimate
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.ranks import as_floats, encode
from dbicl.prepare.recipe import Recipe, Runs
from dbicl.prepare.record import record_of

T = TypeVar("T")

_SAMPLE_CELLS = 2**23
_SAMPLE_ROWS = (32, 8192)


@dataclass(frozen=True)
class Prepared:
    """A matrix as the methods see it. Its columns are the conditions if ``groups`` was given."""

    matrix: xr.DataArray
    axes: xr.Dataset
    recipe: Recipe
    ranks: Partitions[Ranks]
    shape: tuple[int, int]
    modality: Array
    """Each row's modality, numbered from 0."""
    usable: Array
    """For each modality, how many of its rows have two cells that differ."""
    pull: Array
    """Modalities × columns × bands of rank: the column effects that remain, for the null model."""
    record: dict[str, Any]
    """What was done, as JSON values. ``record["summary"]`` says it in one line."""

    @property
    def engine(self) -> Engine:
        return self.ranks.engine

    @property
    def freedom(self) -> float:
        """The share of a row's variation that is still its own after batch means were taken away."""
        batches = self.recipe.batches
        return 1.0 if batches is None else (len(batches) - int(batches.max()) - 1) / (len(batches) - 1)

    def map_values(self, function: Callable[..., T], *args: Any) -> Partitions[T]:
        """Read again, and hold ``function(values, first_row, *args)`` of the prepared values, as floats.

        NaN is missing, and a row that was set aside is all NaN. ``values`` may be the user's own array.
        """
        return read(self.matrix, self.ranks.borders, self.engine, _on_prepared, self.recipe, function, args)

    def to_samples(self, candidate: Candidate) -> Candidate:
        """Replace each condition by its samples, which share a step of the pattern."""
        groups = self.recipe.groups
        if groups is None:
            return candidate
        place = np.full(self.shape[1], -1)
        place[candidate.cols] = np.arange(len(candidate.cols))
        samples = np.flatnonzero(place[groups] >= 0)
        samples = samples[np.argsort(place[groups[samples]], kind="stable")]
        places = place[groups[samples]]
        return replace(
            candidate, cols=samples, levels=places if candidate.levels is None else candidate.levels[places]
        )


class _FirstRead(NamedTuple):
    ranks: Ranks
    sample: Array


def prepare(
    matrix: xr.DataArray,
    axes: xr.Dataset,
    preparation: Preparation,
    engine: Engine,
    partition_rows: int | None,
) -> Prepared:
    """One pass over the values where they need nothing, and two where they do."""
    n_rows, n_cols = matrix.shape
    batches = sample_classes("batch", preparation.batch, axes)
    groups = sample_classes("groups", preparation.groups, axes)
    _check_classes(batches, groups)
    modality, names = _modalities(axes)
    runs, n_sampled = Runs.of(modality), int(np.clip(_SAMPLE_CELLS // n_cols, *_SAMPLE_ROWS))
    # The scale and the column effects are judged from the same rows whatever the seed.
    sampled = np.sort(runs.draw(n_sampled, np.random.default_rng(0)))
    edges = borders(n_rows, n_cols, partition_rows)

    first = read(matrix, edges, engine, _read_first, runs, sampled)
    sample = np.concatenate(first.gather(_sample_of))
    ranks = first.map(_ranks_of)
    del first
    tally, usable, empty = ranks.reduce(_survey, add, len(names))
    if empty.sum() == n_rows:
        raise InputError("The matrix holds no numbers: every cell is missing.")
    corrections = [
        estimate(sample[modality[sampled] == number], has_offsets(tally[number]), preparation)
        for number in range(len(names))
    ]
    recipe = Recipe(runs, tuple(corrections), preparation.min_count, batches, groups)
    set_aside = np.zeros_like(empty)
    if recipe.changes_anything:
        del ranks
        ranks = read(matrix, edges, engine, _read_corrected, recipe)
        tally, usable, emptied = ranks.reduce(_survey, add, len(names))
        set_aside = emptied - empty
    record = record_of(recipe, preparation, names, set_aside, n_rows)
    return Prepared(
        matrix, axes, recipe, ranks, (n_rows, tally.shape[1]), modality, usable, pull(tally), record
    )


def _check_classes(batches: Array | None, groups: Array | None) -> None:
    if groups is not None and groups.max() + 1 < FEWEST_COLS:
        raise InputError("groups puts every sample in one condition, which leaves nothing to order.")
    if batches is None:
        return
    if batches.max() + 1 == len(batches):
        raise InputError("batch puts every sample in a batch of its own, so removing it would leave nothing.")
    if groups is not None and len(set(zip(batches, groups, strict=True))) == batches.max() + 1:
        raise InputError(
            "Each batch holds one condition only, so removing batch would remove the conditions."
        )


def _modalities(axes: xr.Dataset) -> tuple[Array, list[str]]:
    if MODALITY not in axes.coords or axes[MODALITY].dims != (FEATURE,):
        return np.zeros(axes.sizes[FEATURE], np.int32), [""]
    numbers, names = pd.factorize(axes[MODALITY].values, use_na_sentinel=False)
    return numbers.astype(np.int32), [str(name) for name in names]


def _read_first(values: Array, first_row: int, runs: Runs, sampled: Array) -> _FirstRead:
    ranks = encode(values, first_row, runs.at(first_row, len(values)))
    return _FirstRead(ranks, as_floats(values[ranks.local(sampled)]))


def _sample_of(first: _FirstRead) -> Array:
    return first.sample


def _ranks_of(first: _FirstRead) -> Ranks:
    return first.ranks


def _read_corrected(values: Array, first_row: int, recipe: Recipe) -> Ranks:
    return encode(recipe.apply(values, first_row), first_row, recipe.runs.at(first_row, len(values)))


def _on_prepared(
    values: Array, first_row: int, recipe: Recipe, function: Callable[..., T], args: tuple[Any, ...]
) -> T:
    return function(recipe.apply(values, first_row), first_row, *args)


def _survey(ranks: Ranks, n_modalities: int) -> tuple[Array, Array, Array]:
    """For each modality: its bands of rank, its usable rows and its empty rows."""
    return (
        count_bands(ranks, n_modalities),
        np.bincount(ranks.modality[ranks.varied], minlength=n_modalities),
        np.bincount(ranks.modality[ranks.present == 0], minlength=n_modalities),
    )
