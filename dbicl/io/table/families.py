"""Columns that give several quantities for each sample, as "A count", "A TPM", "B count" and "B TPM" do."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dbicl.io.table.likeness import Likeness
from dbicl.io.table.names import QUANTITIES, names_statistic, stem, words
from dbicl.model.arrays import Array

SEPARATORS = re.compile(r"[\W_]+")
_MOST_COMPARED = 40


class Family(NamedTuple):
    pattern: str
    columns: Array
    """One for each sample, in the same order in every family."""
    words: set[str]
    """Those of its pattern that not all families share."""


def find_families(names: Sequence[str], columns: Array, likeness: Likeness) -> list[Family]:
    """The families with the most samples. Groups and replicates cross too, but are one quantity."""
    grids = sorted(
        _grids(names, columns), key=lambda grid: (-len(grid[0].columns), -len(grid), len(grid[0].pattern))
    )
    return next((grid for grid in grids[:_MOST_COMPARED] if _differ(grid, likeness, len(columns))), [])


def _grids(names: Sequence[str], columns: Array) -> Iterator[list[Family]]:
    """Each set of prefixes, or of suffixes, that several names take in full."""
    for is_prefix in True, False:
        taken: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for column in columns.tolist():
            name = names[column]
            taken[name]["*"] = column
            for gap in SEPARATORS.finditer(name, 1, len(name) - 1):
                if is_prefix:
                    taken[name[gap.end() :]][name[: gap.end()] + "*"] = column
                else:
                    taken[name[: gap.start()]]["*" + name[gap.start() :]] = column
        takers: defaultdict[frozenset[str], list[str]] = defaultdict(list)
        for sample, affixes in taken.items():
            if len(affixes) > 1:
                takers[frozenset(affixes)].append(sample)
        for shared, samples in takers.items():
            if len(samples) > 1 and len(shared) <= _MOST_COMPARED:
                yield _families(samples, shared, taken)


def _families(samples: list[str], affixes: frozenset[str], taken: dict[str, dict[str, int]]) -> list[Family]:
    ordered = sorted(affixes, key=taken[samples[0]].__getitem__)
    common = set.intersection(*map(words, ordered))
    return [
        Family(
            "*".join(map(glob.escape, affix.split("*"))),
            np.array([taken[sample][affix] for sample in samples]),
            words(affix) - common,
        )
        for affix in ordered
    ]


def _differ(grid: list[Family], likeness: Likeness, n_columns: int) -> bool:
    if any(family.words & QUANTITIES or names_statistic(family.words) for family in grid):
        return True
    if 2 * len(grid) * len(grid[0].columns) < n_columns:  # Among many names, a few cross by chance.
        return False
    filled = [family for family in grid if likeness.count[family.columns].all()]
    for first, second in combinations(filled[:8], 2):
        one, other = first.columns[:20], second.columns[:20]
        if stem(first.pattern) != stem(second.pattern) and (
            likeness.other_kind(one, other).all()
            or likeness.other_kind(other, one).all()
            or likeness.other_scale(one, other).all()
            or likeness.is_rescaled(one.tolist(), other.tolist())
        ):
            return True
    return False
