"""Long tables, which have a row for each pair of a feature and a sample."""

from itertools import accumulate, permutations
from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text, axis
from dbicl.io.reading import check_size, notice, some_of
from dbicl.io.rows import Matrix
from dbicl.io.table.columns import Columns
from dbicl.io.table.names import QUANTITIES, consists_of, names_samples, words
from dbicl.io.table.quantities import unlikeliness
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_MOST_KEYS = 30
_DESIGN = frozenset(["time", "timepoint", "h", "hour", "hours", "day", "days", "dose", "rep"])


def long_values(table: Columns, free: Array) -> Array:
    """The one column to pivot if the table is long, which may need a choice. Else ``free`` as it is."""
    names, numeric = table.names, free[~table.is_text[free] & (table.n_numbers[free] > 0)]
    if not 1 < len(numeric) < 200:
        return free
    quantities = [each for each in numeric.tolist() if words(names[each]) & QUANTITIES]
    alike = table.likeness.largest_group(numeric)
    if len(alike) > 0.8 * len(numeric) and len(numeric) > 2 and not 5 > len(quantities) == len(numeric):
        return free
    keys = [each for each, name in enumerate(names) if table.is_text[each] or _may_name_samples(name)]
    if not (found := _sample_key(pd.DataFrame({names[each]: table.texts(each) for each in keys}))):
        return free
    keys += filter(table.is_whole, numeric.tolist())
    cells = pd.DataFrame({names[each]: table.texts(each) for each in sorted({*keys})})
    offered = [each for each in numeric.tolist() if names[each] not in found]
    if len(offered) == 1:
        return np.array(offered)
    merits = {each: unlikeliness(table, np.array([each]))[:3] for each in offered}
    offered.sort(
        key=lambda each: (merits[each], each not in quantities, table.is_whole(each), len(names[each]))
    )
    # Of equally good names, those that can be pivoted come first.
    offered = sorted(
        offered[:8], key=lambda each: (merits[each], not _feature_key(cells, found, table.values[:, each]))
    )
    offers = " or ".join(f"--columns {table.argument(each)}" for each in offered)
    said = f"{table.place}: this is a long table, with the sample of each row in {some_of(found)}"
    wide = f"--first-sample {table.argument(numeric[0])}"
    if len(alike) > 2 and "*" in table.offer(alike):
        wide = table.offer(alike)
        if len({*table.stems[alike]}) < len(alike):  # Numbered, as the channels of TMT are.
            raise InputError(f"{said}, unless the samples are {table.some(alike)}. Pass {wide}, or {offers}.")
    raise InputError(f"{said}. Choose the values to pivot: {offers}. If it is not long, pass {wide}.")


def _sample_key(cells: pd.DataFrame) -> list[str]:
    """The columns of each row's sample: known by a name, or by crossing a column with more levels."""
    n_levels, keys = cells.nunique(), _repeating(cells)
    # Skyline calls its samples replicates. Elsewhere a few replicates are numbered within each group.
    if named := [key for key in filter(names_samples, keys) if "rep" not in key.lower() or n_levels[key] > 6]:
        return [max(named, key=n_levels.get)]
    for n_factors, most in (1, _MOST_KEYS), (2, 8), (3, 6):
        for *sample, feature in permutations(keys[:most], n_factors + 1):
            is_crossed = (
                n_levels[sample].max() <= n_levels[feature] <= 2 * len(cells) / n_levels[sample].prod()
            )
            if is_crossed and not cells.duplicated([*sample, feature]).any():
                return sample
    return []


def _feature_key(cells: pd.DataFrame, sample: list[str], values: Any) -> list[str]:
    """The first column, or else the first few, that leave each sample one value for each feature."""
    keys = [[name] for name in _repeating(cells) if cells.groupby(sample)[name].nunique().max() > 1]
    for key in *keys[:_MOST_KEYS], *accumulate(keys[:6]):
        pairs = [cells[name] for name in (*sample, *key)]
        if pd.Series(values).groupby(pairs, dropna=False).nunique().max() <= 1:
            return key
    return []


def _may_name_samples(name: str) -> bool:
    """Even in numbers, as the times of a course do."""
    return names_samples(name) or consists_of(name.partition(" (")[0], _DESIGN)


def _repeating(cells: pd.DataFrame) -> list[str]:
    names = [name for name in cells if cells[name].dtype.kind != "f" or _may_name_samples(name)]
    return [name for name in names if 1.5 * cells[name].nunique() <= len(cells)]


def pivoted(table: Matrix) -> Matrix:
    """A table with one column of values, made wide if it is long."""
    place, rows = table.place, table.features
    cells = rows.reset_index(drop=isinstance(rows.index, pd.RangeIndex) or rows.index.name in rows)
    if not (sample := _sample_key(cells)):
        return table
    column = pd.Series(np.asarray(table.values)[:, 0])
    is_note = column.isna() & (as_text(cells[sample[0]]) == "")
    cells, column = cells[~is_note], column[~is_note]
    if not (feature := _feature_key(cells, sample, column)):
        if cells[sample[0]].nunique() == 1:
            return table
        raise InputError(
            f"{place} is a long table, but no columns name a feature once for each sample in "
            f"{some_of(sample)}. Summarise it to one value for each feature and sample."
        )
    positions, axes = [], []
    for key in feature, sample:
        groups = cells.groupby(key, sort=False, dropna=False)
        facts = groups.first().loc[:, (groups.nunique() <= 1).all()]
        positions.append(groups.ngroup().to_numpy()[column.notna()])
        axes.append(axis(facts.index, facts.items()))
    check_size(place, *map(len, axes))
    values = np.full((len(axes[0]), len(axes[1])), np.nan)
    values[tuple(positions)] = column.dropna()
    notice(f"{place} is a long table: its features are {some_of(feature)}, its samples {some_of(sample)}.")
    return Matrix(place, values, axes[0], axes[1])
