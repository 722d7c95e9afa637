"""What is done to the values of one modality, before batches and groups."""

from dataclasses import dataclass, field

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.censoring import Censoring, commonest_in_rows
from dbicl.prepare.limits import Limit
from dbicl.prepare.offsets import Curves
from dbicl.prepare.ranks import digests
from dbicl.prepare.scales import Scale, mean, only_finite, shift, spreads, to_additive

_TRUSTED_ERRORS = 3.0


@dataclass(frozen=True)
class Correction:
    scale: Scale
    counts: bool
    curves: Curves | None = None
    """The column effects, on the scale where they add: the value, its log or its logit."""
    censoring: Censoring = field(default_factory=Censoring)
    step: float | None = None
    """What the values were rounded to, where that is coarse."""
    logged: float | None = None
    """The base, where the values arrive as log(1 + count)."""
    constant: tuple[int, ...] = ()
    """Columns that hold one value throughout, or that are on another scale altogether."""
    copies: tuple[tuple[int, int], ...] = ()
    """Each column that repeats an earlier one, and that one."""
    standardised: bool = False
    """Whether the rows arrive scaled to one SD, which gives each its own multiple of the offsets."""
    normalised: bool = False
    """Whether counts arrive divided by their depth, and so are not whole."""

    @property
    def changes_anything(self) -> bool:
        censors = self.censoring.imputed is not None or any(each.is_uneven for each in self.censoring.limits)
        return self.curves is not None or censors or bool(self.constant or self.copies)

    def measured(self, values: Array) -> Array:
        """The values that the effects act on, with NaN for what is no measurement of its own."""
        if left_out := [*self.constant, *dict(self.copies)]:
            values = values.copy()
            values[:, left_out] = np.nan
        if self.censoring.imputed is not None:
            values = np.where(values == self.censoring.imputed, np.nan, values)
        if self.logged is None:
            return values
        return np.asarray(self.logged**values - 1 if self.normalised else np.rint(self.logged**values - 1))

    def censored(self, measured: Array) -> Array:
        cells = np.zeros(measured.shape, bool)
        for limit in self.censoring.limits:
            cells |= limit.reach(measured).cells
        return cells

    def without_effects(self, measured: Array) -> Array:
        if self.curves is None:
            return measured
        return shift(self.unrounded(measured), self._effects(measured), self.scale)

    def unrounded(self, measured: Array) -> Array:
        """Each value moves at random within its rounding step, or else the offsets would order the ties."""
        if self.step is None:
            return measured
        words = digests(measured)[:, None] + np.arange(measured.shape[1], dtype=np.uint64)
        for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            words = (words ^ words >> np.uint64(29)) * np.uint64(factor)
        return np.asarray(measured + self.step * (words / 2.0**64 - 0.5))

    def retie(self, corrected: Array, measured: Array, shifted: bool) -> Array:
        """Cells that were in no order stay in none. ``shifted`` says that columns have moved."""
        if self.counts:
            return np.where(measured == 0, 0, corrected) if shifted else corrected
        if shifted:
            still = np.fmin.reduce(measured, axis=1) == np.fmax.reduce(measured, axis=1)
            tied = still[:, None] & ~np.isnan(measured) if self.step else commonest_in_rows(measured)
            rows = np.flatnonzero(tied.any(axis=1))
            corrected[rows] = _tied(corrected[rows], measured[rows], tied[rows])
        for limit in self.censoring.limits:
            if limit.is_uneven or shifted:
                corrected = corrected.copy() if corrected is measured else corrected
                self._onto(limit, corrected, measured)
        return corrected

    def unreliable(self, measured: Array) -> Array:
        """Rows × 2: the shares of the lowest and of the highest cells whose order may be technical."""
        shares = np.zeros((len(measured), 2))
        for limit in self.censoring.limits:
            shares[:, int(limit.sign < 0)] = limit.share_near(measured)
        if self.curves is not None and self.curves.errors is not None and self.curves.knots is not None:
            # Beyond the fitted levels, the curves' own error would order a steady row.
            levels = self._levels(measured)
            rows = np.flatnonzero((levels < self.curves.knots[0]) | (levels > self.curves.knots[-1]))
            spread = spreads(to_additive(self.without_effects(measured[rows]), self.scale))
            shares[rows[spread < _TRUSTED_ERRORS * self.curves.error_at(levels[rows])]] = 1, 0
        return shares

    def _effects(self, measured: Array) -> Array:
        assert self.curves is not None
        if self.standardised:
            cells = np.where(self.censored(measured), np.nan, only_finite(measured))
            offsets = np.where(np.isnan(cells), np.nan, self.curves.offsets)
            offsets -= mean(offsets, axis=1)[:, None]
            multiples = np.nansum(offsets * cells, axis=1) / np.maximum(np.nansum(offsets**2, axis=1), 1e-30)
            return np.outer(np.clip(multiples, 0, 1 / self.curves.offsets.std()), self.curves.offsets)
        return self.curves.offsets if self.curves.knots is None else self.curves.at(self._levels(measured))

    def _levels(self, measured: Array) -> Array:
        assert self.curves is not None
        assert self.curves.knots is not None
        additive = to_additive(measured, self.scale)
        if not self.censoring.limits:
            return mean(additive, axis=1)
        # Curves were fitted to rows that are clear of the limits, and do not hold any nearer to those.
        levels, signs = (
            mean(np.where(self.censored(measured), np.nan, additive), axis=1),
            {each.sign for each in self.censoring.limits},
        )
        low, high = self.curves.knots[[0, -1]]
        return np.clip(levels, low if 1 in signs else -np.inf, high if -1 in signs else np.inf)

    def _onto(self, limit: Limit, corrected: Array, measured: Array) -> None:
        """Give each row that reaches the limit one floor in all columns."""
        cells, floors, _ = limit.reach(measured)
        rows = np.flatnonzero(cells.any(axis=1))
        floors = floors[rows]
        if self.curves is not None:
            floors = shift(floors, self._effects(measured[rows]), self.scale)
        floor = limit.sign * mean(floors, axis=1)[:, None] + limit.tolerance
        corrected[rows] = limit.sign * np.where(
            cells[rows], floor, np.maximum(limit.sign * corrected[rows], floor)
        )


def _tied(corrected: Array, measured: Array, tied: Array) -> Array:
    """The tied cells take one value again, which is still the row's least or greatest if it was."""
    common = mean(np.where(tied, corrected, np.nan), axis=1)
    given = np.fmax.reduce(np.where(tied, measured, np.nan), axis=1)
    for end in np.fmin, np.fmax:
        common = np.where(given == end.reduce(measured, axis=1), end.reduce(corrected, axis=1), common)
    return np.where(tied, common[:, None], corrected)
