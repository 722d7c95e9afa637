"""Cells of text as numbers, in the ways that people and spreadsheets write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbicl.io.reading import typed
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none")
"""What means a missing number, in upper or lower case."""
_CODE = r"^(-?0\d|-?\d{16})|\d[eE]\d|[iI]nf"
"""What keeps an annotation text: a leading zero, more digits than a float holds, or a well such as 1E5."""
_VALID = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SPACED = "^[-+]?\\d{1,3}([ \u00a0\u202f\u2009'\u2019]\\d{3})+([.,]\\d*)?$"
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 and 1.234: a fraction or a thousand, by where the file is from."""


def _grouped(decimal: str) -> str:
    thousands = "," if decimal == "." else "."
    return rf"^[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?$"


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    grouped: bool = False
    """Whether the other mark separates thousands."""
    na_values: Sequence[str] = ()

    @property
    def missing(self) -> list[str]:
        """The usual spellings. :meth:`parse` takes them in any case."""
        spelled = (spelling for each in MISSING for spelling in (each, each.upper(), each.title()))
        return list({*spelled, "NaN", *self.na_values})

    def parse(self, cells: Any) -> tuple[Array, Array]:
        """The numbers in an Arrow array of text, and which cells are neither a number nor missing."""
        absent = pc.is_in(cells, pa.array(self.missing))
        if self.decimal == ",":
            return self._parse_slowly(cells)
        try:
            return _floats(cells, absent), np.zeros(len(cells), bool)
        except pa.ArrowInvalid:
            digits = pc.replace_substring(cells, ".", "", max_replacements=1)
            is_other = pc.invert(pc.ascii_is_decimal(digits))
        values, bad = _floats(cells, pc.or_(absent, is_other)).copy(), np.zeros(len(cells), bool)
        others = is_other.to_numpy(zero_copy_only=False)
        values[others], bad[others] = self._parse_slowly(cells.filter(is_other))
        return values, bad

    def _parse_slowly(self, cells: Any) -> tuple[Array, Array]:
        cells = pc.utf8_trim_whitespace(cells)
        absent = pc.is_in(pc.utf8_lower(cells), pa.array([each.lower() for each in self.missing]))
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        groupings = [
            (_SPACED, r"[^-+\d.,]"),
            *[(_grouped(self.decimal), "," if self.decimal == "." else r"\.")] * self.grouped,
        ]
        for pattern, mark in groupings:
            matches = pc.match_substring_regex(cells, pattern)
            if pc.any(matches).as_py():
                cells = pc.if_else(matches, pc.replace_substring_regex(cells, mark, ""), cells)
        if self.decimal == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        bad = pc.invert(pc.or_(absent, pc.match_substring_regex(cells, _VALID)))
        return _floats(cells, pc.or_(absent, bad)), bad.to_numpy(zero_copy_only=False)

    def parse_any(self, cells: Sequence[str]) -> tuple[Array, Array]:
        """As :meth:`parse`, with either decimal mark: for telling numbers from words."""
        array = pa.array(cells, pa.string())
        values, bad = Notation(".", True, self.na_values).parse(array)
        if len(again := np.flatnonzero(bad)):
            values, bad = values.copy(), bad.copy()
            values[again], bad[again] = Notation(",", True, self.na_values).parse(array.take(again))
        return values, bad


def numbers_or_text(cells: Any, notation: Notation) -> Any:
    """An annotation, from Arrow text: numbers where every cell is one, or is missing."""
    values, is_word = notation.parse(cells)
    if is_word.any() or np.isnan(values).all() or pc.any(pc.match_substring_regex(cells, _CODE)).as_py():
        return pd.arrays.ArrowExtensionArray(cells)
    return values.astype(np.int64) if pc.all(pc.match_substring_regex(cells, r"^-?\d+$")).as_py() else values


def has_leading_zero(text: str) -> bool:
    return bool(re.fullmatch(r"0\d+", text.strip()))


def not_a_number(cell: str, words: Sequence[str], column: str) -> InputError:
    """``words`` are all those seen among the numbers. A few short ones may mean missing; many are text."""
    words = list(dict.fromkeys(map(str.strip, words)))
    cure = f"--annotation {column} if the column is no sample"
    if len(words) < 7 and all(len(word) < 30 and word.isprintable() for word in words):
        flags = (f"--na-value {word if word.replace('.', '').isalnum() else typed(word)}" for word in words)
        cure = f"{' '.join(flags)} if it means missing, or {cure}"
    else:
        cure += ", or write NA for what is missing"
    return InputError(f"{cell} is not a number. Pass {cure}.")


def _floats(cells: Any, absent: Any) -> Array:
    return np.asarray(pc.if_else(absent, None, cells).cast(pa.float64()).to_numpy(zero_copy_only=False))


def find_notation(cells: Sequence[str], delimiter: str, na_values: Sequence[str]) -> Notation | int:
    """The notation that the cells prove, or else the place of one that can be read in two ways."""
    joined = "\n".join(cells)
    if "," not in joined and (
        "." not in joined or re.search(r"(?m)^[^.\n]*\.(\d\d?|\d{4,})$|^-?0\.", joined)
    ):
        return Notation(".", False, na_values)
    votes, grouped, doubtful, has_whole = {".": 0, ",": 0}, False, [], False
    for place, cell in enumerate(map(str.strip, cells)):
        if re.fullmatch(_EITHER, cell):
            doubtful.append(place)
        elif proven := [mark for mark in votes if re.match(_grouped(mark), cell)]:
            votes[proven[0]] += 1
            grouped = True
        elif fraction := re.fullmatch(r"[^a-zA-Z.,]*([.,])\d+([eE][-+]?\d+)?", cell):
            votes[fraction[1]] += 1
        else:
            has_whole |= cell.lstrip("-+").isdigit() and len(cell) > 1
    marks = {cells[place].strip()[-4] for place in doubtful}
    if any(votes.values()):
        decimal = max(votes, key=votes.__getitem__)
        # Beside 0.5 a quoted 1,234 is a thousand. Beside 0,5 a lone 1.234 may be a slip, and is refused.
        return Notation(decimal, grouped or (decimal == "." and "," in marks), na_values)
    # Whole numbers beside 1.234, and no 1.23 anywhere, are how thousands look.
    if (marks == {"."} or (marks == {","} and delimiter == ";")) and not has_whole:
        return Notation(marks.pop(), False, na_values)
    return doubtful[0] if doubtful else Notation(".", False, na_values)
