"""Reads chosen rows of a matrix on the workers, as prepared and standardised values."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.engine.partitions import Partitions, holding, read
from dbicl.engine.runner import Engine
from dbicl.model.arrays import Array
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.prepare.options import sample_classes
from dbicl.prepare.record import UNTOUCHED, prepared_rows
from dbicl.prepare.standard import additive, log_offset, standardise

T = TypeVar("T")

DIGEST = "input_digest"
# Stored digests depend on these three.
_DIGEST_ROWS = 2**15
_PROBE_CELLS = 2**24
_BANDS = 8

_SCALE_ROWS = 512
_CELLS_AT_ONCE = 2**18
_FEW_CELLS = 2**23
"""A pass over so many is slight work."""


class Rows(NamedTuple):
    positions: Array
    """Rising, in the whole matrix."""
    values: Array


class Scales(NamedTuple):
    """How to prepare any rows of one matrix. Small enough to go with every task."""

    record: Mapping[str, Any] | None
    """The preparation, with each sample's batch spelled out. None leaves the values as they are."""
    names: Array | None
    """The modalities, where the matrix has any."""
    offsets: tuple[float | None, ...] = ()
    """For each modality, what is added before taking logs. None takes none."""

    def prepared(self, values: Array, modality: Array) -> Array:
        if self.record is None:
            return values
        coords: dict[str, Any] = {SAMPLE: pd.RangeIndex(values.shape[1])}
        if self.names is not None:
            coords[MODALITY] = FEATURE, self.names[modality]
        return prepared_rows(self.record, xr.Dataset(coords=coords), np.arange(len(values)), values)


class Reader:
    """One matrix, and the record of how it is to be prepared."""

    def __init__(
        self,
        matrix: xr.DataArray,
        axes: xr.Dataset,
        record: Mapping[str, Any],
        engine: Engine,
        partition_rows: int | None = None,
    ) -> None:
        self.matrix, self.engine, self.partition_rows = matrix, engine, partition_rows
        self.modality, names = modalities_of(axes)
        self.scales = Scales(None, names)
        if "modalities" in record and record["summary"] != UNTOUCHED:
            batches, facts = (
                sample_classes("batch", record["batch"], axes),
                map(_compact, record["modalities"]),
            )
            self.scales = Scales({**record, "batch": batches, "modalities": list(facts)}, names)
        recorded = {
            each["name"]: each["log_offset"] for each in record.get("modalities", ()) if "log_offset" in each
        }
        if recorded:
            offsets = tuple(recorded.get(str(name)) for name in ([""] if names is None else names))
            self.scales = self.scales._replace(offsets=offsets)
            return
        judged = probe_rows(self.modality, matrix.shape[1], _SCALE_ROWS)
        cells = np.concatenate(self._map(judged, _some_cells).gather(_values_of))
        own = (cells[self.modality[judged] == number] for number in range(self.modality.max() + 1))
        self.scales = self.scales._replace(offsets=tuple(map(log_offset, own)))

    def prepared(self, rows: Array) -> Partitions[Rows]:
        """These rising rows, as the search saw them."""
        return self._map(rows, _prepared)

    def standardised(self, rows: Array) -> Partitions[Rows]:
        """These rising rows, each with mean 0 and SD 1 on the scale where effects add."""
        standard = self._map(rows, partial(_on_additive, partial(standardise, offset=None)))
        n_cells = len(rows) * self.matrix.shape[1]
        return replace(standard, n_bytes=4 * n_cells).compact if n_cells < _FEW_CELLS else standard

    def summarised(self, rows: Array, function: Callable[[Array], Array]) -> Array:
        """``function`` of these rising rows, on the scale where effects add. It gives a line for each."""
        return np.concatenate(self._map(rows, partial(_on_additive, function)).gather(_values_of))

    def _map(self, rows: Array, function: Callable[..., Array]) -> Partitions[Rows]:
        return _read_rows(
            self.matrix, rows, self.modality[rows], self.engine, self.partition_rows, function, self.scales
        )


