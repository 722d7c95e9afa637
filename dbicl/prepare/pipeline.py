"""Reads a matrix into ranks, correcting it first where it needs that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.engine.partitions import Partitions, add, borders, read
from dbicl.engine.runner import Engine
from dbicl.kernels.ranking import N_BANDS
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.model.options import FEWEST_COLS
from dbicl.model.ranks import Ranks, code_type
from dbicl.prepare.bands import band_bias, count_bands, unresponsive
from dbicl.prepare.batches import batches_of
from dbicl.prepare.censoring import share_with_gaps
from dbicl.prepare.copies import is_toy
from dbicl.prepare.correction import Correction
from dbicl.prepare.effects import estimate
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.ranks import rows_of
from dbicl.prepare.recipe import Recipe, Runs, correct
from dbicl.prepare.record import record_of
from dbicl.prepare.sampling import draw_rows
from dbicl.prepare.scales import judge_scale, some_columns
from dbicl.prepare.standard import log_offset

T = TypeVar("T")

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
    """The positions of the distinct rows from which all was judged. The first few are a fair draw too."""
    is_toy: bool
    """Whether the matrix is a few tied patterns, as a toy is. Its copies of rows are then its content."""
    record: dict[str, Any]
    """What was done, as JSON values. ``record["summary"]`` says it in one line."""
    log_offsets: tuple[float | None, ...]
    """For each modality, what is added before taking logs to standardise it. None takes none."""

    @property
    def engine(self) -> Engine:
        return self.ranks.engine

    def sample_ranks(self) -> Ranks:
        return _sample_ranks(self.ranks, self.sampled)

    def with_ranks(self, ranks: Partitions[Ranks]) -> "Prepared":
        """The same rows under another mapping, which may have other columns."""
        pairs = list(zip(ranks.held, self.ranks.held, strict=True))
        ranks = replace(ranks, held=self.engine.hold(_as_unreliable, pairs))
        tally = ranks.reduce(count_bands, add, len(self.usable))
        unbiased = self.is_toy or self.record["column_effects"] == "keep"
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


def prepare(
    matrix: xr.DataArray,
    axes: xr.Dataset,
    preparation: Preparation,
    engine: Engine,
    partition_rows: int | None,
) -> Prepared:
    """One pass over the values draws the rows that are judged, and another corrects and ranks them all."""
    n_rows, n_cols = matrix.shape
    batches, groups = batches_of(preparation, axes), sample_classes("groups", preparation.groups, axes)
    if groups is not None and groups.max() + 1 < FEWEST_COLS:
        raise InputError("groups puts every sample in one condition, which leaves nothing to order.")
    modality, names = modalities_of(axes)
    runs, edges = Runs.of(modality), borders(n_rows, n_cols, partition_rows)
    _, sampled, copies, sample = draw_rows(matrix, edges, engine, runs)
    if np.isnan(sample).all():
        raise InputError("The matrix holds no numbers: every cell is missing.")
    toy = is_toy(sample, copies)
    corrections = []
    for number in range(len(names)):
        own = sample[modality[sampled] == number] if len(names) > 1 else sample
        as_given = toy and preparation.column_effects == "auto"
        correction = Correction(*judge_scale(own)) if as_given else estimate(own, preparation.column_effects)
        corrected = correct(correction.measured(own[: max(256, 2**16 // n_cols)]), correction, batches)
        corrections.append(replace(correction, log_offset=log_offset(some_columns(corrected))))
    recipe = Recipe(runs, tuple(corrections), preparation.min_count, batches, groups)
    ranks = replace(
        read(matrix, edges, engine, recipe.ranks), n_bytes=matrix.size * code_type(n_cols).itemsize
    )
    counter = np.min_scalar_type(n_rows)
    n_bytes = len(names) * n_cols * N_BANDS * counter.itemsize
    tally, usable, empty = ranks.reduce(_survey, add, len(names), counter, n_bytes=n_bytes)
    set_aside = empty * [recipe.least_mean(each) > 0 for each in corrections]
    is_mended = any(each.missing_code == 0 for each in corrections)
    n_gapped = 0 if is_mended else round(share_with_gaps(sample) * n_rows)
    unbiased = toy or preparation.column_effects == "keep"
    bias = _bias(ranks, np.zeros_like(tally) if unbiased else tally, sampled)
    record = record_of(recipe, preparation, names, set_aside) | {"rows_with_gaps": n_gapped}
    shape = n_rows, tally.shape[1]
    offsets = tuple(each.log_offset for each in corrections)
    return Prepared(matrix, axes, recipe, ranks, shape, modality, usable, bias, sampled, toy, record, offsets)


def _bias(ranks: Partitions[Ranks], tally: Array, sampled: Array) -> Array:
    """From all rows, unless many of them respond alike: a response must not explain itself away."""
    bias = band_bias(tally, ranks.engine)
    marked = np.flatnonzero(np.abs(bias).mean(axis=(1, 2)) > _SLIGHT_BIAS)
    if len(marked):
        sample = _sample_ranks(ranks, sampled, _on_some_columns)
        for number in marked:
            own = np.flatnonzero((sample.modality == number) & sample.varied)
            if len(own) and not (flat := unresponsive(rows_of(sample, own))).all():
                rows = ranks.collect(rows_of, np.sort(sampled[own[flat]]))
                (tally,) = ranks.engine.gather(count_bands, [(rows, len(tally))])
                bias[number] = band_bias(tally[[number]], ranks.engine)[0]
    return bias


def _on_some_columns(ranks: Ranks, rows: Array) -> Ranks:
    """The codes are still ranks among all the columns."""
    return rows_of(ranks._replace(codes=some_columns(ranks.codes)), rows)


def modalities_of(axes: xr.Dataset) -> tuple[Array, list[str]]:
    if MODALITY not in axes.coords or axes[MODALITY].dims != (FEATURE,):
        return np.zeros(axes.sizes[FEATURE], np.int32), [""]
    numbers, names = pd.factorize(axes[MODALITY].values, use_na_sentinel=False)
    return numbers.astype(np.int32), [str(name) for name in names]


def _sample_ranks(ranks: Partitions[Ranks], sampled: Array, take: Callable[..., Ranks] = rows_of) -> Ranks:
    return rows_of(ranks.fetch(take, np.sort(sampled)), np.argsort(np.argsort(sampled)))


def _as_unreliable(ranks: Ranks, before: Ranks) -> Ranks:
    """Where the columns are followed by their negatives, each end holds half of what the two did."""
    shares = before.unreliable
    is_mirrored = ranks.codes.shape[1] > before.codes.shape[1]
    return ranks._replace(unreliable=(shares + shares[:, ::-1]) / 2 if is_mirrored else shares)


def _on_prepared(
    values: Array, first_row: int, recipe: Recipe, function: Callable[..., T], args: tuple[Any, ...]
) -> T:
    return function(recipe.apply(values, first_row), first_row, *args)


def _survey(ranks: Ranks, n_modalities: int, counter: np.dtype[Any]) -> tuple[Array, ...]:
    """For each modality: its bands of rank, its usable rows and its empty rows."""
    masks = ranks.varied, ranks.present == 0
    counts = (np.bincount(ranks.modality[mask], minlength=n_modalities) for mask in masks)
    return count_bands(ranks, n_modalities).astype(counter), *counts
