"""A matrix as it arrives from a reader: its samples at once, then its rows block by block."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dbicl.io.labels import joined, whole_axis
from dbicl.io.reading import BLOCK_CELLS, check_size
from dbicl.io.spill import Spill, spilling
from dbicl.model.arrays import Array

GUESSED_HEIGHT = 2**14
"""A stream that is to be turned is taken to have at least this many rows."""


class Block(NamedTuple):
    values: Array
    features: pd.DataFrame
    done: float
    """The share of the input that has been read with this block."""


class Whole(NamedTuple):
    """All rows at once, where that costs no reading: a NumPy array in memory, or a lazy Dask array."""

    features: pd.DataFrame
    values: Callable[[], Any]
    paths: tuple[str, ...] = ()
    """The local files that a worker must be able to open."""

    def turned(self, samples: pd.DataFrame) -> "Whole":
        return Whole(samples, lambda: self.values().T, self.paths)


@dataclass(frozen=True)
class Rows:
    place: str
    """What messages call the input."""
    samples: pd.DataFrame
    dtype: np.dtype[Any]
    blocks: Iterator[Block]
    whole: Whole | None = None
    progress: bool | None = None
    unturned: "Rows | None" = None


def band_height(n_cols: int, cells: int | None = None) -> int:
    return max(1, (cells or BLOCK_CELLS) // max(1, n_cols))


def tracked(blocks: Iterable[Block], place: str, progress: bool | None) -> Iterator[Block]:
    """Show a bar, by default only in a terminal, for an input of more than one block."""
    with ExitStack() as stack:
        bar = None
        for block in blocks:
            if bar is None and block.done < 1 and progress is not False:
                from tqdm import tqdm

                layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
                hidden = False if progress else None
                bar = stack.enter_context(
                    tqdm(desc=place[-40:], total=1000, bar_format=layout, disable=hidden, leave=False)
                )
            if bar is not None:
                bar.update(int(1000 * min(block.done, 1)) - bar.n)
            yield block


def sliced(
    place: str,
    values: Any,
    features: pd.DataFrame,
    samples: pd.DataFrame,
    progress: bool | None,
    lazy: Callable[[], Any] | None = None,
    paths: tuple[str, ...] = (),
) -> Rows:
    """The rows of anything that slices like an array, read in the order that suits its chunks."""
    n_rows, n_cols = values.shape
    chunk_rows, chunk_cols = getattr(values, "chunksize", None) or (1, n_cols)
    whole = Whole(features, lazy or (lambda: values), paths)

    def bands(across: bool) -> Iterator[Block]:
        length, width, chunk = (n_cols, n_rows, chunk_cols) if across else (n_rows, n_cols, chunk_rows)
        height = max(band_height(width) // chunk * chunk, min(chunk, band_height(width, 4 * BLOCK_CELLS)))
        for start in range(0, length, height):
            span = slice(start, min(start + height, length))
            band = np.asarray(values[:, span]).T if across else np.asarray(values[span, :])
            yield Block(band, (samples if across else features).iloc[span], span.stop / length)

    if chunk_rows * n_cols <= max(4 * BLOCK_CELLS, chunk_cols * n_rows):
        return Rows(place, samples, values.dtype, tracked(bands(False), place, progress), whole, progress)
    strips = tracked(bands(True), place, progress)
    across = Rows(place, features, values.dtype, strips, whole.turned(samples), progress)
    return replace(turned(across), whole=whole)


def turned(rows: Rows) -> Rows:
    """Swap rows and columns in bounded memory, through a scratch file."""
    if rows.unturned:
        return rows.unturned
    whole = rows.whole

    def steps() -> Iterator[Any]:
        with spilling() as spill:
            first = list(islice(rows.blocks, 1))
            guesses = [GUESSED_HEIGHT, *(int(len(each.values) / each.done) for each in first if each.done)]
            height = band_height(len(whole.features) if whole else max(guesses), 2 * BLOCK_CELLS)
            samples = _spill_tiles(replace(rows, blocks=chain(first, rows.blocks)), spill, height)
            yield samples
            yield from tracked(_bands(rows, spill, height, len(samples)), rows.place, rows.progress)

    run = steps()
    if whole is None:
        return Rows(rows.place, next(run), rows.dtype, run, None, rows.progress)
    blocks = (step for step in run if isinstance(step, Block))
    return Rows(
        rows.place, whole.features, rows.dtype, blocks, whole.turned(rows.samples), rows.progress, rows
    )


def _spill_tiles(rows: Rows, spill: Spill, height: int) -> pd.DataFrame:
    frames, count = [], 0
    for values, features in regrouped(rows.blocks, band_height(len(rows.samples))):
        frames.append(features)
        count += len(values)
        check_size(rows.place, len(rows.samples), count)
        for band, start in enumerate(range(0, values.shape[1], height)):
            spill.add(band, np.ascontiguousarray(values[:, start : start + height]))
    return whole_axis(frames)


def _bands(rows: Rows, spill: Spill, height: int, width: int) -> Iterator[Block]:
    n_rows = len(rows.samples)
    step = band_height(width, 2 * BLOCK_CELLS)
    for band, first in enumerate(range(0, n_rows, height)):
        last = min(first + height, n_rows)
        for start in range(first, last, step):
            stop = min(start + step, last)
            values, filled = np.empty((stop - start, width), rows.dtype), 0
            for tile in spill.pieces(band):
                values[:, filled : filled + len(tile)] = tile[:, start - first : stop - first].T
                filled += len(tile)
            yield Block(values, rows.samples.iloc[start:stop], stop / n_rows)


def regrouped(blocks: Iterable[Block], height: int) -> Iterator[tuple[Array, pd.DataFrame]]:
    """The same rows in groups whose height is a multiple of ``height``, but for the last."""
    parts: list[Array] = []
    frames: list[pd.DataFrame] = []
    for values, features, _ in blocks:
        waiting = sum(map(len, parts))
        cut = (waiting + len(values)) // height * height - waiting
        if cut > 0:
            group = np.concatenate([*parts, values[:cut]]) if parts else values[:cut]
            yield group, joined([*frames, features.iloc[:cut]])
            parts, frames, values, features = [], [], values[cut:].copy(), features.iloc[cut:]
        if len(values):
            parts.append(values)
            frames.append(features)
    if parts:
        yield np.concatenate(parts), joined(frames)


def mapped(rows: Rows, function: Callable[[Array], Array], dtype: np.dtype[Any]) -> Rows:
    """Apply a function of single values, one that pickles, to every value."""
    blocks = (block._replace(values=function(block.values)) for block in rows.blocks)
    whole = rows.whole

    def values() -> Any:
        assert whole is not None
        array = whole.values()
        return function(array) if isinstance(array, np.ndarray) else array.map_blocks(function, dtype=dtype)

    return replace(
        rows, dtype=dtype, blocks=blocks, whole=whole and whole._replace(values=values), unturned=None
    )


def relabelled(rows: Rows, function: Callable[[pd.DataFrame], pd.DataFrame]) -> Rows:
    blocks = (block._replace(features=function(block.features)) for block in rows.blocks)
    whole = rows.whole and rows.whole._replace(features=function(rows.whole.features))
    return replace(rows, blocks=blocks, whole=whole, unturned=None)
