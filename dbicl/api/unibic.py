"""UniBic."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from functools import partial
from typing import Any

from dbicl.api.search import Search, run_search
from dbicl.api.unibic_inputs import as_classes, carried_over, digest, read_names
from dbicl.io.matrix import open_matrix
from dbicl.methods.unibic import expand_known, search
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.model.errors import InputError
from dbicl.model.features import locate_features
from dbicl.model.matrix import FEATURE
from dbicl.model.options import SearchOptions
from dbicl.prepare.options import Preparation
from dbicl.result.biclusters import Biclusters


def unibic(
    data: Any,
    *,
    q: float | None = None,
    r: int | None = None,
    min_rows: int | float | None = None,
    min_cols: int | None = None,
    max_biclusters: int = 100,
    alpha: float = 0.01,
    consistency: float = UnibicOptions.consistency,
    column_error: float = UnibicOptions.column_error,
    max_overlap: float = UnibicOptions.max_overlap,
    discrete: bool | str = False,
    features: Iterable[Hashable] | os.PathLike[str] | None = None,
    containing: Hashable | Iterable[Hashable] | None = None,
    expand: Biclusters | str | os.PathLike[str] | None = None,
    pair_budget: int | None = None,
    patience: int | None = None,
    covered_rows: int | None = None,
    column_effects: str = "auto",
    min_count: float | None = None,
    batch: Any = None,
    protect: Any = None,
    groups: Any = None,
    seed: int = 0,
    partition_rows: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Biclusters:
    """Find trend-preserving biclusters from the longest common subsequences of row pairs.

    This is the method of Wang, Li, Robinson and Huang (2016). Keywords that are not listed here are those of
    :func:`dbicl.find`.

    Parameters
    ----------
    q
        About the share of each row's cells that is kept at either end; 0.5 keeps all. By default the search
        runs under both of the paper's settings, 0.5 and 15 / columns.
    r
        The number of ranks on each side of a row's median. By default 15 where ``q`` is below 0.5, and
        otherwise enough to merge no values.
    min_rows
        The fewest rows of a bicluster, as a count or a share. It also sets the groups, so that every
        bicluster of that size has a pair of rows that is compared.
    consistency
        The least share of a bicluster's columns that each row has in order.
    column_error
        The largest share of a bicluster's rows in which a column may be out of order.
    max_overlap
        A bicluster is dropped if more than this share of its cells lie in one better bicluster.
    discrete
        True if the values are whole-number classes in their natural order, with 0 for an inactive cell.
        "ranks" if 1 is the highest class and -1 the lowest, as in the paper's granulated matrix.
    features
        The only rows to search: labels or gene symbols, or a ``pathlib.Path`` to a file that lists them.
    containing
        Labels or gene symbols. Only seeds that hold one are grown, and each bicluster holds one or more.
    expand
        A result from another matrix, or its path. In place of a search, each of its biclusters gains the rows
        of ``data`` that follow its order. Features and samples are matched by label.
    pair_budget
        About the most pairs of rows to compare, unless ``min_rows`` is given. By default 16 to 256 a row.
    patience
        How many seeds in a row may bring nothing new before the search ends. By default 32 to 256.
    covered_rows
        Compare enough pairs that a bicluster of this many rows holds one, with a chance of 99%. It overrides
        ``pair_budget``, and the groups that ``min_rows`` would set.

    Returns
    -------
    Biclusters
        Best first. Empty where nothing is significant. ``attrs["search"]["smallest_size_covered"]`` is the
        number of rows from which every bicluster had a pair compared.
    """
    options = SearchOptions(min_rows, min_cols, max_biclusters, alpha, seed, partition_rows)
    own = UnibicOptions(
        q, r, consistency, column_error, max_overlap, discrete, pair_budget, patience, covered_rows
    )
    if expand is not None and containing is not None:
        raise InputError("containing chooses seeds, and expand searches for none. Give one of the two.")
    matrix = open_matrix(data)
    if discrete:
        matrix = as_classes(matrix, extreme_first=discrete == "ranks")
        column_effects = "keep" if column_effects == "auto" else column_effects
    names = read_names(features) if isinstance(features, os.PathLike) else features
    listed = None if names is None else locate_features("features", names, matrix)
    wanted = None if containing is None else locate_features("containing", containing, matrix)
    known = None if expand is None else carried_over(expand, matrix)
    method: Search = partial(search, options=options, own=own, listed=listed, containing=wanted)
    if known is not None:
        method = partial(expand_known, options=options, own=own, listed=listed, known=known)
    recorded = asdict(own) | {
        "features": None if listed is None else matrix[FEATURE].values[listed].tolist(),
        "containing": None if wanted is None else matrix[FEATURE].values[wanted].tolist(),
        "expand": None if known is None else digest(known),
    }
    return run_search(
        "unibic",
        method,
        matrix,
        options,
        Preparation(column_effects, min_count, batch, groups, protect),
        recorded,
        client=client,
        progress=progress,
        checkpoint=checkpoint,
    )
