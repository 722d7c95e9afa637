"""The default search."""

import os
from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

from dbicl.api.search import run_search
from dbicl.io.matrix import open_matrix
from dbicl.methods.cells import search_cells
from dbicl.methods.find import search
from dbicl.model.features import locate_features
from dbicl.model.options import FEWEST_ROWS, MOST_MODULES, SearchOptions, check_count
from dbicl.prepare.options import Preparation
from dbicl.result.biclusters import Biclusters


def find(
    data: Any,
    *,
    min_rows: int | float | None = None,
    min_cols: int | None = None,
    max_biclusters: int = MOST_MODULES,
    alpha: float = 0.01,
    covered_rows: int | None = None,
    containing: Hashable | Iterable[Hashable] | None = None,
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
    """Find gene programmes, broad axes and exact orders, without being told how many or how large.

    Parameters
    ----------
    data
        Features by samples: a path, or anything else that :func:`dbicl.open_matrix` takes. Single cells'
        sparse counts are recognised, searched in pools and tested on the cells.
    min_rows
        The fewest rows of a bicluster: an int is a count, a float a share of all rows.
    min_cols
        The fewest columns of a bicluster.
    max_biclusters
        Cuts the list, and says so. It changes nothing about the search.
    alpha
        The accepted chance that a whole run on noise reports anything.
    covered_rows
        Search hard enough that an exact order of this many rows is seeded with a chance of 99%. By default as
        hard as a few seconds allow, which is every pair of rows in a transcriptome.
    containing
        Feature labels or gene symbols. Their own programmes are grown, and each bicluster holds one or more.
    column_effects
        "auto" removes sequencing depth or column offsets where they are large. "keep" never does,
        "subtract" always removes offsets, and "divide" always divides by size factors.
    min_count
        Rows of counts with a lower mean are set aside. By default 5 where counts are corrected, else 0.
    batch
        A sample annotation whose effect is removed from each row: its name, a mapping from sample label, or
        one value for each sample.
    protect
        What ``batch`` must not remove, as limma's ``design``: an annotation, a list of their names, or a
        matrix with a line for each sample.
    groups
        A sample annotation, given as ``batch`` is. Samples that share a value become one condition.
    seed
        The same data, options and seed give the same result, wherever the search runs.
    partition_rows
        Rows in each partition. By default a partition has about 8 million cells at the most.
    client
        A ``distributed.Client``, a scheduler's address or :class:`dbicl.Threads`. By default the active
        client, or else threads.
    progress
        Whether to show a bar. By default only in a terminal or a notebook. False also silences the lines that
        say how the data was prepared and what was covered.
    checkpoint
        A folder in which finished stages are kept, so that a killed run resumes.

    Returns
    -------
    Biclusters
        Best first. Empty where nothing is significant.
    """
    options = SearchOptions(min_rows, min_cols, max_biclusters, alpha, seed, partition_rows)
    preparation = Preparation(column_effects, min_count, batch, groups, protect)
    if covered_rows is not None:
        check_count("covered_rows", covered_rows, FEWEST_ROWS)
    matrix = open_matrix(data)
    wanted = None if containing is None else locate_features("containing", containing, matrix)
    named = None if wanted is None else matrix["feature"].values[wanted].tolist()
    return run_search(
        "find",
        partial(search, options=options, containing=wanted, covered_rows=covered_rows),
        matrix,
        options,
        preparation,
        {"containing": named, "covered_rows": covered_rows},
        client=client,
        progress=progress,
        checkpoint=checkpoint,
        search_cells=partial(search_cells, options=options, containing=wanted, covered_rows=covered_rows),
    )
