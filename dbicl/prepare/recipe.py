"""Applies what was decided about a matrix to one partition of its values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ragged import offsets
from dbicl.prepare.coarse import on_floor, too_coarse
from dbicl.prepare.effects import Correction
from dbicl.prepare.ranks import as_floats
from dbicl.prepare.scales import Scale, only_finite, shift, to_additive

_CELLS_AT_ONCE = 2**19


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
    batches: Array | None
    groups: Array | None

    def disturbs(self, correction: Correction) -> bool:
        """Whether cells that were tied in a row would be put in an order that is not the data's own."""
        return (
            correction.offsets is not None or correction.single_read is not None or self.batches is not None
        )

    def changes(self, correction: Correction) -> bool:
        drops = correction.constant is not None or bool(self.min_count and correction.counts)
        return drops or self.disturbs(correction) or self.groups is not None

    @property
    def changes_anything(self) -> bool:
        return any(map(self.changes, self.corrections))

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
                prepared[some] = self._correct(values[some], correction)
        return prepared

    def _correct(self, values: Array, correction: Correction) -> Array:
        values = correction.restore(values)
        corrected = correction.remove(values)
        if self.batches is not None:
            corrected = remove_batches(corrected, self.batches, correction)
        if self.disturbs(correction):
            floor = np.fmin.reduce(corrected, axis=1, keepdims=True)
            corrected = np.where(_stays_on_floor(values, correction), floor, corrected)
        if self.groups is not None:
            corrected = _class_means(corrected, self.groups)
        if self.disturbs(correction) or (self.min_count and correction.counts):
            pooled = 1.0 if self.groups is None else float(np.median(np.bincount(self.groups)))
            corrected[too_coarse(values, correction, self.min_count, pooled)] = np.nan
        return corrected


def _stays_on_floor(values: Array, correction: Correction) -> Array:
    """Equal counts at different depths are different, but a detection limit is the same everywhere."""
    return np.asarray(values == 0) if correction.counts else on_floor(values)


def _class_means(values: Array, classes: Array) -> Array:
    """Rows × classes, of the cells that are present. A class of equal cells keeps exactly their value."""
    order = np.argsort(classes, kind="stable")
    starts = np.flatnonzero(np.diff(classes[order], prepend=-1))
    cells = values[:, order]
    present = ~np.isnan(cells)
    least, most = np.fmin.reduceat(cells, starts, axis=1), np.fmax.reduceat(cells, starts, axis=1)
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.where(present, cells, 0), starts, axis=1, dtype=np.float64)
        return np.where(
            least == most, least, totals / np.add.reduceat(present, starts, axis=1, dtype=np.int64)
        )


def remove_batches(values: Array, batches: Array, correction: Correction) -> Array:
    """Give each row the same mean in every batch, on the scale where effects add."""
    scale: Scale = correction.scale
    finite = only_finite(values)
    if correction.counts:
        means = to_additive(_class_means(finite, batches), scale)
    else:
        means = _class_means(to_additive(finite, scale), batches)
    overall = _class_means(means, np.zeros(means.shape[1], np.int64))
    return shift(values, np.nan_to_num(means - overall)[:, batches], scale)
