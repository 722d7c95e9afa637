"""What every search returns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.ragged import flatten, offsets, selection


@dataclass(frozen=True, eq=False, repr=False)
class Bicluster:
    """An ordered list of columns, and the rows that rise (sign +1) or fall (sign -1) along it."""

    id: int
    """Its place in the result as the search returned it. Slicing and sorting keep it."""
    rows: Array
    signs: Array
    cols: Array
    levels: Array
    """Each column's step in the pattern. Columns that share a step are tied or are replicates."""
    score: float
    log10_p: float
    """Corrected for the search. NaN where no test was made."""
    tolerance: float
    """The largest share of column pairs that any of its rows has out of order, on the prepared values."""
    axes: xr.Dataset

    @property
    def features(self) -> Array:
        return self.axes[FEATURE].values[self.rows]

    @property
    def samples(self) -> Array:
        return self.axes[SAMPLE].values[self.cols]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    def __repr__(self) -> str:
        return f"<Bicluster {self.id}: {len(self.rows)} × {len(self.cols)}, log10 p {self.log10_p:.1f}>"


@dataclass(frozen=True, eq=False, repr=False)
class Biclusters:
    """Biclusters, best first, as flat arrays.

    Bicluster ``i`` has the rows ``row_indices[row_indptr[i]:row_indptr[i + 1]]``, and likewise columns.
    """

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

    @classmethod
    def from_candidates(
        cls, candidates: Sequence[Candidate], axes: xr.Dataset, attrs: Mapping[str, Any]
    ) -> Self:
        levels = [np.arange(len(each.cols)) if each.levels is None else each.levels for each in candidates]
        return cls(
            ids=np.arange(len(candidates)),
            row_indptr=offsets([len(each.rows) for each in candidates]),
            row_indices=flatten([each.rows for each in candidates], np.int64),
            row_signs=flatten([each.signs for each in candidates], np.int8),
            col_indptr=offsets([len(each.cols) for each in candidates]),
            col_indices=flatten([each.cols for each in candidates], np.int64),
            col_levels=flatten(levels, np.int32),
            score=np.array([each.score for each in candidates], float),
            log10_p=np.array([each.log10_p for each in candidates], float),
            tolerance=np.array([each.tolerance for each in candidates], float),
            axes=axes,
            attrs=attrs,
        )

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
            return self._take(np.arange(len(self))[key])
        index = range(len(self))[key]
        rows = slice(*self.row_indptr[index : index + 2])
        cols = slice(*self.col_indptr[index : index + 2])
        return Bicluster(
            id=int(self.ids[index]),
            rows=self.row_indices[rows],
            signs=self.row_signs[rows],
            cols=self.col_indices[cols],
            levels=self.col_levels[cols],
            score=float(self.score[index]),
            log10_p=float(self.log10_p[index]),
            tolerance=float(self.tolerance[index]),
            axes=self.axes,
        )

    def _take(self, chosen: Array) -> Self:
        row_indptr, rows = selection(self.row_indptr, chosen)
        col_indptr, cols = selection(self.col_indptr, chosen)
        return replace(
            self,
            ids=self.ids[chosen],
            row_indptr=row_indptr,
            row_indices=self.row_indices[rows],
            row_signs=self.row_signs[rows],
            col_indptr=col_indptr,
            col_indices=self.col_indices[cols],
            col_levels=self.col_levels[cols],
            score=self.score[chosen],
            log10_p=self.log10_p[chosen],
            tolerance=self.tolerance[chosen],
        )

    def to_frame(self) -> pd.DataFrame:
        """One line for each bicluster."""
        reversed_before = offsets(self.row_signs < 0)
        columns = {
            "n_rows": self.n_rows,
            "n_cols": self.n_cols,
            "n_reversed": np.diff(reversed_before[self.row_indptr]),
            "log10_p": self.log10_p,
            "tolerance": self.tolerance,
            "score": self.score,
        }
        return pd.DataFrame(columns, index=pd.Index(self.ids, name="bicluster"))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a Zarr store that :func:`dbicl.open_result` and xarray open."""
        from dbicl.io.result_store import save_result

        save_result(self, path, overwrite=overwrite)

    def project(self, data: Any, **options: Any) -> pd.DataFrame:
        """Test these biclusters on another matrix, matched by label, with a p-value for each."""
        from dbicl.api.project import project

        return project(self, data, **options)
