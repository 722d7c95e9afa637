"""What is done to the values of one modality, before batches and groups."""

from dataclasses import dataclass

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.censoring import commonest_in_rows
from dbicl.prepare.limits import Limit
from dbicl.prepare.offsets import Curves
from dbicl.prepare.ranks import digests
from dbicl.prepare.scales import Scale, centred, mean, median, only_finite, shift, spreads, to_additive

_TRUSTED_ERRORS = 3.0
"""A row must vary by this many standard errors of the curves, or their error would decide its order."""
_OUTLIER_MADS = 10


@dataclass(frozen=True)
class Correction:
    """But for ``curves``, the fields have the names under which a result records them."""

    scale: Scale
    counts: bool
    curves: Curves | None = None
    """The column effects, on the scale where they add: the value, its log or its logit."""
    own_multiples: bool = False
    """Whether each row has its own multiple of the offsets, as it does once rows are scaled one by one."""
    limits: tuple[Limit, ...] = ()
    imputed: Array | None = None
    """For each column, a constant that was written in amid its measured values, or NaN."""
    missing_code: float | None = None
    dimmest_seen: Array | None = None
    """For each failed sample, the level of the dimmest rows that it measures, and NaN for the others."""
    step: float | None = None
    """What the values were rounded to, where that is coarse."""
    log_base: float | None = None
    """Where the values arrive as log(1 + count)."""
    normalised: bool = False
    """Whether counts arrive divided by their depth, and so are not whole."""
    log_offset: float | None = None
    """What is added to corrected values before taking their logs, where they need that to be standardised."""
    constant_samples: tuple[int, ...] = ()
    """Columns that hold one value throughout, or that are on another scale altogether."""
    repeated_samples: tuple[tuple[int, int], ...] = ()
    """Each column that repeats an earlier one, and that one."""

    @property
    def changes_anything(self) -> bool:
        moves = self.curves is not None or any(each.is_uneven for each in self.limits)
        blanks = any(each is not None for each in (self.imputed, self.missing_code, self.dimmest_seen))
        return moves or blanks or bool(self.constant_samples or self.repeated_samples)

    def measured(self, values: Array) -> Array:
        """The values that the effects act on, with NaN for what is no measurement of its own."""
        if left_out := [*self.constant_samples, *dict(self.repeated_samples)]:
            values = values.copy()
            values[:, left_out] = np.nan
        if self.missing_code is not None:
            values = np.where(values == self.missing_code, np.nan, values)
        if self.dimmest_seen is not None:
            values = np.where(mean(values, axis=1)[:, None] < self.dimmest_seen, np.nan, values)
        if self.imputed is not None:
            values = np.where(values == self.imputed, np.nan, values)
        if self.log_base is None:
            return values
        return np.asarray(
            self.log_base**values - 1 if self.normalised else np.rint(self.log_base**values - 1)
        )

    def uncensored(self, measured: Array) -> Array:
        for limit in self.limits:
            measured = np.where(limit.reach(measured).cells, np.nan, measured)
        return measured

    def unrounded(self, measured: Array) -> Array:
        """Each value moves at random within its rounding step, or else the offsets would order the ties."""
        if self.step is None:
            return measured
        words = digests(measured)[:, None] + np.arange(measured.shape[1], dtype=np.uint64)
        for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            words = (words ^ words >> np.uint64(29)) * np.uint64(factor)
        return np.asarray(measured + self.step * (words / 2.0**64 - 0.5))

    def without_effects(self, measured: Array) -> Array:
        if self.curves is None:
            return measured
        effects = self.curves.offsets if self.curves.knots is None else self.curves.at(self._levels(measured))
        if self.own_multiples:
            effects = np.outer(multiples_of(only_finite(self.uncensored(measured)), effects), effects)
        return shift(self.unrounded(measured), effects, self.scale)

    def retie(self, corrected: Array, measured: Array, shifted: bool) -> Array:
        """Cells that were in no order stay in none. ``shifted`` says that columns have moved."""
        if self.counts:
            return np.where(measured == 0, 0, corrected) if shifted else corrected
        if shifted:
            least, most = (end.reduce(measured, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
            cells = (measured == least) & (least == most) if self.step else commonest_in_rows(measured)
            low, high = ((cells & (measured == end)).any(axis=1) for end in (least, most))
            corrected = _tied(corrected, cells, low.astype(int) - high)
        for limit in self.limits:
            if limit.is_uneven or shifted:
                corrected = _tied(corrected, limit.reach(measured).cells, np.full(len(measured), limit.sign))
        return corrected

    def unreliable(self, measured: Array, corrected: Array) -> Array:
        """Rows × 2: the shares of the lowest and of the highest cells whose order may be technical."""
        shares = np.zeros((len(measured), 2))
        for limit in self.limits:
            shares[:, int(limit.sign < 0)] = limit.share_near(measured)
        if self.curves is not None and self.curves.knots is not None:
            errors = self.curves.error_at(self._levels(measured))
            shares[spreads(to_additive(corrected, self.scale)) < _TRUSTED_ERRORS * errors] = 1, 0
        return shares

    def _levels(self, measured: Array) -> Array:
        """Curves were fitted to rows that are clear of the limits, and do not hold any nearer to those."""
        assert self.curves is not None
        assert self.curves.knots is not None
        levels = mean(to_additive(self.uncensored(measured), self.scale), axis=1)
        for limit in self.limits:
            levels = (
                levels.clip(min=self.curves.knots[0])
                if limit.sign > 0
                else levels.clip(max=self.curves.knots[-1])
            )
        return levels


def multiples_of(rows: Array, offsets: Array) -> Array:
    """Each row's slope on the offsets, without its outliers."""
    distances = np.abs(rows - median(rows, axis=1)[:, None])
    usual = distances <= _OUTLIER_MADS * median(distances, axis=1)[:, None]
    shapes, cells = (centred(np.where(usual, each, np.nan)) for each in (offsets, rows))
    return np.asarray((shapes * cells).sum(axis=1) / np.maximum((shapes**2).sum(axis=1), 1e-30)).clip(0)


def _tied(values: Array, cells: Array, signs: Array) -> Array:
    """Each row's ``cells`` take one value: below its others where its sign is 1, and above where it is -1."""
    cells = cells & np.isfinite(values)
    rows, values = np.flatnonzero(cells.any(axis=1)), values.copy()
    cells, signs, own = cells[rows], signs[rows], values[rows]
    common = mean(np.where(cells, own, np.nan), axis=1)
    others = np.where(cells, np.nan, only_finite(own))
    nearest = np.fmin.reduce(signs[:, None] * others, axis=1)
    beyond = signs * np.fmin(signs * common, nearest - 1e-6 * (np.abs(nearest) + np.abs(common)))
    values[rows] = np.where(cells, np.where(signs, beyond, common)[:, None], own)
    return values
