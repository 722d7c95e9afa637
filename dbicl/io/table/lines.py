"""The lines and cells of a text file, read once from start to end."""

import csv
import io
import re
import zipfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from fsspec.compression import compr
from fsspec.utils import infer_compression

from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size
from dbicl.model.errors import InputError

MOST_LINE_CHARACTERS = 2**28
HEAD_ROWS = 1000
MOST_PREAMBLE_LINES = 200_000
_DELIMITERS = "\t;,| "
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


class Record(NamedTuple):
    line: int
    cells: list[str]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].lstrip().startswith(("#", "!")) and not cells[0].upper().startswith("#N/A")


def filled_length(cells: Sequence[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    length = len(cells)
    while length and not cells[length - 1].strip():
        length -= 1
    return length


def head_of(records: Iterable[Record]) -> list[Record]:
    """Enough records to judge a table by: many where it is narrow, a few where it is wide."""
    head, n_rows, n_cells = [], 0, 0
    for record in records:
        head.append(record)
        if filled_length(record.cells) > 1 and not is_comment(record.cells):
            n_rows, n_cells = n_rows + 1, n_cells + len(record.cells)
        enough = (
            n_rows >= HEAD_ROWS or (n_rows >= 50 and n_cells > 20_000) or (n_rows >= 4 and n_cells > 10**6)
        )
        if enough or len(head) >= MOST_PREAMBLE_LINES:
            break
    return head


class Lines:
    """Lines end in "\\n" whatever the file used, and can be put back to be read again."""

    def __init__(self, location: Location, reading: Reading) -> None:
        self.location = location
        self.number = 0
        self._returned: deque[str] = deque()
        self._kept: list[str] | None = None
        with location.explained():
            self._raw = location.open()
            self._size = getattr(self._raw, "size", None) or (
                self._raw.seek(0, io.SEEK_END) if location.is_local else 0
            )
            if location.is_local:
                self._raw.seek(0)
            packing = infer_compression(location.name)
            unpacked = compr[packing](self._raw, mode="rb") if packing != "zip" else self._only_member()
            self._text = io.TextIOWrapper(unpacked, reading.encoding)
        self._ended = False

    def _only_member(self) -> Any:
        archive = zipfile.ZipFile(self._raw)
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{self.location} holds {len(names)} files. Unpack it and name the one to read.")
        return archive.open(names[0])

    def __del__(self) -> None:
        if hasattr(self, "_raw"):
            self._raw.close()

    @property
    def done(self) -> float:
        return 1.0 if self._ended else min(0.999, self._raw.tell() / self._size if self._size else 0.0)

    def read(self) -> str:
        """The next line, or "" at the end."""
        line = self._returned.popleft() if self._returned else self._read_line()
        if self.number == 0:
            line = line.removeprefix("\ufeff")
        if line:
            self.number += 1
            if self._kept is not None:
                self._kept.append(line)
        return line

    def _read_line(self) -> str:
        try:
            line = self._text.readline(MOST_LINE_CHARACTERS)
        except Exception:
            with self.location.explained():
                raise
        if line.endswith("\n"):
            return line
        if len(line) == MOST_LINE_CHARACTERS:
            raise InputError(f"{self.location}: a line is longer than the limit of {len(line):,} characters.")
        self._ended = True
        return line and line + "\n"

    def read_many(self, size: int) -> str:
        """Whole lines of about ``size`` characters in all."""
        parts = []
        while self._returned and size > 0:
            parts.append(self._returned.popleft())
            size -= len(parts[-1])
        if size > 0:
            with self.location.explained():
                middle = self._text.read(size)
            parts += middle, self._read_line() or ("\n" if middle and not middle.endswith("\n") else "")
        text = "".join(parts)
        self.number += text.count("\n")
        return text

    def put_back(self, lines: Sequence[str]) -> None:
        self._returned.extendleft(reversed(lines))
        self.number -= len(lines)

    def put_back_many(self, text: str) -> None:
        self.put_back([line + "\n" for line in text[:-1].split("\n")])

    def peek(self, n_lines: int, n_characters: int) -> list[str]:
        """The next lines, until either count is reached by those that are neither comments nor blank."""
        lines: list[str] = []
        while n_lines > 0 and n_characters > 0 and len(lines) < MOST_PREAMBLE_LINES and (line := self.read()):
            lines.append(line)
            if line.strip() and not is_comment([line]):
                n_lines, n_characters = n_lines - 1, n_characters - min(len(line), 2**20)
        self.put_back(lines)
        return lines

    def head(self, delimiter: str) -> list[Record]:
        """The first records, which are then read again."""
        kept = self._kept = []
        head = head_of(self.records(delimiter))
        self._kept = None
        self.put_back(kept)
        return head

    def skip_to(self, line: int) -> None:
        while self.number < line - 1 and self.read():
            pass

    def records(self, delimiter: str, quote: str = '"') -> Iterator[Record]:
        while line := self.read():
            number = self.number
            if len(line) > 2**20:
                check_size(self.location, 0, line.count(delimiter) - 1000)
            if quote not in line:
                yield Record(
                    number, (line.split() or [""]) if delimiter == " " else line[:-1].split(delimiter)
                )
                continue
            # A quote in a comment opens nothing.
            more = () if is_comment([line]) else iter(self.read, "")
            source = chain([line.strip(" ") if delimiter == " " else line], more)
            try:
                cells = next(csv.reader(source, delimiter=delimiter, quotechar=quote, skipinitialspace=True))
            except csv.Error:
                cells = []
            swallowed = (cell.count(delimiter) for cell in cells if "\n" in cell)
            if not cells or (more and max(swallowed, default=0) >= max(1, len(cells) - 1)):
                raise InputError(
                    f"{self.location}, line {number}: a quote opens and takes in other rows. Close it."
                )
            yield Record(number, cells)


def find_delimiter(lines: Lines) -> str:
    """A tab where most lines have one; else the mark that splits them evenly and into numbers."""
    sample = lines.peek(60, 2**22)
    if any("\0" in line for line in sample):
        raise InputError(
            f"{lines.location} is not text. Name its format with --input-format, "
            "or its encoding with --encoding."
        )
    plain = [line for line in sample if line.strip() and not is_comment([line])] or sample
    unquoted = [re.sub(r'"[^"]*"', "q", line[: 2**20]) if '"' in line else line[: 2**20] for line in plain]

    def merit(delimiter: str) -> tuple[bool, float, int]:
        split = [line.split(delimiter if delimiter != " " else None, 200) for line in unquoted]
        widths = Counter(len(cells) for cells in split if len(cells) > 1)
        numbers = sum(
            bool(_NUMBER.fullmatch(cell)) for cells in split[-5:] if len(cells) > 1 for cell in cells
        )
        splits_most = 2 * widths.total() >= len(split) > 0
        if delimiter == " ":
            return False, 0.0, int(splits_most)
        if delimiter == "\t" and splits_most:
            return True, 2.0, numbers
        # A comma is also a decimal mark, so a semicolon that splits as evenly comes first.
        evenness = max(widths.values(), default=0) / max(1, len(split))
        return splits_most, (numbers > 0) + (evenness > 0.5) / 2 if splits_most else 0.0, int(evenness > 0.9)

    return max(_DELIMITERS, key=merit)
