"""What a reader gives: a matrix that can be sliced, or a stream of rows that becomes one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dbicl.io.labels import settled
from dbicl.io.reading import BLOCK_CELLS, check_size
from dbicl.io.scratch import Scratch, short_lived
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError


@dataclass(frozen=True)
class Matrix:
    place: str
    """What messages call the input."""
    values: Any
    """A NumPy array, or a lazy Dask array."""
    features: pd.DataFrame
    samples: pd.DataFrame
    paths: tuple[str, ...] = ()
    """The local files that a worker must be able to open."""

    def turned(self) -> "Matrix":
        return replace(self, values=self.values.T, features=self.samples, samples=self.features)

    def bands(self) -> Iterator[tuple[Array, float]]:
        """The rows in order, a few at a time however they are stored, each with the share that is done."""
        values, (n_rows, n_cols) = self.values, self.values.shape
        if isinstance(values, np.ndarray):
            for start in range(0, n_rows, height := band_height(n_cols)):
                yield values[start : start + height], (start + height) / n_rows
            return
        options = {"scheduler": "sync"} if self.paths else {}  # A cluster may not see these files.
        for rows in _spans(values.chunks[0], band_height(n_cols)):
            band = values[rows]
            if band.size <= 4 * BLOCK_CELLS or band.numblocks[1] == 1:
                yield band.compute(**options), rows.stop / n_rows
                continue
            # Stored sample by sample, as CSR cells are: each strip is read once, and turned on disk.
            with short_lived():
                spans = _spans(band.chunks[1], band_height(len(band)))
                by_row, _ = _turned((band[:, span].compute(**options).T for span in spans), n_cols)
                for part in _spans(by_row.chunks[0], 1):
                    yield by_row[part].compute(scheduler="sync"), (rows.start + part.stop) / n_rows


class Block(NamedTuple):
    values: Array
    features: pd.DataFrame
    done: float
    """The share of the input that has been read with this block."""


@dataclass(frozen=True)
class Stream:
    """An input that can only be read from start to end."""

    place: str
    samples: pd.DataFrame
    blocks: Iterator[Block]
    is_turned: bool = False
    """Whether the format keeps samples as rows. Then ``samples`` are the features."""
    _frames: list[pd.DataFrame] = field(default_factory=list)

    def bands(self) -> Iterator[tuple[Array, float]]:
        for block in self.blocks:
            self._frames.append(block.features)
            yield block.values, block.done
        if not sum(map(len, self._frames)):
            raise InputError(f"{self.place} is empty: it has no rows.")

    @property
    def features(self) -> pd.DataFrame:
        """Known once the bands have been read."""
        return settled(pd.concat(self._frames) if len(self._frames) > 1 else self._frames[0])


def band_height(n_cols: int, cells: int | None = None) -> int:
    return max(1, (cells or BLOCK_CELLS) // max(1, n_cols))


def band_heights(n_rows: int, height: int) -> list[int]:
    return [min(height, n_rows - start) for start in range(0, n_rows, height)]


def tracked(steps: Iterable[Any], place: str, progress: bool | None) -> Iterator[Any]:
    """Show a bar, by default only in a terminal. Each step ends with the share that is done."""
    with ExitStack() as stack:
        bar = None
        for step in steps:
            if bar is None and step[-1] < 1 and progress is not False:
                from tqdm import tqdm

                layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
                hidden = False if progress else None
                bar = stack.enter_context(
                    tqdm(desc=place[-40:], total=1000, bar_format=layout, disable=hidden, leave=False)
                )
            if bar is not None:
                bar.update(int(1000 * min(step[-1], 1)) - bar.n)
            yield step


def gathered(stream: Stream, most_bytes: int, *, turn: bool = False) -> Matrix:
    """In memory up to ``most_bytes``, and else in a scratch file."""
    held: list[Array] = []
    rest, n_cols, n_rows = stream.bands(), len(stream.samples), 0
    for array, done in rest:
        held.append(array)
        n_rows += len(array)
        if len(held) > 1 and n_rows * n_cols * array.itemsize > most_bytes:
            blocks = chain((held.pop(0) for _ in range(len(held))), (each for each, _ in rest))
            values, paths = _turned(blocks, int(n_rows / (done or 0.01))) if turn else _staged(blocks)
            break
    else:
        values, paths = np.concatenate(held) if len(held) > 1 else held[0], ()
        values = values.T if turn else values
    axes = stream.features, stream.samples
    return Matrix(stream.place, values, axes[turn], axes[not turn], paths)


def _staged(blocks: Iterable[Array]) -> tuple[Any, tuple[str, ...]]:
    scratch, heights = Scratch(), []
    for band, block in enumerate(regrouped(blocks, None)):
        scratch.add(band, block, compress=_is_sparse(block))
        heights.append(len(block))
        check_size("The table", sum(heights), 0)
    return scratch.array(_only, heights, block.shape[1], block.dtype), (scratch.path,)


def _turned(blocks: Iterable[Array], n_expected: int) -> tuple[Any, tuple[str, ...]]:
    """The transpose in bands of whole rows, where the blocks have about ``n_expected`` rows in all."""
    scratch, height, width = Scratch(), band_height(n_expected, 2 * BLOCK_CELLS), 0
    for block in regrouped(blocks, None):
        check_size("The table", 0, width := width + len(block))
        is_sparse = _is_sparse(block)
        for band, start in enumerate(range(0, block.shape[1], height)):
            scratch.add(band, np.ascontiguousarray(block[:, start : start + height].T), compress=is_sparse)
    heights = band_heights(block.shape[1], height)
    return scratch.array(_side_by_side, heights, width, block.dtype), (scratch.path,)


def _is_sparse(block: Array) -> bool:
    """Only then does compressing save more than it costs."""
    return bool((block[:: 1 + len(block) // 8] == 0).mean() > 0.5)


def _only(pieces: Iterator[Array], shape: tuple[int, int]) -> Array:
    return next(pieces)


def _side_by_side(pieces: Iterator[Array], shape: tuple[int, int]) -> Array:
    return np.hstack(list(pieces))


def _spans(chunks: Sequence[int], most: int) -> Iterator[slice]:
    """Whole chunks, as many together as ``most`` allows."""
    start = stop = 0
    for chunk in chunks:
        if stop > start and stop + chunk - start > most:
            yield slice(start, stop)
            start = stop
        stop += chunk
    yield slice(start, stop)


def regrouped(blocks: Iterable[Array], height: int | None) -> Iterator[Array]:
    """The same rows in groups whose height is a multiple of ``height``, or of a band's, but for the last."""
    parts: list[Array] = []
    for block in blocks:
        height, waiting = height or band_height(block.shape[1]), sum(map(len, parts))
        cut = (waiting + len(block)) // height * height - waiting
        if cut > 0:
            yield np.concatenate([*parts, block[:cut]]) if parts else block[:cut]
            parts, block = [], block[cut:].copy()
        if len(block):
            parts.append(block)
    if parts:
        yield np.concatenate(parts)
