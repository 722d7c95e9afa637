"""Applies what was decided about a matrix to one partition of its values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.batches import Batches
from dbicl.prepare.correction import Correction
from dbicl.prepare.ranks import as_floats, encode
from dbicl.prepare.scales import FAINT_MEAN_COUNT, class_means, mean

_CELLS_AT_ONCE = 2**17


class Runs(NamedTuple):
    """Each row's modality as runs of equal rows, which is small enough to go with every task."""

    starts: Array
    lengths: Array
    modality: Array

    @classmethod
    def of(cls, modality: Array) -> Self:
        starts = np.append(0, np.flatnonzero(modality[1:] != modality[:-1]) + 1)
        return cls(starts, np.diff(starts, append=len(modality)), modality[starts].astype(np.int32))

    def at(self, first_row: int, n_rows: int) -> Array:
        rows = np.arange(first_row, first_row + n_rows)
        return np.asarray(self.modality[np.searchsorted(self.starts, rows, side="right") - 1])


@dataclass(frozen=True)
class Recipe:
    runs: Runs
    corrections: tuple[Correction, ...]
    """One for each modality."""
    min_count: float | None
    batches: Batches | None
    groups: Array | None

    @property
    def changes_anything(self) -> bool:
        return (
            self.batches is not None
            or self.groups is not None
            or any(each.changes_anything or self.least_mean(each) for each in self.corrections)
        )

    def least_mean(self, correction: Correction) -> float:
        """Rows of counts with a lower mean are set aside: sequencing depth would decide their order."""
        if self.min_count is not None:
            return self.min_count * correction.counts
        return FAINT_MEAN_COUNT * (correction.counts and _shifts(correction, self.batches))

    def apply(self, values: Array, first_row: int) -> Array:
        """The prepared values, as floats. A row that is set aside is all NaN."""
        values = as_floats(values)
        if not self.changes_anything:
            return values
        n_rows, n_cols = values.shape
        prepared = np.empty((n_rows, n_cols if self.groups is None else self.groups.max() + 1), values.dtype)
        for rows, correction in self._blocks(values, first_row):
            prepared[rows] = self._prepare(values[rows], correction)
        return prepared

    def ranks(self, values: Array, first_row: int) -> Ranks:
        prepared = self.apply(values, first_row) if self.changes_anything else values
        ranks = encode(prepared, first_row, self.runs.at(first_row, len(values)))
        for rows, correction in self._blocks(values, first_row):
            if correction.limits or correction.curves is not None:
                ranks.unreliable[rows] = correction.unreliable(
                    correction.measured(as_floats(values[rows])), prepared[rows]
                )
        return ranks

    def _blocks(self, values: Array, first_row: int) -> Iterator[tuple[slice | Array, Correction]]:
        """A few rows of one modality at a time."""
        modality, step = self.runs.at(first_row, len(values)), max(1, _CELLS_AT_ONCE // values.shape[1])
        for number, correction in enumerate(self.corrections):
            rows = np.flatnonzero(modality == number)
            for start in range(0, len(rows), step):
                some = slice(start, start + step)
                yield some if len(rows) == len(values) else rows[some], correction

    def _prepare(self, values: Array, correction: Correction) -> Array:
        measured = correction.measured(values)
        prepared, pooled = correct(measured, correction, self.batches), 1.0
        if self.groups is not None:
            prepared, pooled = class_means(prepared, self.groups), float(np.median(np.bincount(self.groups)))
        if least := self.least_mean(correction):
            prepared = np.where(mean(measured, axis=1)[:, None] * pooled < least, np.nan, prepared)
        return prepared


def correct(measured: Array, correction: Correction, batches: Batches | None) -> Array:
    """Without column effects and batch effects, and with censored cells tied."""
    corrected = correction.without_effects(measured)
    if batches is not None:
        unrounded = corrected if correction.curves is not None else correction.unrounded(corrected)
        corrected = batches.remove(unrounded, correction)
    return correction.retie(corrected, measured, _shifts(correction, batches))


def _shifts(correction: Correction, batches: Batches | None) -> bool:
    return correction.curves is not None or batches is not None
