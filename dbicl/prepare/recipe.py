"""Applies what was decided about a matrix to one partition of its values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ragged import offsets
from dbicl.prepare.batches import Batches
from dbicl.prepare.correction import Correction
from dbicl.prepare.ranks import as_floats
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

    def draw(self, most: int, random: np.random.Generator) -> Array:
        """Up to ``most`` rows of each modality, in a random order, without listing all the rows."""
        drawn = []
        for number in range(self.modality.max() + 1):
            starts, before = (
                self.starts[self.modality == number],
                offsets(self.lengths[self.modality == number]),
            )
            picks = random.choice(before[-1], min(most, before[-1]), replace=False)
            run = np.searchsorted(before, picks, side="right") - 1
            drawn.append(starts[run] + picks - before[run])
        return np.concatenate(drawn)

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
        modality = self.runs.at(first_row, n_rows)
        for number, correction in enumerate(self.corrections):
            rows = np.flatnonzero(modality == number)
            for some in np.array_split(rows, max(1, min(len(rows), len(rows) * n_cols // _CELLS_AT_ONCE))):
                prepared[some] = self._prepare(values[some], correction)
        return prepared

    def _prepare(self, values: Array, correction: Correction) -> Array:
        measured = correction.measured(values)
        prepared, pooled = correct(measured, correction, self.batches), 1.0
        if (steady := correction.too_steady(prepared, measured)).any():
            prepared[steady] = np.nan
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
