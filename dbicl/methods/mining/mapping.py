"""BicSPAM's mapping step: from values to the items, or ranges of items, that the miner orders."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.mining.database import Levels
from dbicl.methods.mining.distribution import CONTEXTS, DISCRETISATIONS, NORMALISATIONS, Distribution
from dbicl.methods.mining.groups import draw_rows
from dbicl.methods.mining.imputation import estimate_missing, reference_rows
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice, check_count, check_share
from dbicl.prepare.ranks import as_floats, encode

MISSING_HANDLERS = ("restrictive", "delta", "relaxed", "drop-rows", "drop-columns")
SYMMETRIES = ("none", "rows", "columns")
MOST_ITEMS = 30_000

_SAMPLE_CELLS = 2**21
_CELLS_AT_ONCE = 2**17
_ROWS_AT_ONCE = 1024

MapValues: TypeAlias = Callable[..., Partitions[Any]]
"""Holds ``function(values, first_row, *args)`` for each partition."""


@dataclass(frozen=True)
class MappingOptions:
    normalise: str = "none"
    normalise_by: str = "rows"
    outliers: float = 5.0
    discretise: str = "none"
    discretise_by: str = "overall"
    n_items: tuple[int, ...] = ()
    """One size for each alphabet. Empty means a quarter of the columns."""
    boundary: float = 0.0
    missing: str = "restrictive"
    delta: float = 0.5
    symmetries: str = "none"

    def __post_init__(self) -> None:
        check_choice("normalise", self.normalise, ("none", *NORMALISATIONS))
        check_choice("normalise_by", self.normalise_by, CONTEXTS)
        check_choice("discretise", self.discretise, ("none", *DISCRETISATIONS))
        check_choice("discretise_by", self.discretise_by, CONTEXTS)
        check_choice("missing", self.missing, MISSING_HANDLERS)
        check_choice("symmetries", self.symmetries, SYMMETRIES)
        check_share("boundary", self.boundary, zero=True)
        check_share("delta", self.delta, most=100, zero=True)
        if not (isinstance(self.outliers, Real) and self.outliers >= 1):
            raise InputError(f"outliers must be a number of robust SDs, at least 1, not {self.outliers!r}.")
        for size in self.n_items:
            check_count("n_items", size, 2)
            if size > MOST_ITEMS:
                raise InputError(f'n_items is {size}, but at most {MOST_ITEMS:,}. Use discretise="none".')
        if self.discretise == "none" and (self.n_items or self.boundary):
            raise InputError('n_items and boundary need items. Set discretise, for instance to "gaussian".')

    @property
    def intervals(self) -> bool:
        return self.boundary > 0 or self.missing in ("delta", "relaxed")

    @property
    def reorders(self) -> bool:
        """Whether a row's ranks differ from those of its values as they came."""
        by_column = self.normalise != "none" and self.normalise_by == "columns"
        return by_column or self.symmetries == "columns" or self.missing.startswith("drop")

    @property
    def keeps_ranks(self) -> bool:
        """Whether ranks can serve as levels."""
        return self.discretise == "none" and not self.intervals

    def alphabets(self, n_cols: int) -> tuple[int, ...]:
        return self.n_items or (min(MOST_ITEMS, max(4, round(n_cols / 4))),)


class Survey(NamedTuple):
    sample: Array
    """Evenly spread rows, or all of them: what the columns' and the overall distribution are fitted to."""
    holes: Array
    """The missing cells of each column, in all rows that have any value."""
    n_filled_rows: int


