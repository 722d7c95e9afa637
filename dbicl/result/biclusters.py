"""What every search returns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.candidate import CONSTANT, ORDER, Candidate
from dbicl.model.errors import InputError
from dbicl.model.features import locate_features
from dbicl.model.matching import annotations, locate_sample
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.model.on_off import is_on
from dbicl.model.ragged import flatten, offsets, selection
from dbicl.result.display import as_html, as_lines, describe_one


def _mask(indptr: Array, indices: Array, size: int) -> Array:
    marks = np.zeros((len(indptr) - 1, size), bool)
    marks[np.repeat(np.arange(len(marks)), np.diff(indptr)), indices] = True
    return marks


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
    col_signs: Array
    """-1 for a column whose values are negated first. Only BicSPAM's symmetries on columns give any."""
    score: float
    log10_p: float
    """Corrected for the search. NaN where no test was made."""
    tolerance: float
    """The largest share of column pairs that any of its rows has out of order, on the prepared values."""
    weights: Array
    """How firmly each row belongs, from 0 to 1. The heaviest are its hubs."""
    kind: str
    """In words: order, constant block, graded programme, on/off programme or broad axis."""
    axes: xr.Dataset
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """What was run, as in the result that it came from."""
    sample_activity: Array | None = None
    """Its level in every sample of the matrix, where the result holds that."""
    eligible: Array | None = None
    """As in the result that it came from."""

    @property
    def features(self) -> Array:
        return self.axes[FEATURE].values[self.rows]

    @property
    def samples(self) -> Array:
        return self.axes[SAMPLE].values[self.cols]

    @property
    def by_weight(self) -> Array:
        """The places of its rows, the heaviest first: ``b.features[b.by_weight]`` starts with its hubs."""
        return np.argsort(-self.weights, kind="stable")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    @property
    def modalities(self) -> dict[str, int]:
        """How many of its rows each modality gives, most first. Empty unless the matrix is multi-omics."""
        if MODALITY not in annotations(self.axes, FEATURE):
            return {}
        counts = pd.Series(self.axes[MODALITY].values[self.rows]).value_counts()
        return {str(name): int(count) for name, count in counts.items()}

    def submatrix(self, matrix: Any, *, prepared: bool = False) -> xr.DataArray:
        """Its values, with the samples in pattern order and the coordinates ``sign`` and ``level``.

        ``matrix`` is anything that :func:`dbicl.open_matrix` takes, and is matched by label.
        A lazy matrix gives a lazy result, which reads only the chunks that hold these cells.
        ``prepared`` gives the values as the search saw them, without depth, column offsets or batch effects.
        """
        from dbicl.api.submatrix import submatrix

        return submatrix(self, matrix, prepared)

    def __repr__(self) -> str:
        return describe_one(self)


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
    def of(cls, one: "Bicluster | Biclusters") -> "Biclusters":
        """A result as it is, or a result that holds just this bicluster."""
        if isinstance(one, Biclusters):
            return one
        if not isinstance(one, Bicluster):
            raise InputError(f"The first argument must be a result or a bicluster, not {type(one).__name__}.")
        names = (
            "rows",
            "signs",
            "cols",
            "levels",
            "col_signs",
            "score",
            "log10_p",
            "tolerance",
            "weights",
            "kind",
        )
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
        rows = slice(*self.row_indptr[index : index + 2])
        cols = slice(*self.col_indptr[index : index + 2])
        return Bicluster(
            id=int(self.ids[index]),
            rows=self.row_indices[rows],
            signs=self.row_signs[rows],
            cols=self.col_indices[cols],
            levels=self.col_levels[cols],
            col_signs=self.col_signs[cols],
            score=float(self.score[index]),
            log10_p=float(self.log10_p[index]),
            tolerance=float(self.tolerance[index]),
            weights=self.row_weights[rows],
            kind=self.kinds[index],
            eligible=self.eligible,
            sample_activity=None if self.sample_activity is None else self.sample_activity[index],
            axes=self.axes,
            attrs=self.attrs,
        )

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
            raise InputError(f"This result has no bicluster {absent}. Its ids are in to_frame().index.")
        return np.array([known[each] for each in ids], np.int64)

    def by_id(self, bicluster: int) -> Bicluster:
        """The bicluster that tables, figures and reports call by this number, wherever it now stands."""
        return self[int(self._positions_of([bicluster])[0])]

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
        held = [
            *(
                (self.row_indptr, np.isin(self.row_indices, locate_features("features", name, self.axes)))
                for name in _listed(features)
            ),
            *(
                (self.col_indptr, np.isin(self.col_indices, locate_sample(name, self.axes)))
                for name in _listed(samples)
            ),
        ]
        for indptr, members in held:
            kept &= np.diff(offsets(members)[indptr]) > 0
        return self._take(np.flatnonzero(kept))

    def sort(self, by: str | Sequence[str] = "log10_p", *, descending: bool = False) -> Self:
        """Sorted by one or more columns of :meth:`to_frame`. Ties keep their order."""
        frame = self.to_frame().reset_index()
        names = [by] if isinstance(by, str) else list(by)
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
        counts = {name: np.diff(offsets(members == code)[self.row_indptr]) for code, name in enumerate(names)}
        return pd.DataFrame(counts, index=index)

    def __repr__(self) -> str:
        return as_lines(self)

    def _repr_html_(self) -> str:
        return as_html(self)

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
            col_signs=self.col_signs[cols],
            score=self.score[chosen],
            log10_p=self.log10_p[chosen],
            tolerance=self.tolerance[chosen],
            row_weights=self.row_weights[rows],
            kinds=self.kinds[chosen],
            sample_activity=None if self.sample_activity is None else self.sample_activity[chosen],
        )

    def to_frame(self) -> pd.DataFrame:
        """One line for each bicluster, with its rows by modality where the matrix has several."""
        reversed_before = offsets(self.row_signs < 0)
        columns = {
            "n_rows": self.n_rows,
            "n_cols": self.n_cols,
            "n_reversed": np.diff(reversed_before[self.row_indptr]),
            "log10_p": self.log10_p,
            "tolerance": self.tolerance,
            "score": self.score,
            **{f"rows_{name}": counts.to_numpy() for name, counts in self.modalities().items()},
            "kind": self.kinds,
        }
        return pd.DataFrame(columns, index=pd.Index(self.ids, name="bicluster"))

    @property
    def notes(self) -> list[str]:
        """What the search has to say: what it covered, that it cut the list, or why it found nothing."""
        return list(self.attrs.get("search", {}).get("notes", ()))

    def activity(self, data: Any = None, **options: Any) -> pd.DataFrame:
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
        from dbicl.api.activity import activity

        return activity(self, data, **options)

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


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if np.isscalar(names) else list(names)
