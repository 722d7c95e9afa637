"""The lines and cells of a text file."""

import csv
import io
import os
import re
import weakref
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from fsspec.compression import compr
from fsspec.utils import infer_compression

from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size
from dbicl.model.errors import InputError

MOST_LINE_CHARACTERS = 2**28
HEAD_ROWS = 1000
MOST_PREAMBLE_LINES = 200_000
_NUMBER = re.compile(r"\s*[-+]?\d([\d.,]*\d)?(e[-+]?\d+)?\s*", re.IGNORECASE)


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def length(self) -> int:
        """The number of cells, less the empty ones at the end."""
        length = len(self.cells)
        while length and not self.cells[length - 1].strip():
            length -= 1
        return length

    @property
    def start(self) -> int:
        """The number of empty cells at the beginning."""
        return next((place for place, cell in enumerate(self.cells) if cell.strip()), 0)

    @property
    def is_comment(self) -> bool:
        return _is_comment(self.cells[0])

    def is_skipped(self, width: int) -> bool:
        """An empty row or a comment. A full row whose label begins with "#" is data."""
        return not self.length or (self.is_comment and (len(self.cells) < width or self.length == 1))

    def padded(self, width: int) -> list[str]:
        return self.cells[:width] + [""] * (width - len(self.cells))

    def stripped(self, width: int | None = None) -> list[str]:
        return [cell.strip() for cell in self.padded(self.length if width is None else width)]


def _is_comment(text: str) -> bool:
    return text.lstrip().startswith(("#", "!")) and not text.upper().startswith("#N/A")


def head_of(records: Iterable[Record]) -> list[Record]:
    """Enough filled records to judge a table by: many where it is narrow, a few where it is wide."""
    head, seen, n_cells = [], 0, 0
    for record in islice(records, MOST_PREAMBLE_LINES):
        head += [record] * (record.length > 0)
        if record.length > 1 and not record.is_comment:
            seen, n_cells = seen + 1, n_cells + len(record.cells)
        if seen >= HEAD_ROWS or (seen >= 50 and n_cells > 20_000) or (seen >= 4 and n_cells > 10**6):
            break
    return head


class Lines:
    """From line ``first`` up to one that holds ``end``. Each ends in "\\n", whatever the file used."""

    def __init__(self, location: Location, reading: Reading, first: int = 1, end: str | None = None) -> None:
        self.location, self.number, self._end, self._is_over = location, 0, end, False
        with location.explained():
            self._raw = raw = location.open()
            weakref.finalize(self, raw.close)
            self._size = os.path.getsize(location.url) if location.is_local else getattr(raw, "size", 0)
            packing = infer_compression(location.name)
            unpacked = self._only_member() if packing == "zip" else compr[packing](raw, mode="rb")
            self._text = io.TextIOWrapper(unpacked, reading.encoding)
        while self.number < first - 1 and self.read():
            pass

    def _only_member(self) -> Any:
        archive = zipfile.ZipFile(self._raw)
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{self.location} holds {len(names)} files. Unpack it and name the one to read.")
        return archive.open(names[0])

    @property
    def done(self) -> float:
        return 1.0 if self._is_over else min(0.999, self._raw.tell() / self._size if self._size else 0.0)

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")

    def read(self, size: int = 0) -> str:
        """The next line, or whole lines of about ``size`` characters. Empty at the end."""
        if self._is_over:
            return ""
        try:
            text = (self._text.read(size) if size else "") + (
                last := self._text.readline(MOST_LINE_CHARACTERS)
            )
        except Exception:
            with self.location.explained():  # Entered for every line, it would double the time.
                raise
        if len(last) == MOST_LINE_CHARACTERS:
            raise InputError(f"{self.location}: a line is longer than the limit of {len(last):,} characters.")
        if self.number < 60 and "\0" in last:
            raise InputError(f"{self.location} is not text. Name its --input-format, or its --encoding.")
        self._is_over = not last
        if self._end and (found := text.find(self._end)) >= 0:
            text, self._is_over = text[: text.rfind("\n", 0, found) + 1], True
        elif self._end and self._is_over:
            raise InputError(f"{self.location} ends before its line {self._end}. Download it again.")
        text = text if text.endswith("\n") or not text else text + "\n"
        text = text if self.number else text.removeprefix("\ufeff")
        self.number += text.count("\n")
        return text

    def records(self, delimiter: str, text: str = "") -> Iterator[Record]:
        """The rest, or those that begin in the ``text`` just read. A quoted cell may run on beyond that."""
        number = self.number - text.count("\n")
        lines = (f"{line}\n" for line in text[:-1].split("\n")) if text else iter(self)
        for line in lines:
            number += 1
            if len(line) > 2**20:
                check_size(self.location, 0, line.count(delimiter) - 1000)
            if '"' not in line:
                yield Record(
                    number, (line.split() or [""]) if delimiter == " " else line[:-1].split(delimiter)
                )
                continue
            more = () if _is_comment(line) else chain(lines, self)  # A quote in a comment opens nothing.
            source = chain([line.strip(" ") if delimiter == " " else line], more)
            try:
                cells = next(reader := csv.reader(source, delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                cells = []
            swallowed = max((cell.count(delimiter) for cell in cells if "\n" in cell), default=0)
            if not cells or (more and swallowed >= max(1, len(cells) - 1)):
                raise InputError(
                    f"{self.location}, line {number}: a quote opens and takes in other rows. Close it."
                )
            yield Record(number, cells)
            number += reader.line_num - 1


def find_delimiter(lines: Lines) -> str:
    """A tab where most lines have one; else the mark that splits them evenly and into numbers."""
    comments, sample, size = list[str](), list[str](), 0
    for line in filter(str.strip, islice(lines, MOST_PREAMBLE_LINES)):
        (comments if _is_comment(line) else sample).append(re.sub(r'"[^"]*"', "q", line[: 2**20]))
        if len(sample) >= 60 or (size := size + min(len(line), 2**20) * bool(sample)) >= 2**22:
            break

    def merit(delimiter: str) -> tuple[bool, float, int]:
        split = [line.split(delimiter if delimiter != " " else None, 200) for line in sample or comments]
        widths = Counter(len(cells) for cells in split if len(cells) > 1)
        splits_most = 2 * widths.total() >= len(split) > 0
        if delimiter == "\t" and splits_most:
            return True, 2, True
        if delimiter == " ":  # Any label may hold spaces, so they come first only between numbers.
            is_plain = len(split) > 1 and all(
                len(cells) > 2 and all(map(_NUMBER.fullmatch, cells[1:3])) for cells in split[-5:][1:]
            )
            return is_plain, 2 * is_plain, splits_most
        has_numbers = any(_NUMBER.fullmatch(cell) for cells in split[-5:] if len(cells) > 1 for cell in cells)
        # A comma is also a decimal mark, so a semicolon that splits as evenly comes first.
        evenness = max(widths.values(), default=0) / max(1, len(split))
        return splits_most, splits_most * (has_numbers + (evenness > 0.5) / 2), evenness > 0.9

    return max("\t;,| ", key=merit)