def _compact(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A list with a number for each of many cells is slow to send and to use."""
    return {**facts, **{key: np.array(facts[key]) for key in ("size_factors", "offsets") if key in facts}}


def modalities_of(axes: xr.Dataset) -> tuple[Array, Array | None]:
    """Each row's modality as a number, and the modalities' names if there are any."""
    of_row = annotations(axes, FEATURE).get(MODALITY)
    if of_row is None:
        return np.zeros(axes.sizes[FEATURE], np.int32), None
    numbers, names = pd.factorize(of_row, use_na_sentinel=False)
    return numbers, np.asarray(names)


def probe_rows(modality: Array, n_cols: int, most: int = _DIGEST_ROWS) -> Array:
    """Rows that stand for each modality: all, or a few bands, so that few chunks of a store are read."""
    height = max(1, min(most, _PROBE_CELLS // n_cols) // _BANDS)
    chosen = []
    for rows in (np.flatnonzero(modality == number) for number in range(modality.max() + 1)):
        starts = np.arange(_BANDS) * (len(rows) - height) // (_BANDS - 1)
        places = (starts[:, None] + np.arange(height)).ravel()
        chosen.append(rows[places] if len(places) < len(rows) else rows)
    return np.sort(np.concatenate(chosen))


def digest(matrix: xr.DataArray, rows: Array, engine: Engine, partition_rows: int | None = None) -> str:
    """Of the values in these rising rows, whatever their type of number and however they are stored."""
    sums = _read_rows(matrix, rows, np.zeros(len(rows), np.int8), engine, partition_rows, _checksums, None)
    return hashlib.sha256(np.concatenate(sums.gather(_values_of)).astype("<u8").data).hexdigest()[:32]


def _read_rows(
    matrix: xr.DataArray,
    rows: Array,
    modality: Array,
    engine: Engine,
    partition_rows: int | None,
    function: Callable[..., Array],
    scales: Scales | None,
) -> Partitions[Rows]:
    part, edges, places = holding(matrix, rows, engine, partition_rows)
    return read(part, edges, engine, _on_rows, places, rows, modality, function, scales)


def _on_rows(
    values: Array,
    first_row: int,
    places: Array,
    rows: Array,
    modality: Array,
    function: Callable[..., Array],
    scales: Scales | None,
) -> Rows:
    own = np.arange(*np.searchsorted(places, [first_row, first_row + len(values)]))
    batches = np.array_split(own, max(1, min(len(own), len(own) * values.shape[1] // _CELLS_AT_ONCE)))
    blocks = ((np.ascontiguousarray(values[places[some] - first_row]), modality[some]) for some in batches)
    return Rows(rows[own], np.concatenate([function(*block, scales) for block in blocks]))


def _values_of(rows: Rows) -> Array:
    return rows.values


def _checksums(values: Array, modality: Array, scales: None) -> Array:
    with np.errstate(over="ignore"):
        cells = values.astype(np.float32) + np.float32(0)  # Which makes -0 into 0.
    cells[np.isnan(cells)] = np.nan
    multipliers = np.cumprod(np.full(values.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    return np.asarray(np.einsum("rs,s->r", cells.view(np.uint32), multipliers))


def _some_cells(values: Array, modality: Array, scales: Scales) -> Array:
    return np.asarray(scales.prepared(values, modality)[:, :: 1 + values.shape[1] // 4096], np.float64)


def _prepared(values: Array, modality: Array, scales: Scales) -> Array:
    return np.array(scales.prepared(values, modality), np.float64)


def _on_additive(function: Callable[[Array], Array], values: Array, modality: Array, scales: Scales) -> Array:
    cells = _prepared(values, modality, scales)
    for number, offset in enumerate(scales.offsets):
        if offset is not None:
            cells[modality == number] = additive(cells[modality == number], offset)
    return function(cells)
