"""Several assays as one matrix: samples are aligned by label, and features keep their modality."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text, axis, with_standard_names
from dbicl.io.near_matches import respelled
from dbicl.io.reading import check_size, notice, some_of
from dbicl.io.rows import Block, Matrix, Stream, band_height, band_spans
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import MODALITY


def stacked(assays: Mapping[str, Matrix | Stream], shared: pd.DataFrame | None = None) -> Matrix | Stream:
    """Samples come in order of first appearance. ``shared`` annotates the samples of all assays."""
    if not assays:
        raise InputError("There is no matrix to read. Give at least one.")
    parts = list(assays.values())
    labels, positions = _align({name: part.samples.index for name, part in assays.items()})
    place = " + ".join(dict.fromkeys(part.place for part in parts))
    check_size(place, 0, len(labels))
    annotated = [(name, part.samples, own) for name, part, own in zip(assays, parts, positions, strict=True)]
    if shared is not None and shared.index.is_unique and labels.is_unique:
        known = shared[shared.index.isin(labels)]
        annotated.insert(0, ("", known, labels.get_indexer(known.index)))
    samples = axis(labels, _merged_annotations(annotated, len(labels)).items())
    if streams := [part for part in parts if isinstance(part, Stream)]:
        blocks = (
            Block(_aligned(band[rows], own, len(labels), np.dtype(float)), axis(rows.stop - rows.start), done)
            for part, own in zip(parts, positions, strict=True)
            for band, done in part.bands()
            for rows in band_spans(len(band), len(labels))
        )
        quiet = replace(streams[0].reading, progress=False)  # Each assay shows its own progress.
        return Stream(place, samples, blocks, quiet, lambda _: _features(assays), is_labelled=False)
    matrices = cast(list[Matrix], parts)
    dtype = np.result_type(np.float32, *(part.values.dtype for part in matrices))
    pairs = zip(matrices, positions, strict=True)
    values = np.concatenate([_aligned(part.values, own, len(labels), dtype) for part, own in pairs])
    paths = tuple(dict.fromkeys(path for part in matrices for path in part.paths))
    return Matrix(place, values, _features(assays), samples, paths)


def _features(assays: Mapping[str, Matrix | Stream]) -> pd.DataFrame:
    frames = [with_standard_names(part.features) for part in assays.values()]
    flags = {name for frame in frames for name in frame.select_dtypes(bool)}
    flags -= set.intersection(*map(set, frames))  # Those that an assay lacks need NaN.
    return pd.concat(
        frame.astype(dict.fromkeys(flags & {*frame}, float)).assign(**{MODALITY: frame.get(MODALITY, name)})
        for name, frame in zip(assays, frames, strict=True)
    )


def _align(assays: Mapping[str, pd.Index]) -> tuple[pd.Index, list[Array]]:
    """All sample labels, and where each assay's samples lie among them."""
    indexes = list(assays.values())
    if all(index.equals(indexes[0]) for index in indexes):
        return indexes[0], [np.arange(len(indexes[0]))] * len(indexes)
    texts = [pd.Index(as_text(index)) for index in indexes]
    for name, index, text in zip(assays, indexes, texts, strict=True):
        if isinstance(index, pd.RangeIndex) and index.start == 0:
            raise InputError(f'"{name}" has no sample labels, so it cannot be aligned. Label them.')
        if not text.is_unique:
            repeated = some_of(text[text.duplicated()].unique())
            raise InputError(f'"{name}" repeats the sample labels {repeated}. Rename them to align it.')
    for place, (name, text) in enumerate(zip(assays, texts, strict=True)):
        if place and not text.isin(texts[0]).any():
            ids = pd.Index(respelled(f'"{name}"', text.tolist(), [texts[0]]))
            if not ids.is_unique:
                raise InputError(
                    f'"{name}" has several samples for {some_of(ids[ids.duplicated()])}. Keep one.'
                )
            texts[place] = ids
    labels = texts[0].append(texts[1:]).unique()
    positions = [labels.get_indexer(text) for text in texts]
    n_assays = np.bincount(np.concatenate(positions))
    for name, text, own in zip(assays, texts, positions, strict=True):
        if (n_assays[own] == 1).all():
            raise InputError(
                f'"{name}" shares no sample with the other assays: it has {some_of(text)}, and they have '
                f"{some_of(labels.delete(own))}. Give every assay the same labels, as columns."
            )
    for name, own in zip(assays, positions, strict=True):
        if len(lost := labels.delete(own)):
            notice(f'"{name}" lacks {len(lost)} of {len(labels)} samples, missing there: {some_of(lost)}.')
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


def _aligned(values: Any, positions: Array, width: int, dtype: np.dtype[Any]) -> Any:
    sources = np.full(width, -1)
    sources[positions] = np.arange(len(positions))
    if np.array_equal(sources, np.arange(width)):
        return values.astype(dtype, copy=False)
    if isinstance(values, np.ndarray) or values.numblocks[1] > 1:
        return _placed(values, sources, dtype)
    if values.chunksize[0] > 2 * band_height(width):
        values = values.rechunk((band_height(width), -1))
    chunks, meta = (values.chunks[0], (width,)), np.empty((0, 0), dtype)
    return values.map_blocks(partial(_placed, sources=sources, dtype=dtype), chunks=chunks, meta=meta)


def _placed(values: Any, sources: Array, dtype: np.dtype[Any]) -> Any:
    # An absent sample borrows its neighbour's place, so that Dask reads no further chunk for it.
    nearest = np.maximum.accumulate(np.where(sources < 0, 0, np.arange(len(sources))))
    placed = np.take(values, sources[nearest], axis=1).astype(dtype, copy=False)
    return np.where(sources < 0, dtype.type(np.nan), placed) if (sources < 0).any() else placed
