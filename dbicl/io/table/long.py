"""Long tables, which have a row for each pair of a feature and a sample."""

from itertools import accumulate, permutations

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text, axis
from dbicl.io.reading import check_size, notice, quoted, some_of
from dbicl.io.rows import Matrix
from dbicl.io.table.columns import Columns
from dbicl.io.table.names import QUANTITIES, names_samples, words
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_MOST_KEYS = 30


def refuse_long(table: Columns, free: Array) -> None:
    """A long table with one column of numbers is pivoted once it is read. One with several needs a choice."""
    names, numeric = table.names, free[~table.is_text[free] & (table.n_numbers[free] > 0)]
    if not 1 < len(numeric) < 200:
        return
    quantities = [each for each in numeric.tolist() if words(names[each]) & QUANTITIES]
    alike = table.likeness.largest_group(numeric)
    if len(alike) > 0.8 * len(numeric) and len(numeric) > 2 and not 5 > len(quantities) == len(numeric):
        return
    keys = [each for each, name in enumerate(names) if table.is_text[each] or names_samples(name)]
    if (found := _sample_key(pd.DataFrame({names[each]: table.texts(each) for each in keys}))) is None:
        return
    offered = sorted(
        numeric, key=lambda each: (each not in quantities, table.is_whole(each), len(names[each]))
    )
    offered = [each for each in offered if names[each] != found][:8]
    cells = pd.DataFrame(
        {name: table.texts(each) for each, name in enumerate(names) if each in keys or table.is_whole(each)}
    )
    offered.sort(key=lambda each: not _feature_key(cells, found, pd.Series(table.values[:, each])))
    offers = " or ".join(f"--columns {table.argument(each)}" for each in offered)
    said = f"{table.place}: this is a long table, with the sample of each row in {quoted(found)}"
    wide = f"--first-sample {table.argument(numeric[0])}"
    if len(alike) > 2 and "*" in (pattern := table.picking(alike)):
        wide = f"--columns {pattern}"
        if len({table.stems[each] for each in alike}) < len(alike):  # Numbered, as the channels of TMT are.
            raise InputError(f"{said}, unless the samples are {table.some(alike)}. Pass {wide}, or {offers}.")
    raise InputError(f"{said}. Choose the values to pivot: {offers}. If it is not long, pass {wide}.")


def _sample_key(cells: pd.DataFrame) -> str | None:
    """The column of each row's sample, known by its name or by crossing a column with more levels."""
    n_levels, keys = cells.nunique(), _repeating(cells)
    if named := list(filter(names_samples, keys)):
        return max(named, key=n_levels.get)
    for sample, feature in permutations(keys[:_MOST_KEYS], 2):
        is_crossed = n_levels[sample] <= n_levels[feature] <= 2 * len(cells) / n_levels[sample]
        if is_crossed and not cells.duplicated([sample, feature]).any():
            return sample
    return None


def _feature_key(cells: pd.DataFrame, sample: str, values: pd.Series) -> list[str]:
    """The first column, or else the first few, that leave each sample one value for each feature."""
    keys = [[name] for name in _repeating(cells) if cells.groupby(sample)[name].nunique().max() > 1]
    for key in *keys[:_MOST_KEYS], *accumulate(keys[:6]):
        if values.groupby([cells[name] for name in (sample, *key)], dropna=False).nunique().max() <= 1:
            return key
    return []


def _repeating(cells: pd.DataFrame) -> list[str]:
    return [
        name for name in cells if cells[name].dtype.kind != "f" and 1.5 * cells[name].nunique() <= len(cells)
    ]


def pivoted(table: Matrix) -> Matrix:
    """A table with one column of values, made wide if it is long."""
    place, rows = table.place, table.features
    cells = rows.reset_index(drop=isinstance(rows.index, pd.RangeIndex) or rows.index.name in rows)
    sample = _sample_key(cells)
    if sample is None:
        return table
    column = pd.Series(np.asarray(table.values)[:, 0])
    is_note = column.isna() & (as_text(cells[sample]) == "")
    cells, column = cells[~is_note], column[~is_note]
    if not (feature := _feature_key(cells, sample, column)):
        if cells[sample].nunique() == 1:
            return table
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
