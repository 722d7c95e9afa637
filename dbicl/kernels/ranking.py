"""From values to ranks."""

import numpy as np

from dbicl.kernels.arrays import empty, full, view
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

_EDGES = np.array([2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 120, 124, 126])
BAND_OF_PLACE = np.searchsorted(_EDGES, np.arange(128), side="right")
"""Bands are eighths of a row's ranks, and narrow towards both ends, where a noisy sample's cells gather."""
N_BANDS = len(_EDGES) + 1
PLACES = len(BAND_OF_PLACE) + 1e-10
"""A hair more, so that a rank on an edge is never rounded to below it."""


@kernel
def sort_keys(values: Array, place_bits: int) -> Array:
    """uint64 that rise with the values, NaN last, but for their lowest bits, which hold the cell's column."""
    words, keys = view(values, np.uint64), empty(values.shape, np.uint64)
    sign, high = np.uint64(1 << 63), ~np.uint64(place_bits)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            word = words[row, column]
            key = high if np.isnan(values[row, column]) else ~word if word >= sign else word | sign
            keys[row, column] = key & high | np.uint64(column)
    return keys


@kernel
def is_in_order(values: Array, order: Array) -> Array:
    """For each row, whether its values never fall along its line of ``order``."""
    in_order = full(len(values), True, np.bool_)
    for row in range(len(values)):
        cells, places, n_falls = values[row], order[row], 0
        for place in range(1, len(cells)):
            n_falls += cells[places[place]] < cells[places[place - 1]]
        in_order[row] = n_falls == 0
    return in_order


@kernel
def encode_sorted(
    values: Array, order: Array, codes: Array, present: Array, tied_pairs: Array, largest_tie: Array
) -> None:
    """Fill in the fields of ``Ranks``. ``order`` sorts each row of ``values``, with NaN last.

    ``codes`` and ``largest_tie`` arrive holding the missing code.
    """
    for row in range(len(values)):
        cells, places = values[row], order[row]
        n_present = len(cells)
        while n_present and cells[places[n_present - 1]] != cells[places[n_present - 1]]:
            n_present -= 1
        start, pairs, widest = 0, 0, 1
        while start < n_present:
            value = cells[places[start]]
            stop = start + 1
            while stop < n_present and cells[places[stop]] == value:
                stop += 1
            code = (start + stop - 1) >> 1
            codes[row, places[start]] = code
            if stop - start > 1:
                for place in range(start + 1, stop):
                    codes[row, places[place]] = code
                pairs += (stop - start) * (stop - start - 1) >> 1
                if stop - start > widest and value != 0:
                    widest, largest_tie[row] = stop - start, code
            start = stop
        present[row], tied_pairs[row] = n_present, pairs


@helper
def _hashed(word: np.uint64, salt: int) -> np.uint64:
    word = ((word ^ word >> np.uint64(32)) + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    return word ^ word >> np.uint64(29)


@kernel
def digest_rows(words: Array, digests: Array) -> None:
    """A hash of each row of uint64 words."""
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(words.shape[1]):
            total += _hashed(words[row, column], column << 20)
        digests[row] = total


@kernel
def draw_keys(words: Array, digests: Array, keys: Array) -> None:
    """A hash of each row that no order of the columns changes.

    Rows of three values or fewer would share theirs by the thousand, so they get one of their digest.
    """
    for row in range(len(words)):
        cells, total = words[row], np.uint64(0)
        for column in range(len(cells)):
            total += _hashed(cells[column], 1)
        first = second = third = cells[0]
        keys[row] = _hashed(digests[row], 1)
        for word in cells:
            if word != first and word != second and word != third:
                if third != first:
                    keys[row] = _hashed(total, 1)
                    break
                second, third = word, second


@kernel
def tally_bands(codes: Array, present: Array, tied_pairs: Array, modality: Array, tally: Array) -> None:
    """Add one to ``tally[modality, column, band]`` for each cell, by its rank in its row.

    A row whose cells are all tied says nothing about its columns, and is left out.
    """
    for row in range(len(codes)):
        n_present = present[row]
        if 2 * tied_pairs[row] == n_present * (n_present - 1):
            continue
        counts, scale = tally[modality[row]], PLACES / n_present
        for column in range(codes.shape[1]):
            code = codes[row, column]
            if code < n_present:
                counts[column, BAND_OF_PLACE[int((code + 0.5) * scale)]] += 1
