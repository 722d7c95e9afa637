"""How a result holds its biclusters, and picks some of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.candidate import CONSTANT, ORDER, Candidate
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.ragged import flatten, offsets, selection
from dbicl.result.bicluster import Bicluster

# The name of each array in a result, and that of one bicluster's part of it.
_BY_ROW = {"row_indices": "rows", "row_signs": "signs", "row_weights": "weights"}
_BY_COL = {"col_indices": "cols", "col_levels": "levels", "col_signs": "col_signs"}
_BY_BICLUSTER = {
    "ids": "id",
    "score": "score",
    "log10_p": "log10_p",
    "tolerance": "tolerance",
    "kinds": "kind",
}
_NAMES = _BY_ROW | _BY_COL | _BY_BICLUSTER | {"sample_activity": "sample_activity"}


@dataclass(frozen=True, eq=False, repr=False)
class FlatBiclusters:
    """Bicluster ``i`` has the rows ``row_indices[row_indptr[i]:row_indptr[i + 1]]``, and likewise columns."""

    ids: Array
    row_indptr: Array
    row_indices: Array
    row_signs: Array
    col_indptr: Array
    col_indices: Array
    col_levels: Array
    score: Array
    log10_p: Array
    tolerance: Array
    axes: xr.Dataset
    """The labels and annotations of the whole matrix."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """What was run, as JSON values: method, options, seed, version, source, preparation and search."""
    col_signs: Array = field(default_factory=lambda: np.empty(0, np.int8))
    """All +1 unless given."""
    row_weights: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """All 1 unless given."""
    kinds: Array = field(default_factory=lambda: np.empty(0, object))
    """Unless given, each is an order, or a constant block if its columns share one step."""
    sample_activity: Array | None = None
    """Biclusters × samples, as float32. None for mined patterns, and for a store of format 1."""
    eligible: Array | None = None
    """For each feature, whether the search could have chosen it. None where all could, or it is not known."""

    def __post_init__(self) -> None:
        if not len(self.col_signs):
            object.__setattr__(self, "col_signs", np.ones(len(self.col_indices), np.int8))
        if not len(self.row_weights):
            # A view takes no memory, and a miner's result may have a hundred million members.
            object.__setattr__(self, "row_weights", np.broadcast_to(np.float32(1), len(self.row_indices)))
        if not len(self.kinds):
            ordered = np.diff(offsets(self.col_levels > 0).take(self.col_indptr, mode="clip")) > 0
            object.__setattr__(self, "kinds", np.array([CONSTANT, ORDER], object)[ordered.astype(np.intp)])

    @classmethod
    def from_candidates(
        cls, candidates: Sequence[Candidate], axes: xr.Dataset, attrs: Mapping[str, Any]
    ) -> Self:
        levels = [np.arange(len(each.cols)) if each.levels is None else each.levels for each in candidates]
        col_signs = [
            np.ones(len(each.cols)) if each.col_signs is None else each.col_signs for each in candidates
        ]
        weights = [np.ones(len(each.rows)) if each.weights is None else each.weights for each in candidates]
        kinds = [
            CONSTANT if each.kind == ORDER and not steps.any() else each.kind
            for each, steps in zip(candidates, levels, strict=True)
        ]
        return cls(
            ids=np.arange(len(candidates)),
            row_indptr=offsets([len(each.rows) for each in candidates]),
            row_indices=flatten([each.rows for each in candidates], np.int64),
            row_signs=flatten([each.signs for each in candidates], np.int8),
            col_indptr=offsets([len(each.cols) for each in candidates]),
            col_indices=flatten([each.cols for each in candidates], np.int64),
            col_levels=flatten(levels, np.int32),
            col_signs=flatten(col_signs, np.int8),
            score=np.array([each.score for each in candidates], float),
            log10_p=np.array([each.log10_p for each in candidates], float),
            tolerance=np.array([each.tolerance for each in candidates], float),
            row_weights=flatten(weights, np.float32),
            kinds=np.array(kinds, object),
            axes=axes,
            attrs=attrs,
        )

    @classmethod
    def of(cls, one: "Bicluster | Self") -> Self:
        """A result as it is, or a result that holds just this bicluster."""
        if isinstance(one, cls):
            return one
        if not isinstance(one, Bicluster):
            raise InputError(f"The first argument must be a result or a bicluster, not {type(one).__name__}.")
        names = {*_NAMES.values()} - {"id", "sample_activity"}
        candidate = Candidate(**{name: getattr(one, name) for name in names})
        alone = cls.from_candidates([candidate], one.axes, one.attrs)
        activity = None if one.sample_activity is None else one.sample_activity[None]
        return replace(alone, ids=np.array([one.id]), sample_activity=activity, eligible=one.eligible)

    @property
    def matrix_shape(self) -> tuple[int, int]:
        return self.axes.sizes[FEATURE], self.axes.sizes[SAMPLE]

    @property
    def n_rows(self) -> Array:
        return np.diff(self.row_indptr)

    @property
    def n_cols(self) -> Array:
        return np.diff(self.col_indptr)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Bicluster]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Bicluster: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | Array) -> Self: ...
    def __getitem__(self, key: Any) -> Bicluster | Self:
        if not isinstance(key, int | np.integer):
            return self._take(self._positions(key))
        if not -len(self) <= key < len(self):
            raise IndexError(f"There is no bicluster at position {key}: the result holds {len(self)}.")
        index = range(len(self))[key]
        rows, cols = (slice(*indptr[index : index + 2]) for indptr in (self.row_indptr, self.col_indptr))
        parts = {
            _NAMES[name]: part.item() if isinstance(part, np.generic) else part
            for name, part in self._parts(index, rows, cols).items()
        }
        return Bicluster(**parts, axes=self.axes, attrs=self.attrs, eligible=self.eligible)

    def _positions(self, key: Any) -> Array:
        """A mask or an index that came from :meth:`to_frame` speaks of ids, however it has been sorted."""
        if isinstance(key, str):
            raise InputError(f"A result is indexed by position. For a column, use to_frame()[{key!r}].")
        if isinstance(key, pd.Series) and key.dtype == bool and key.index.name == "bicluster":
            return np.flatnonzero(np.isin(self.ids, key.index[key]))
        if isinstance(key, pd.Index | pd.Series) and key.name == "bicluster":
            return self._positions_of(key)
        positions: Array = np.arange(len(self))[key]
        return positions

    def _positions_of(self, ids: Any) -> Array:
        known = {each: position for position, each in enumerate(self.ids.tolist())}
        for absent in (each for each in ids if each not in known):
            ids_text = f"Its ids lie between {min(known)} and {max(known)}" if known else "It is empty"
            raise InputError(f"This result has no bicluster {absent}. {ids_text}.")
        return np.array([known[each] for each in ids], np.int64)

    def by_id(self, bicluster: int) -> Bicluster:
        """The bicluster that tables, figures and reports call by this number, wherever it now stands."""
        return self[int(self._positions_of([bicluster])[0])]

    def _take(self, chosen: Array) -> Self:
        row_indptr, rows = selection(self.row_indptr, chosen)
        col_indptr, cols = selection(self.col_indptr, chosen)
        return replace(self, row_indptr=row_indptr, col_indptr=col_indptr, **self._parts(chosen, rows, cols))

    def _parts(self, biclusters: Any, rows: Any, cols: Any) -> dict[str, Any]:
        along = (_BY_BICLUSTER, biclusters), (_BY_ROW, rows), (_BY_COL, cols)
        parts = {name: getattr(self, name)[key] for names, key in along for name in names}
        activity = None if self.sample_activity is None else self.sample_activity[biclusters]
        return {**parts, "sample_activity": activity}
