"""The bare exact miner."""

import os
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from dbicl import __version__
from dbicl.engine.admission import admit, resume
from dbicl.engine.partitions import borders, read
from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.methods.mining.exact import mine
from dbicl.methods.mining.mapping import MappingOptions, fit_mapper, survey
from dbicl.methods.mining.members import supporting_rows
from dbicl.methods.mining.options import MiningOptions
from dbicl.methods.mining.result import Supported, as_biclusters, facing_up
from dbicl.model.matrix import SHEET, SOURCE, axes_of
from dbicl.model.options import SearchOptions
from dbicl.result.biclusters import Biclusters


def mine_patterns(
    data: Any,
    *,
    min_rows: int | float = 0.2,
    min_cols: int = 2,
    kind: str = "closed",
    ties: str = "strict",
    symmetries: str = "none",
    normalise: str = "none",
    normalise_by: str = "rows",
    outliers: float = MappingOptions.outliers,
    discretise: str = "none",
    discretise_by: str = "overall",
    n_items: int | None = None,
    boundary: float = 0.0,
    missing: str = "restrictive",
    delta: float = MappingOptions.delta,
    epsilon: float | None = None,
    risk: float | None = None,
    max_patterns: int = MiningOptions.max_patterns,
    max_memory: int | str = MiningOptions.max_memory,
    max_steps: float = MiningOptions.max_steps,
    seed: int = 0,
    partition_rows: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Biclusters:
    """List every order of columns along which enough rows rise, with those rows.

    By default the values are taken as given, a tie or a missing cell supports nothing, and no test is made.

    Parameters
    ----------
    data
        Features by samples: a path, or anything else that :func:`dbicl.open_matrix` takes.
    min_rows
        The support: an int is a count of rows, a float a share of all rows.
    min_cols
        The fewest columns of a pattern.
    kind
        "all" frequent patterns; "closed" ones, to which no column can be added without losing a row; or
        "maximal" ones, to which none can be added without falling below ``min_rows``.
    ties
        "strict": a tie breaks the order. "or": a row may rise or stay level. "xor": columns that tie form one
        step of the pattern, and all its rows must tie on them.
    normalise, normalise_by, outliers, discretise, discretise_by, n_items, boundary
        The mapping step, as in :func:`dbicl.bicspam`, with one alphabet.
    missing, delta, symmetries
        As in :func:`dbicl.bicspam`.
    epsilon, risk
        Mine a sample, at a support lowered by the share ``epsilon``, then recount on all rows. Any given
        pattern is missed with a chance of at most ``risk``, by default 0.01. All that is reported is exact.
    max_patterns, max_memory, max_steps
        The budget: patterns, bytes for them and their rows, and work in steps of about one AND and popcount.
    seed
        Draws the sample for ``epsilon``.
    partition_rows, client, progress, checkpoint
        As in :func:`dbicl.find`. None of them changes the result.

    Returns
    -------
    Biclusters
        Largest first. ``score`` is the number of cells, and ``log10_p`` is NaN.

    Raises
    ------
    InputError
        Also where the budget is passed. No partial answer is returned.
    """
    options = SearchOptions(min_rows, min_cols, seed=seed, partition_rows=partition_rows)
    mining = MiningOptions(kind, ties, epsilon, risk, max_patterns, max_memory, max_steps)
    named = {name: value for name, value in locals().items() if name in vars(MappingOptions())}
    named["n_items"] = () if n_items is None else (n_items,)
    mapping = MappingOptions(**named)
    matrix = open_matrix(data)
    n_rows, n_cols = matrix.shape
    options.check_shape(n_rows, n_cols)
    rules = mining.rules(mapping, options.fewest_rows(n_rows), min_cols or 1, n_cols)
    width = n_cols + rules.mirror
    asked = {"min_rows": min_rows, "min_cols": min_cols, "seed": seed, **asdict(mining), **asdict(mapping)}
    with Engine(client, progress, checkpoint) as engine:
        resume(engine, matrix, partition_rows, admit(engine, matrix, "bicspam", partition_rows, asked))
        map_values = partial(read, matrix, borders(n_rows, n_cols, partition_rows), engine)
        mapper = fit_mapper(mapping, cache(partial(survey, map_values, (n_rows, n_cols))))
        levels = map_values(mapper.levels, mapping.alphabets(n_cols)[0])
        patterns, facts = mine(levels, rules, width, mining, seed)
        found = Supported(patterns.tokens, engine.stage("rows", supporting_rows, levels, patterns, rules))
    if symmetries == "rows":
        found = facing_up(found, width, rules.min_rows)
    attrs = {
        "method": "mine_patterns",
        "options": {**asked, "partition_rows": partition_rows},
        "seed": seed,
        "version": __version__,
        **{key: matrix.attrs[key] for key in (SOURCE, SHEET, "reading") if key in matrix.attrs},
        "search": facts,
    }
    return as_biclusters(found, width, rules.mirror, axes_of(matrix), attrs)
