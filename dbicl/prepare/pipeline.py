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
from dbicl.prepare.bands import band_bias, count_bands, without_responders
from dbicl.prepare.batches import batches_of
from dbicl.prepare.censoring import share_with_gaps
from dbicl.prepare.copies import is_drawn
from dbicl.prepare.correction import Correction
from dbicl.prepare.effects import estimate
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.ranks import as_floats, encode, rows_of, stack
from dbicl.prepare.recipe import Recipe, Runs
from dbicl.prepare.record import record_of
from dbicl.prepare.scales import judge_scale

T = TypeVar("T")

_SAMPLE_CELLS = 2**23
_SAMPLE_ROWS = (32, 8192)
_SLIGHT_BIAS = 0.05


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
    bias: Array
    """Modalities × columns × bands of rank: the column effects that remain, for the null model."""
    sampled: Array
    """The rising positions of the rows from which all was judged."""
    drawn: bool
    """Whether the matrix is a few tied patterns, as a toy is. Its copies of rows are then its content."""
    record: dict[str, Any]
    """What was done, as JSON values. ``record["summary"]`` says it in one line."""

    @property
    def engine(self) -> Engine:
        return self.ranks.engine

    def sample_ranks(self) -> Ranks:
        return stack(self.ranks.gather(_sampled_ranks, self.sampled))

    def with_bias_of(self, flat: Array) -> "Prepared":
        """With the null model's column effects taken from these rows only, given as a mask."""
        if not self.bias.any():
            return self
        tally = count_bands(rows_of(self.sample_ranks(), flat[self.sampled]), len(self.usable))
        return replace(self, bias=band_bias(tally))

    def with_ranks(self, ranks: Partitions[Ranks]) -> "Prepared":
        """The same rows under another mapping, which may have other columns."""
        tally = ranks.reduce(count_bands, add, len(self.usable))
        unbiased = self.drawn or self.record["column_effects"] == "keep"
        bias = _bias(ranks, np.zeros_like(tally) if unbiased else tally, self.sampled)
        return replace(self, ranks=ranks, shape=(self.shape[0], tally.shape[1]), bias=bias)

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
    batches, groups = batches_of(preparation, axes), sample_classes("groups", preparation.groups, axes)
    if groups is not None and groups.max() + 1 < FEWEST_COLS:
        raise InputError("groups puts every sample in one condition, which leaves nothing to order.")
    modality, names = modalities_of(axes)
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
    sample_ranks = stack(ranks.gather(_sampled_ranks, sampled))
    drawn = is_drawn(sample_ranks)
    corrections = []
    for number in range(len(names)):
        own = np.flatnonzero(modality[sampled] == number) if len(names) > 1 else slice(None)
        corrections.append(
            Correction(*judge_scale(sample[own]))
            if drawn and preparation.column_effects == "auto"
            else estimate(sample[own], rows_of(sample_ranks, own), preparation.column_effects)
        )
    n_gapped = round(share_with_gaps(sample, sample_ranks) * n_rows)
    recipe = Recipe(runs, tuple(corrections), preparation.min_count, batches, groups)
    set_aside = np.zeros_like(empty)
    if recipe.changes_anything:
        del ranks
        ranks = read(matrix, edges, engine, _read_corrected, recipe)
        tally, usable, emptied = ranks.reduce(_survey, add, len(names))
        set_aside = emptied - empty
    unbiased = drawn or preparation.column_effects == "keep"
    bias = _bias(ranks, np.zeros_like(tally) if unbiased else tally, sampled)
    record = record_of(recipe, preparation, names, set_aside) | {"rows_with_gaps": n_gapped}
    shape = n_rows, tally.shape[1]
    return Prepared(matrix, axes, recipe, ranks, shape, modality, usable, bias, sampled, drawn, record)


def _bias(ranks: Partitions[Ranks], tally: Array, sampled: Array) -> Array:
    """From all rows, unless many of them respond alike: a response must not explain itself away."""
    bias = band_bias(tally)
    marked = np.flatnonzero(np.abs(bias).mean(axis=(1, 2)) > _SLIGHT_BIAS)
    if len(marked):
        sample = stack(ranks.gather(_sampled_ranks, sampled))
        for number in marked:
            own = rows_of(sample, (sample.modality == number) & sample.varied)
            if own.n_rows and (flat := without_responders(own)).n_rows < own.n_rows:
                bias[number] = band_bias(count_bands(flat, len(tally)))[number]
    return bias


def modalities_of(axes: xr.Dataset) -> tuple[Array, list[str]]:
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


def _sampled_ranks(ranks: Ranks, sampled: Array) -> Ranks:
    return rows_of(ranks, ranks.local(sampled))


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
