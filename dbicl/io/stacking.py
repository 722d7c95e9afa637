"""Several assays as one matrix: samples are aligned by label, and features keep their modality."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text, axis, joined, settled, with_standard_names
from dbicl.io.reading import check_size, notice, some_of
from dbicl.io.rows import Block, Rows, Whole, band_height, relabelled
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import MODALITY


def stacked(assays: Mapping[str, Rows], shared: pd.DataFrame | None = None) -> Rows:
    """Samples come in order of first appearance. ``shared`` annotates the samples of all assays."""
    if not assays:
        raise InputError("There is no matrix to read. Give at least one.")
    parts = [relabelled(rows, partial(_with_modality, name)) for name, rows in assays.items()]
    labels, positions = _align(assays)
    place = " + ".join(dict.fromkeys(part.place for part in parts))
    check_size(place, 0, len(labels))
    annotated = [
        (name, rows.samples, own) for (name, rows), own in zip(assays.items(), positions, strict=True)
    ]
    if shared is not None and shared.index.is_unique and labels.is_unique:
        known = shared[shared.index.isin(labels)]
        annotated.insert(0, ("", known, labels.get_indexer(known.index)))
    samples = axis(labels, _merged_annotations(annotated, len(labels)).items())
    dtype = np.result_type(np.float32, *(part.dtype for part in parts))
    placers = [partial(_placed, positions=own, width=len(labels), dtype=dtype) for own in positions]

    def blocks() -> Iterator[Block]:
        height = band_height(len(labels))
        for part, placer in zip(parts, placers, strict=True):
            for values, features, done in part.blocks:
                for start in range(0, len(values), height):
                    yield Block(
                        placer(values[start : start + height]), features.iloc[start : start + height], done
                    )

    wholes = [part.whole for part in parts if part.whole]
    whole = None
    if len(wholes) == len(parts):
        features = joined([settled(each.features) for each in wholes])
        paths = tuple(dict.fromkeys(path for each in wholes for path in each.paths))
        whole = Whole(features, partial(_concatenated, wholes, placers, len(labels), dtype), paths)
    return Rows(place, samples, dtype, blocks(), whole, parts[0].progress)


def _with_modality(name: str, features: pd.DataFrame) -> pd.DataFrame:
    features = with_standard_names(features)
    return features if MODALITY in features else features.assign(**{MODALITY: name})


def _align(assays: Mapping[str, Rows]) -> tuple[pd.Index, list[Array]]:
    """All sample labels, and where each assay's samples lie among them."""
    indexes = [rows.samples.index for rows in assays.values()]
    if all(index.equals(indexes[0]) for index in indexes):
        return indexes[0], [np.arange(len(indexes[0]))] * len(indexes)
    texts = [pd.Index(as_text(index)) for index in indexes]
    for name, index, text in zip(assays, indexes, texts, strict=True):
        if isinstance(index, pd.RangeIndex) and index.start == 0:
            raise InputError(
                f'"{name}" has no sample labels, so it cannot be aligned with the others. Label them.'
            )
        if not text.is_unique:
            repeated = some_of(text[text.duplicated()].unique())
            raise InputError(
                f'"{name}" repeats the sample labels {repeated}, so it cannot be aligned. Rename them.'
            )
    labels = texts[0].append(texts[1:]).unique()
    positions = [labels.get_indexer(text) for text in texts]
    n_assays = np.bincount(np.concatenate(positions))
    for name, text, own in zip(assays, texts, positions, strict=True):
        if (n_assays[own] == 1).all():
            others = some_of(labels.delete(own))
            raise InputError(
                f'"{name}" shares no sample with the other assays: it has {some_of(text)}, '
                f"and they have {others}. Give the samples the same labels, as columns, in every assay."
            )
    for name, own in zip(assays, positions, strict=True):
        if len(own) < len(labels):
            absent = labels.delete(own)
            notice(
                f'"{name}" lacks {len(absent)} of {len(labels)} samples, missing there: {some_of(absent)}.'
            )
    return labels, positions


def _merged_annotations(annotated: list[tuple[str, pd.DataFrame, Array]], width: int) -> dict[str, pd.Series]:
    """One annotation where the assays agree; else the later is named "assay:annotation"."""
    merged: dict[str, pd.Series] = {}
    for assay, frame, positions in annotated:
        for name, column in frame.items():
            values = column.mask(column == "").set_axis(positions).reindex(range(width))
            earlier = merged.get(name)
            if earlier is None:
                merged[name] = values
            elif (earlier.isna() | values.isna() | (earlier == values)).all():
                merged[name] = pd.Series(np.where(earlier.isna(), values, earlier))
            else:
                merged[f"{assay}:{name}"] = values
    return merged


def _placed(values: Array, positions: Array, width: int, dtype: np.dtype[Any]) -> Array:
    sources = np.full(width, -1)
    sources[positions] = np.arange(len(positions))
    placed = values.take(sources, axis=1).astype(dtype, copy=False)
    placed[:, sources < 0] = np.nan
    return placed


def _concatenated(wholes: list[Whole], placers: list[Any], width: int, dtype: np.dtype[Any]) -> Any:
    arrays = []
    for whole, placer in zip(wholes, placers, strict=True):
        values = whole.values()
        if isinstance(values, np.ndarray):
            arrays.append(placer(values))
        else:
            bands = values.rechunk((min(values.chunksize[0], band_height(width)), -1))
            arrays.append(
                bands.map_blocks(placer, chunks=(bands.chunks[0], (width,)), meta=np.empty((0, 0), dtype))
            )
    return np.concatenate(arrays)
