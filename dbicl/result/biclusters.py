"""What every search returns."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.features import rows_named
from dbicl.model.matching import annotations, listed, locate_sample
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.model.on_off import is_on
from dbicl.model.ragged import offsets
from dbicl.result.display import as_html, as_lines, with_hubs
from dbicl.result.flat import FlatBiclusters


class Biclusters(FlatBiclusters):
    """Biclusters, best first. Index it by position, slice or mask, or iterate over it."""

    def filter(
        self,
        *,
        min_rows: int = 0,
        min_cols: int = 0,
        max_log10_p: float | None = None,
        features: Any = None,
        samples: Any = None,
    ) -> Self:
        """Those within the limits that hold all of ``features`` (labels or symbols) and ``samples``."""
        kept = (self.n_rows >= min_rows) & (self.n_cols >= min_cols)
        if max_log10_p is not None:
            kept &= self.log10_p <= max_log10_p
        for name in listed(samples):
            kept &= _counts(self.col_indptr, np.isin(self.col_indices, locate_sample(name, self.axes))) > 0
        for rows in rows_named("features", features, self.axes):
            kept &= _counts(self.row_indptr, np.isin(self.row_indices, rows)) > 0
        return self._take(np.flatnonzero(kept))

    def sort(self, by: str | Sequence[str] = "log10_p", *, descending: bool = False) -> Self:
        """Sorted by one or more columns of :meth:`to_frame`. Ties keep their order."""
        frame = self.to_frame().reset_index()
        names = listed(by)
        for name in (name for name in names if name not in frame):
            raise InputError(f"Cannot sort by {name!r}. The columns are: {', '.join(frame)}.")
        return self._take(frame.sort_values(names, ascending=not descending, kind="stable").index.to_numpy())

    def modalities(self) -> pd.DataFrame:
        """Rows by bicluster (down) and modality (across): no columns unless the matrix is multi-omics."""
        index = pd.Index(self.ids, name="bicluster")
        if MODALITY not in annotations(self.axes, FEATURE):
            return pd.DataFrame(index=index)
        codes, names = pd.factorize(self.axes[MODALITY].values)
        members = codes[self.row_indices]
        counts = {name: _counts(self.row_indptr, members == code) for code, name in enumerate(names)}
        return pd.DataFrame(counts, index=index)

    def __repr__(self) -> str:
        return as_lines(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    def to_frame(self) -> pd.DataFrame:
        """One line for each bicluster, with its hubs, and its rows by modality where there are several."""
        columns = {
            "n_rows": self.n_rows,
            "n_cols": self.n_cols,
            "n_reversed": _counts(self.row_indptr, self.row_signs < 0),
            "log10_p": self.log10_p,
            "tolerance": self.tolerance,
            "score": self.score,
            **{f"rows_{name}": counts.to_numpy() for name, counts in self.modalities().items()},
            "kind": self.kinds,
        }
        return with_hubs(pd.DataFrame(columns, index=pd.Index(self.ids, name="bicluster")), self)

    @property
    def notes(self) -> list[str]:
        """What the search has to say: what it covered, that it cut the list, or why it found nothing."""
        return list(self.attrs.get("search", {}).get("notes", ()))

    def activity(
        self,
        data: Any = None,
        *,
        column_effects: str | None = None,
        batch: Any = None,
        client: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Samples by bicluster ids: each bicluster's level in every sample, in SDs of a gene.

        It is the weighted, signed mean of the members' standardised values, over the cells that are there.

        Parameters
        ----------
        data
            Another cohort or single cells: anything that :func:`dbicl.open_matrix` takes. Its features are
            matched by label, or else by symbol. It is prepared and standardised by itself, as a search would.
        column_effects, batch, client, progress
            As in :func:`dbicl.find`, for ``data``.
        """
        if data is None and column_effects is None and batch is None and self.sample_activity is not None:
            ids = pd.Index(self.ids, name="bicluster")
            return pd.DataFrame(self.sample_activity.T, self.axes.get_index(SAMPLE), ids, copy=True)
        from dbicl.api.activity import activity

        return activity(self, data, column_effects, batch, client, progress)

    def active(self, data: Any = None, **options: Any) -> pd.DataFrame:
        """Samples by bicluster ids: True where :meth:`activity` is in the higher of its two states."""
        levels = self.activity(data, **options)
        on = np.array([is_on(each) for each in levels.to_numpy().T], bool).reshape(levels.shape[::-1])
        return pd.DataFrame(on.T, levels.index, levels.columns)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a Zarr store that :func:`dbicl.open_result` and xarray open."""
        from dbicl.io.result_store import save_result

        save_result(self, path, overwrite=overwrite)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        table: str | None = None,
        symbols: bool = False,
        overwrite: bool = False,
    ) -> list[str]:
        """Write tsv, csv, parquet, gmt, json, blocks, biclust or h5ad, and return the files' names.

        The path's ending chooses the ``format``. ``table`` is "members" (the default), "summary",
        "activity" or "active".
        """
        from dbicl.io.exports import export

        return export(self, path, format=format, table=table, symbols=symbols, overwrite=overwrite)

    def members(self) -> pd.DataFrame:
        """One line for each feature and each sample of each bicluster."""
        from dbicl.io.memberships import members

        return members(self)

    def to_varm(self, adata: Any = None, *, modality: str | None = None) -> pd.DataFrame:
        """Features by biclusters, for ``adata.varm``: a member's sign, else 0. Matched by label."""
        from dbicl.io.memberships import for_varm

        return for_varm(self, adata, modality)

    def to_obsm(self, adata: Any = None) -> pd.DataFrame:
        """Samples by biclusters, for ``adata.obsm``: their activity. Matched by label."""
        from dbicl.io.memberships import for_obsm

        return for_obsm(self, adata)

    @property
    def rows_(self) -> Array:
        """Biclusters by features, True for the members, as in scikit-learn."""
        return _mask(self.row_indptr, self.row_indices, self.matrix_shape[0])

    @property
    def columns_(self) -> Array:
        return _mask(self.col_indptr, self.col_indices, self.matrix_shape[1])

    @property
    def biclusters_(self) -> tuple[Array, Array]:
        """What ``sklearn.metrics.consensus_score`` takes."""
        return self.rows_, self.columns_

    def project(self, data: Any, **options: Any) -> pd.DataFrame:
        """A line for each bicluster, on whether it holds in another matrix, matched by label or symbol.

        Its genes' mean ``correlation`` over all samples is tested against random genes of like level and
        variance. ``p_adjusted`` is a false discovery rate. With too little matched, ``p`` is NaN.

        Parameters
        ----------
        order
            ``"auto"`` tests an order along its own samples instead, where a third of them are in ``data``.
            ``"same"`` always does, and ``"new"`` never.
        column_effects, min_count, batch, client, progress
            As in :func:`dbicl.find`, for ``data``.
        """
        from dbicl.api.project import project

        return project(self, data, **options)


def _mask(indptr: Array, indices: Array, size: int) -> Array:
    marks = np.zeros((len(indptr) - 1, size), bool)
    marks[np.repeat(np.arange(len(marks)), np.diff(indptr)), indices] = True
    return marks


def _counts(indptr: Array, flags: Array) -> Array:
    """How many of each bicluster's members are flagged."""
    return np.diff(offsets(flags)[indptr])
