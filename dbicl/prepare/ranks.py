"""Rank encoding: each row's values become their ranks within the row."""

import numpy as np

from dbicl.kernels.ranking import digest_rows, encode_sorted
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks, code_type

_CELLS_AT_ONCE = 2**16
"""Few enough that the sorted positions are still in the processor's cache when they are encoded."""


def as_floats(values: Array) -> Array:
    """In C order, as float32 where that loses nothing and otherwise as float64."""
    return np.ascontiguousarray(values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def encode(values: Array, first_row: int = 0, modality: Array | None = None) -> Ranks:
    """Rank each row. NaN is missing; infinities rank beyond every finite value."""
    n_rows, n_cols = values.shape
    dtype = code_type(n_cols)
    ranks = Ranks(
        codes=np.full((n_rows, n_cols), np.iinfo(dtype).max, dtype),
        first_row=first_row,
        present=np.empty(n_rows, np.int32),
        tied_pairs=np.empty(n_rows, np.int64),
        plateau=np.full(n_rows, np.iinfo(dtype).max, dtype),
        digest=np.empty(n_rows, np.uint64),
        modality=np.zeros(n_rows, np.int32) if modality is None else modality,
    )
    step = max(1, _CELLS_AT_ONCE // n_cols)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        # One compiled signature serves every input type; the copy stays in cache.
        block = np.array(values[rows], np.float64, order="C")
        fields = ranks.codes[rows], ranks.present[rows], ranks.tied_pairs[rows], ranks.plateau[rows]
        encode_sorted(block, _sorted_positions(block), *fields)
        digest_rows(block.view(np.uint64), ranks.digest[rows])
    return ranks


def rows_of(ranks: Ranks, rows: Array | slice) -> Ranks:
    """Some rows, by mask or by place, which no longer know their positions."""
    return Ranks(*(each[rows] if isinstance(each, np.ndarray) else 0 for each in ranks))  # type: ignore[arg-type]


def stack(parts: list[Ranks]) -> Ranks:
    fields = zip(*parts, strict=True)
    return Ranks(*(np.concatenate(each) if np.ndim(each[0]) else 0 for each in fields))  # type: ignore[arg-type]


def digests(values: Array) -> Array:
    """uint64, equal for rows whose values are equal."""
    hashes = np.empty(len(values), np.uint64)
    digest_rows(np.array(values, np.float64, order="C").view(np.uint64), hashes)
    return hashes


def _sorted_positions(block: Array) -> Array:
    # NaN sends numpy to a sort several times slower, so infinity stands in for it where it is free to.
    holes = np.isnan(block)
    if holes.any() and not (block == np.inf).any():
        block = np.where(holes, np.inf, block)
    return np.argsort(block, axis=1)
