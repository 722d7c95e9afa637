"""From values to ranks."""

import numpy as np

from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array

_EDGES = np.array([2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 120, 124, 126])
BAND_OF_PLACE = np.searchsorted(_EDGES, np.arange(128), side="right")
"""Bands are eighths of a row's ranks, and narrow towards both ends, where a noisy sample's cells gather."""
N_BANDS = len(_EDGES) + 1
PLACES = len(BAND_OF_PLACE) + 1e-10
"""A hair more, so that a rank on an edge is never rounded to below it."""


@kernel
def encode_sorted(
    values: Array, order: Array, codes: Array, present: Array, tied_pairs: Array, plateau: Array
) -> None:
    """Fill in the fields of ``Ranks``. ``order`` sorts each row of ``values``, with NaN last.

    ``codes`` and ``plateau`` arrive holding the missing code.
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
                    widest, plateau[row] = stop - start, code
            start = stop
        present[row], tied_pairs[row] = n_present, pairs


@kernel
def digest_rows(words: Array, digests: Array) -> None:
    """A hash of each row of uint64 words."""
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(words.shape[1]):
            word = (words[row, column] ^ words[row, column] >> np.uint64(32)) + np.uint64(column << 20)
            word *= np.uint64(0x9E3779B97F4A7C15)
            total += word ^ word >> np.uint64(29)
        digests[row] = total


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
