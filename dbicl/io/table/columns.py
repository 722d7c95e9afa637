"""A table's first rows, column by column, and the ways to name a column in an option."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress

import numpy as np

from dbicl.io.reading import some_of, typed
from dbicl.io.table.likeness import Likeness
from dbicl.io.table.names import stem
from dbicl.io.table.numbers import has_leading_zero
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_POSITIONS = re.compile(r"\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*")


@dataclass(frozen=True)
class Columns:
    place: str
    names: Sequence[str]
    values: Array
    """NaN where a cell is not a number."""
    is_word: Array
    """True where a cell is neither a number nor missing."""
    texts: Callable[[int], Sequence[str]]

    @cached_property
    def n_numbers(self) -> Array:
        return np.asarray((~np.isnan(self.values)).sum(axis=0))

    @cached_property
    def is_text(self) -> Array:
        """Mostly words, unless they are those that other columns have among their numbers, as "< LOD" is."""
        has_words, is_text = self.is_word.any(axis=0), self.is_word.sum(axis=0) > self.n_numbers
        if marks := set().union(*map(self.words_in, np.flatnonzero(has_words & ~is_text)[:100].tolist())):
            is_text &= self.flags(np.flatnonzero(is_text), lambda each: not self.words_in(each) <= marks)
        return np.asarray(is_text)

    @cached_property
    def may_hold_values(self) -> Array:
        return np.asarray(~self.is_text | (self.n_numbers > 0))

    def words_in(self, column: int) -> set[str]:
        return set(compress(self.texts(column), self.is_word[:, column]))

    @cached_property
    def stems(self) -> Array:
        return np.array(list(map(stem, self.names)), object)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.values)

    def flags(self, columns: Array, test: Callable[[int], bool]) -> Array:
        """A mask over all columns, which is true for those of ``columns`` that pass."""
        mask = np.zeros(len(self.names), bool)
        mask[columns] = list(map(test, columns.tolist()))
        return mask

    def is_whole(self, column: int) -> bool:
        return bool(self.n_numbers[column] and not self.likeness.fractional[column])

    def is_distinct(self, column: int, share: float = 0.9) -> bool:
        texts = self.texts(column)
        return len(set(texts)) > share * len(texts)

    def is_padded(self, column: int) -> bool:
        return self.is_whole(column) and any(has_leading_zero(text) for text in self.texts(column))

    def find(self, flag: str, wanted: str | int) -> int:
        """A column by its name, or else by its number from 1."""
        if isinstance(wanted, str) and wanted.strip() in self.names:
            return self.names.index(wanted.strip())
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise InputError(f"{self.place}: {flag} {wanted} is not among the columns {some_of(self.names, 5)}.")

    def matching(self, pattern: str) -> list[int]:
        """The columns of that name, or at positions such as 2,5-9, or that fit, if need be in any case."""
        if pattern in self.names:
            return [each for each, name in enumerate(self.names) if name == pattern]
        if _POSITIONS.fullmatch(pattern):
            spans = [part.split("-") for part in pattern.split(",")]
            positions = range(len(self.names))
            return [each for span in spans for each in positions[max(0, int(span[0]) - 1) : int(span[-1])]]
        for spell in str, str.lower:
            fits = [fnmatchcase(spell(name), spell(pattern)) for name in self.names]
            if any(fits):
                break
        return [each for each, does_fit in enumerate(fits) if does_fit]

    def some(self, columns: Array, most: int = 3) -> str:
        return some_of([self.names[each] for each in columns.tolist()], most)

    def argument(self, column: int) -> str:
        return argument(self.names, column)

    def no_samples(self, cause: str, first: int) -> InputError:
        cure = f"Give a table with a column for each sample, or pass --first-sample {self.argument(first)}"
        return InputError(f"{self.place}: {cause}. {cure}.")

    def offer(self, columns: Array, pattern: str = "*") -> str:
        """The option that picks just these: by the ``pattern`` given, by one of their names, or by place."""
        if pattern != "*":
            return f"--columns {typed(pattern)}"
        names, columns = [self.names[each] for each in columns.tolist()], np.sort(columns)
        start = os.path.commonprefix(names)  # noqa: RUF071
        end = os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
        for pattern in f"{glob.escape(start)}*", f"*{glob.escape(end)}", "*[0-9]":
            if pattern.isprintable() and self.matching(pattern) == columns.tolist():
                return f"--columns {typed(pattern)}"
        runs = np.split(columns + 1, np.flatnonzero(np.diff(columns) > 1) + 1)
        spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 or len(runs) == 1 else str(run[0]) for run in runs)
        return f"--columns {','.join(spans)} ({self.some(columns, 1)})"


def argument(names: Sequence[str], column: int) -> str:
    """The column as the user can type it after a flag."""
    name = names[column]
    is_plain = 0 < len(name) < 60 and name.isprintable() and names.index(name) == column
    return typed(name) if is_plain else str(column + 1)
