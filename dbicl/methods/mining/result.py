"""From mined patterns to biclusters, held flat: there may be a million of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dbicl.methods.mining.patterns import steps_of
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, offsets
from dbicl.result.biclusters import Biclusters


class Supported(NamedTuple):
    tokens: Array
    members: Ragged
    """Rising codes: twice the row, plus 1 where it falls along the pattern."""

    def take(self, chosen: Array) -> "Supported":
        # Copying whole pieces is several times faster than indexing each member, and needs no index.
        pieces = self.members.pieces()
        return Supported(self.tokens[chosen], Ragged.of([pieces[index] for index in chosen.tolist()]))


def each_row_once(found: Supported) -> Supported:
    """With symmetries on rows, a row that fits both ways counts as rising."""
    indptr, codes = found.members
    first_mention = np.diff(codes >> 1, prepend=-1) != 0
    first_mention[indptr[:-1][indptr[:-1] < len(codes)]] = True
    return Supported(found.tokens, Ragged(offsets(first_mention)[indptr], codes[first_mention]))


def facing_up(found: Supported, n_cols: int, min_rows: int) -> Supported:
    """With symmetries on rows: of a pattern and its reverse, the one along which more rows rise."""
    tokens, (indptr, codes) = found
    lead = np.diff(indptr) - 2 * np.diff(offsets(codes & 1)[indptr])
    starts_step = (tokens >= 0) & (tokens < n_cols)
    last_step = tokens[np.arange(len(tokens)), tokens.shape[1] - 1 - starts_step[:, ::-1].argmax(axis=1)]
    upright = (lead > 0) | ((lead == 0) & (tokens[:, 0] <= last_step))
    found = each_row_once(found)
    return found.take(np.flatnonzero(upright & (found.members.lengths >= min_rows)))


def as_candidates(found: Supported, n_cols: int) -> list[Candidate]:
    candidates = []
    for tokens, steps, codes in zip(
        found.tokens, steps_of(found.tokens, n_cols), found.members.pieces(), strict=True
    ):
        tokens = tokens[tokens >= 0].astype(np.int64)
        levels = steps[: len(tokens)] if tokens.max() >= n_cols else None
        candidates.append(Candidate(codes >> 1, _signs(codes), tokens % n_cols, levels))
    return candidates


def as_biclusters(
    found: Supported, n_cols: int, mirror: int, axes: xr.Dataset, attrs: Mapping[str, Any]
) -> Biclusters:
    """Largest first, by cells. No test is made, so ``log10_p`` is NaN."""
    areas = found.members.lengths * (found.tokens >= 0).sum(axis=1)
    order = np.argsort(-areas, kind="stable")
    tokens, (indptr, codes) = found.take(order)
    used = tokens >= 0
    cols, signs = tokens[used].astype(np.int64) % n_cols, _signs(codes)
    codes >>= 1
    return Biclusters(
        ids=np.arange(len(tokens)),
        row_indptr=indptr,
        row_indices=codes,
        row_signs=signs,
        col_indptr=offsets(used.sum(axis=1)),
        col_indices=cols % (mirror or n_cols),
        col_levels=steps_of(tokens, n_cols)[used],
        col_signs=_signs(cols // (mirror or n_cols)),
        score=areas[order].astype(float),
        log10_p=np.full(len(tokens), np.nan),
        tolerance=np.zeros(len(tokens)),
        axes=axes,
        attrs=attrs,
    )


def _signs(codes: Array) -> Array:
    return np.asarray(1 - 2 * (codes.astype(np.int8) & 1), np.int8)