def survey(map_values: MapValues, shape: tuple[int, int]) -> Survey:
    size = min(shape[0], max(32, _SAMPLE_CELLS // shape[1]))
    return map_values(_survey, draw_rows(shape[0], size, 0)).reduce(Survey._make, _join_surveys)


def _survey(values: Array, first_row: int, rows: Array) -> Survey:
    holes = np.isnan(values)
    filled = ~holes.all(axis=1)
    own = rows[(rows >= first_row) & (rows < first_row + len(values))] - first_row
    return Survey(as_floats(values[own]), holes[filled].sum(axis=0), int(filled.sum()))


def _join_surveys(parts: list[Survey]) -> Survey:
    samples, holes, counts = zip(*parts, strict=True)
    return Survey(np.concatenate(samples), np.sum(holes, axis=0), sum(counts))


@dataclass(frozen=True, eq=False)
class Mapper:
    """The options, and all that they need to know of the other partitions."""

    options: MappingOptions
    dropped_cols: Array | None = None
    normaliser: Distribution | None = None
    reference: Array | None = None
    discretiser: Distribution | None = None

    def values(self, values: Array) -> Array:
        """Normalised, without what was dropped, and followed by the negated columns if they are wanted."""
        normalised = self._normalised(values)
        return np.hstack([normalised, -normalised]) if self.options.symmetries == "columns" else normalised

    def levels(self, values: Array, first_row: int, n_items: int) -> Levels:
        step = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // values.shape[1]))
        blocks = [
            self._levels(values[start : start + step], n_items) for start in range(0, len(values), step)
        ]
        low = np.concatenate([low for low, _ in blocks])
        high = np.concatenate([high for _, high in blocks]) if self.options.intervals else low
        return Levels(low, high, first_row, self.options.symmetries == "rows")

    def _normalised(self, values: Array) -> Array:
        options, values = self.options, as_floats(values)
        if options.missing == "drop-rows":
            values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
        if self.dropped_cols is not None:
            values = np.where(self.dropped_cols, np.nan, values)
        if options.normalise == "none":
            return values
        normaliser = self.normaliser or Distribution.fit(values, "rows", options.outliers)
        return normaliser.normalise(values, options.normalise)

    def _bounds(self, values: Array) -> tuple[Array, Array]:
        low = high = self._normalised(values)
        if self.reference is not None:
            low, high = estimate_missing(low, self.reference, self.options.delta)
        elif self.options.missing == "relaxed":
            # A row with no value at all was set aside, or says nothing: it must not support every pattern.
            holes = np.isnan(low) & ~np.isnan(low).all(axis=1, keepdims=True)
            low, high = np.where(holes, -np.inf, low), np.where(holes, np.inf, low)
        if self.options.symmetries == "columns":
            return np.hstack([low, -high]), np.hstack([high, -low])
        return low, high

    def _levels(self, values: Array, n_items: int) -> tuple[Array, Array]:
        options = self.options
        low, high = self._bounds(values)
        if options.keeps_ranks:
            codes = encode(low).codes
            return codes, codes
        if options.discretise == "none":
            # Each value is ranked twice, which leaves a free level between neighbours for a missing cell.
            codes = encode(np.hstack([low, high])).codes
            return codes[:, : low.shape[1]], codes[:, low.shape[1] :]
        discretiser = self.discretiser or Distribution.fit(self.values(values), "rows", options.outliers)
        low_places = n_items * discretiser.share_below(low, options.discretise)
        high_places = (
            low_places if high is low else n_items * discretiser.share_below(high, options.discretise)
        )
        return _items(low_places - options.boundary, n_items), _items(high_places + options.boundary, n_items)


def _items(places: Array, n_items: int) -> Array:
    dtype = np.min_scalar_type(n_items)
    return np.where(np.isnan(places), np.iinfo(dtype).max, np.clip(places, 0, n_items - 1)).astype(dtype)


def fit_mapper(options: MappingOptions, look: Callable[[], Survey]) -> Mapper:
    """``look`` is called only where an option needs more than the row at hand."""
    mapper = Mapper(options)
    if options.missing == "drop-columns":
        mapper = replace(mapper, dropped_cols=look().holes > 0)
    if options.symmetries == "columns" and options.normalise == "none" and not _is_centred(look().sample):
        options = replace(options, normalise="zscore", normalise_by="rows")
        mapper = replace(mapper, options=options)
    if options.normalise != "none" and options.normalise_by != "rows":
        kept = replace(mapper, options=replace(options, normalise="none"))._normalised(look().sample)
        mapper = replace(mapper, normaliser=Distribution.fit(kept, options.normalise_by, options.outliers))
    if options.missing == "delta":
        mapper = replace(mapper, reference=reference_rows(mapper._normalised(look().sample)))
    if options.discretise != "none" and options.discretise_by != "rows":
        fitted = Distribution.fit(mapper.values(look().sample), options.discretise_by, options.outliers)
        mapper = replace(mapper, discretiser=fitted)
    return mapper


def _is_centred(sample: Array) -> bool:
    """Whether negating a value makes sense as it stands, as it does for log ratios."""
    return math.isclose((sample < 0).sum(), (sample > 0).sum(), rel_tol=1 / 3)
