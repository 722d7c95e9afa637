"""What every reader gives: a labelled matrix, whose values may be read a band of rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dbicl.engine.progress import Progress
from dbicl.io.labels import NUMBER_KINDS, axis
from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size
from dbicl.io.scratch import Scratch, short_lived
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

BLOCK_CELLS = 2**22
"""How many values a streaming step holds at a time."""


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

    @staticmethod
    def of(place: str | Location, values: Any, *axes: pd.DataFrame) -> "Matrix":
        """Without ``axes``, positions stand in for the labels."""
        check_matrix(place, values.shape, values.dtype)
        features, samples = axes or (axis(int(size)) for size in values.shape)
        if values.shape != (len(features), len(samples)):
            raise InputError(f"{place} is damaged: its labels do not fit its {values.shape} values.")
        paths = (place.url,) if isinstance(place, Location) and place.is_local else ()
        return Matrix(str(place), values, features, samples, paths)

    def turned(self) -> "Matrix":
        return replace(self, values=self.values.T, features=self.samples, samples=self.features)

    def bands(self) -> Iterator[tuple[Array, float]]:
        """The rows in order, a few at a time however they are stored, each with the share that is done."""
        values, (n_rows, n_cols) = self.values, self.values.shape
        if isinstance(values, np.ndarray):
            yield from ((values[rows], rows.stop / n_rows) for rows in band_spans(n_rows, n_cols))
            return
        options = {"scheduler": "sync"} if self.paths else {}  # A cluster may not see these files.
        for rows in _chunk_spans(values.chunks[0], band_height(n_cols)):
            band = values[rows]
            if band.size <= 4 * BLOCK_CELLS or band.numblocks[1] == 1:
                yield band.compute(**options), rows.stop / n_rows
                continue
            # Stored sample by sample, as CSR cells are: each strip is read once, and turned on disk.
            with short_lived():
                spans = _chunk_spans(band.chunks[1], band_height(len(band)))
                by_row, _ = _staged((band[:, span].compute(**options).T for span in spans), n_cols)
                for part in _chunk_spans(by_row.T.chunks[0], 1):
                    yield by_row.T[part].compute(scheduler="sync"), (rows.start + part.stop) / n_rows


def check_matrix(place: object, shape: tuple[int, ...], dtype: Any) -> None:
    if len(shape) != 2:
        raise InputError(f"{place} has shape {shape}. A matrix has two dimensions: features and samples.")
    if dtype.kind not in NUMBER_KINDS:
        raise InputError(f"{place} holds {dtype} values, not real numbers.")
    check_size(place, max(shape), min(shape))


class Block(NamedTuple):
    values: Array
    features: pd.DataFrame
    done: float = 1
    """The share of the input that has been read with this block."""


@dataclass
class Stream:
    """An input that can only be read from start to end. Its features are known once it has been."""

    place: str
    samples: pd.DataFrame
    blocks: Iterable[Block]
    reading: Reading
    settled: Callable[[pd.DataFrame], pd.DataFrame] = lambda features: features
    is_labelled: bool = True
    """Whether the blocks have their final labels, and not only ``settled`` gives them."""
    n_rows: int = 0
    _frames: list[pd.DataFrame] = field(default_factory=list)

    def bands(self, labels: Scratch | None = None) -> Iterator[tuple[Array, float]]:
        """The rows' labels go to the scratch file ``labels``, if there is one, and are not held."""
        for values, features, done in tracked(self.blocks, self.place, self.reading.progress):
            if labels:
                labels.add(0, features.index, compress=False)
                features.index = pd.RangeIndex(self.n_rows, self.n_rows + len(values))
            self._frames.append(features)
            self.n_rows += len(values)
            check_size(self.place, *((0, self.n_rows) if self.reading.transpose else (self.n_rows, 0)))
            yield values, done
        if not self.n_rows:
            raise InputError(f"{self.place} is empty: it has no rows.")

    @property
    def features(self) -> pd.DataFrame:
        return self.settled(pd.concat(self._frames) if len(self._frames) > 1 else self._frames[0])

    def gathered(self) -> Matrix:
        """In memory if it is small, and else in a scratch file."""
        held, rest, paths = list[Array](), self.bands(), tuple[str, ...]()
        for array, done in rest:
            held.append(array)
            if len(held) > 1 and self.n_rows * array[:1].nbytes > self.reading.most_bytes:
                blocks = chain((held.pop(0) for _ in range(len(held))), (each for each, _ in rest))
                values, paths = _staged(blocks, int(self.n_rows / (done or 0.01)) * self.reading.transpose)
                break
        else:
            values = np.concatenate(held) if len(held) > 1 else held[0]
        return Matrix(self.place, values, self.features, self.samples, paths)


def _staged(blocks: Iterable[Array], n_to_turn: int) -> tuple[Any, tuple[str, ...]]:
    """In chunks of whole rows, or of whole columns where about ``n_to_turn`` rows are to be turned."""
    scratch, n_rows = Scratch(), 0
    for number, block in enumerate(regrouped(blocks, BLOCK_CELLS)):
        n_rows += len(block)
        is_sparse = (block[:: 1 + len(block) // 8] == 0).mean() > 0.5
        spans = band_spans(block.shape[1], n_to_turn // 2) if n_to_turn else []
        pieces = enumerate(block[:, span].T for span in spans) if spans else [(number, block)]
        for band, piece in pieces:
            scratch.add(band, np.ascontiguousarray(piece), compress=is_sparse)
    values = scratch.array(np.hstack, n_rows if spans else block.shape[1], block.dtype)
    return values.T if spans else values, (scratch.path,)


def band_height(n_cols: int, cells: int | None = None) -> int:
    return max(1, (cells or BLOCK_CELLS) // max(1, n_cols))


def band_spans(n_rows: int, n_cols: int) -> list[slice]:
    height = band_height(n_cols)
    return [slice(start, min(n_rows, start + height)) for start in range(0, n_rows, height)]


def _chunk_spans(chunks: Sequence[int], most: int) -> Iterator[slice]:
    """Whole chunks, as many together as ``most`` allows."""
    start = stop = 0
    for chunk in chunks:
        if stop > start and stop + chunk - start > most:
            yield slice(start, stop)
            start = stop
        stop += chunk
    yield slice(start, stop)


def regrouped(blocks: Iterable[Array], cells: int) -> Iterator[Array]:
    """The same rows in groups that hold whole bands of that many cells, but for the last."""
    parts: list[Array] = []
    for block in filter(len, blocks):
        height, waiting = band_height(block[:1].size, cells), sum(map(len, parts))
        if (cut := (waiting + len(block)) // height * height - waiting) > 0:
            yield np.concatenate([*parts, block[:cut]]) if parts else block[:cut]
            parts, block = [], block[cut:].copy()
        if len(block):
            parts.append(block)
    if parts:
        yield np.concatenate(parts)


def tracked(steps: Iterable[Any], place: str, progress: bool | None) -> Iterator[Any]:
    """Show a bar, by default only in a terminal. Each step ends with the share that is done."""
    with closing(Progress(progress)) as bar:
        bar.enter_stage(place[-40:])
        bar.start_round(100)
        for step in steps:
            bar.reach(int(100 * step[-1]))
            yield step
