"""Exclusive and exhaustive structures: no row, column or cell twice, and none left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.changes import Changes, viable
from dbicl.methods.bicspam.homogeneity import profile, row_residues
from dbicl.methods.members import on_members, over_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ranks import Ranks

EXCLUSIVE = ("none", "rows", "columns", "cells")
EXHAUSTIVE = ("none", "rows", "columns", "both")


def make_exclusive(candidates: Sequence[Candidate], over: str, n_cols: int) -> list[Candidate]:
    """What is shared stays with the earlier bicluster. For cells, the later gives up its cheaper side.

    ``n_cols`` counts the matrix's own columns, without negated copies.
    """
    kept: list[Candidate] = []
    for candidate in candidates:
        for earlier in kept:
            rows = np.isin(candidate.rows, earlier.rows)
            cols = np.isin(candidate.cols % n_cols, earlier.cols % n_cols)
            rows_are_cheaper = rows.sum() * len(cols) <= cols.sum() * len(rows)
            if over == "rows" or (over == "cells" and rows_are_cheaper):
                candidate = replace(candidate, rows=candidate.rows[~rows], signs=candidate.signs[~rows])
            else:
                levels = candidate.levels
                levels = None if levels is None else np.unique(levels[~cols], return_inverse=True)[1]
                candidate = replace(candidate, cols=candidate.cols[~cols], levels=levels)
        kept += viable([candidate])
    return kept


def cover_columns(candidates: Sequence[Candidate], ranks: Partitions[Ranks], n_cols: int) -> list[Candidate]:
    """Each column that no bicluster holds joins the one where its residue is lowest."""
    fits, widened = on_members(ranks, profile, candidates), list(candidates)
    residues = np.stack([fit.residues for fit in fits])
    left = np.setdiff1d(np.arange(n_cols), np.concatenate([each.cols for each in candidates]) % n_cols)
    owners, copies = np.divmod(
        residues.reshape(-1, n_cols)[:, left].argmin(axis=0), residues.shape[1] // n_cols
    )
    for owner in np.unique(owners).tolist():
        cols = np.union1d(candidates[owner].cols, (left + copies * n_cols)[owners == owner])
        widened[owner] = replace(candidates[owner], cols=fits[owner].in_order(cols), levels=None)
    return widened


def cover_rows(candidates: Sequence[Candidate], ranks: Partitions[Ranks], both_ways: bool) -> list[Candidate]:
    """Each row that no bicluster holds joins the one where its residue is lowest."""
    fits = zip(candidates, on_members(ranks, profile, candidates), strict=True)
    targets = [(each.cols, fit.means[each.cols]) for each, fit in fits]
    ((owners, signs),) = over_rows(ranks, _best_fits, [(targets, both_ways)])
    owners[np.concatenate([each.rows for each in candidates])] = -1
    return [
        Changes(add=True, drop=False).rows(each, np.flatnonzero(owners == index), signs[owners == index])
        for index, each in enumerate(candidates)
    ]


def _best_fits(ranks: Ranks, targets: list[tuple[Array, Array]], both_ways: bool) -> tuple[Array, ...]:
    residues, signs = map(
        np.array, zip(*(row_residues(ranks, *each, both_ways) for each in targets), strict=True)
    )
    owners = residues.argmin(axis=0)
    return owners, signs[owners, np.arange(ranks.n_rows)]
