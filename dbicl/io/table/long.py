"""Long tables, which have a row for each pair of a feature and a sample."""

from itertools import accumulate, permutations

import numpy as np
import pandas as pd

from dbicl.io.labels import axis
from dbicl.io.reading import check_size, notice, quoted, some_of
from dbicl.io.rows import Matrix
from dbicl.io.table.names import names_samples
from dbicl.model.errors import InputError

_MOST_KEYS = 30


def sample_key(cells: pd.DataFrame) -> str | None:
    """The column of each row's sample, known by its name or by crossing a column with more levels."""
    n_levels, keys = cells.nunique(), _repeating(cells)
    if named := list(filter(names_samples, keys)):
        return max(named, key=n_levels.get)
    for sample, feature in permutations(keys[:_MOST_KEYS], 2):
        is_crossed = n_levels[sample] <= n_levels[feature] <= 2 * len(cells) / n_levels[sample]
        if is_crossed and not cells.duplicated([sample, feature]).any():
            return sample
    return None


def _repeating(cells: pd.DataFrame) -> list[str]:
    return [
        name for name in cells if cells[name].dtype.kind != "f" and 1.5 * cells[name].nunique() <= len(cells)
    ]


def pivoted(table: Matrix) -> Matrix:
    """A table with one column of values, made wide if it is long."""
    place, rows = table.place, table.features
    cells = rows.reset_index(drop=isinstance(rows.index, pd.RangeIndex) or rows.index.name in rows)
    sample = sample_key(cells)
    if sample is None or cells[sample].nunique() < 2:
        return table
    column = pd.Series(np.asarray(table.values)[:, 0])
    # A feature is named by the first column, or else the first few, that leave each sample one value.
    keys = [[name] for name in _repeating(cells) if cells.groupby(sample)[name].nunique().max() > 1][
        :_MOST_KEYS
    ]
    for feature in (*keys, *accumulate(keys[:6])):
        if column.groupby([cells[name] for name in (sample, *feature)], dropna=False).nunique().max() <= 1:
            break
    else:
        raise InputError(
            f"{place} is a long table, but no columns name a feature once for each sample in "
            f"{quoted(sample)}. Summarise it to one value for each feature and sample."
        )
    positions, axes = [], []
    for key in feature, [sample]:
        groups = cells.groupby(key, sort=False, dropna=False)
        facts = groups.first().loc[:, (groups.nunique() <= 1).all()]
        positions.append(groups.ngroup().to_numpy()[column.notna()])
        axes.append(axis(facts.index, facts.items()))
    check_size(place, *map(len, axes))
    values = np.full((len(axes[0]), len(axes[1])), np.nan)
    values[tuple(positions)] = column.dropna()
    notice(f"{place} is a long table: its features are {some_of(feature)}, its samples {quoted(sample)}.")
    return Matrix(place, values, axes[0], axes[1])
