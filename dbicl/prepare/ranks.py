"""Rank encoding: each row's values become their ranks within the row."""

from collections.abc import Iterator

import numpy as np

from dbicl.kernels.ranking import digest_rows, encode_sorted, is_in_order, sort_keys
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
        largest_tie=np.full(n_rows, np.iinfo(dtype).max, dtype),
        digest=np.empty(n_rows, np.uint64),
        modality=np.zeros(n_rows, np.int32) if modality is None else modality,
        unreliable=np.zeros((n_rows, 2), np.float32),
    )
    for rows, block in blocks_of(values):
        fields = ranks.codes[rows], ranks.present[rows], ranks.tied_pairs[rows], ranks.largest_tie[rows]
        encode_sorted(block, _sorted_positions(block), *fields)
        digest_rows(block.view(np.uint64), ranks.digest[rows])
    return ranks


def blocks_of(values: Array) -> Iterator[tuple[slice, Array]]:
    """Some rows at a time, as float64: one compiled kernel serves every type, and a copy stays in cache."""
    step = max(1, _CELLS_AT_ONCE // values.shape[1])
    for start in range(0, len(values), step):
        yield slice(start, start + step), np.array(values[start : start + step], np.float64, order="C")


def as_tested(ranks: Ranks) -> Ranks:
    """With each row's unreliable cells tied."""
    rows = np.flatnonzero(ranks.unreliable.any(axis=1))
    if not len(rows):
        return ranks
    codes, pairs, present = ranks.codes.copy(), ranks.tied_pairs.copy(), ranks.present[rows, None]
    own, (n_low, n_high) = (
        codes[rows],
        np.rint(ranks.unreliable[rows] * present).astype(np.int64).T[..., None],
    )
    low, high, end = (each.astype(codes.dtype) for each in (n_low, present - n_high, present))
    own = np.where((own >= high) & (own < end), high + (end - high) // 2, own)
    codes[rows] = np.where(own < low, low // 2, own)
    pairs[rows] = np.maximum(
        pairs[rows], (np.maximum(n_low, n_high) * (np.maximum(n_low, n_high) - 1))[:, 0] // 2
    )
    return ranks._replace(codes=codes, tied_pairs=pairs)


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
    """Sorting keys that carry their positions takes a third of the time of ``argsort``."""
    place_bits = (1 << block.shape[1].bit_length()) - 1
    order = sort_keys(block, place_bits)
    order.sort(axis=1)
    order &= np.uint64(place_bits)
    close = ~is_in_order(block, order)  # These rows have values that differ only in the bits given up.
    order[close] = np.argsort(block[close], axis=1)
    return order
