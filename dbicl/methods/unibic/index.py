"""UniBic's step 1: the index matrix, held as rank codes in which a dropped cell is missing."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.chains import Rule
from dbicl.kernels.ties import break_ties, tie_rates
from dbicl.methods.unibic.granulation import NO_SEPARATION, granulated_ranks
from dbicl.methods.unibic.options import Setting, UnibicOptions
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared


class Rows(NamedTuple):
    """The rows of a partition that have anything to compare."""

    places: Array
    tie_rates: Array


@dataclass(frozen=True)
class Index:
    ranks: Partitions[Ranks]
    sizes: Array
    """How many rows of each partition take part."""
    n_cols: int
    n_kept: float
    """The mean number of cells in those rows."""
    has_ties: bool
    rule: Rule

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def rows(self) -> Partitions[Rows]:
        return self.ranks.map(_rows_of)


def make_index(prepared: Prepared, setting: Setting, options: UnibicOptions, listed: Array | None) -> Index:
    """``listed`` holds the only rows to search, rising."""
    n_cols, separated = prepared.shape[1], setting.q < NO_SEPARATION
    ranks = prepared.ranks
    if separated or setting.r < n_cols:
        ranks = prepared.map_values(granulated_ranks, *setting)
    if listed is not None:
        ranks = ranks.map(_keep_rows, listed)
    # Rows that miss narrowly are picked too: members alone would hide the column that keeps those out.
    shares = float(options.consistency), float(min(options.consistency, 1 - options.column_error))
    # A missing code may mean an inactive cell, which counts against its row.
    return _as_index(ranks, n_cols, Rule(*shares, forgives=not (separated or options.discrete)))


def with_ties_broken(index: Index, seed: int) -> Index:
    """The rows with many ties, each tie broken by one order of the columns that all rows share."""
    cols = np.random.default_rng(seed).permutation(index.n_cols)
    return _as_index(index.ranks.map(_break_ties, cols), index.n_cols, index.rule)


def _as_index(ranks: Partitions[Ranks], n_cols: int, rule: Rule) -> Index:
    sizes, n_cells, n_tied = np.transpose(ranks.gather(_survey))
    n_kept = float(n_cells.sum() / max(sizes.sum(), 1))
    return Index(ranks, sizes, n_cols, n_kept, bool(n_tied.any()), rule)


def _survey(part: Ranks) -> Array:
    taking_part = part.present >= 2
    with_many_ties = taking_part & (2 * part.tied_pairs >= part.present)
    return np.array([taking_part.sum(), part.present[taking_part].sum(), with_many_ties.sum()])


def _rows_of(part: Ranks) -> Rows:
    places = np.flatnonzero(part.present >= 2)
    if not part.tied_pairs.any():
        return Rows(places, np.full(len(places), np.inf))
    return Rows(places, tie_rates(part.codes, part.tied_pairs)[places])


def _keep_rows(part: Ranks, listed: Array) -> Ranks:
    kept = np.zeros(part.n_rows, bool)
    kept[part.local(listed)] = True
    return part._replace(
        codes=np.where(kept[:, None], part.codes, part.missing),
        present=part.present * kept,
        tied_pairs=part.tied_pairs * kept,
        largest_tie=np.where(kept, part.largest_tie, part.missing),
    )


def _break_ties(part: Ranks, cols: Array) -> Ranks:
    codes, present = np.full_like(part.codes, part.missing), np.zeros_like(part.present)
    break_ties(part.codes, part.largest_tie, cols, codes, present)
    no_tie = np.full_like(part.largest_tie, part.missing)
    return part._replace(codes=codes, present=present, tied_pairs=0 * part.tied_pairs, largest_tie=no_tie)
