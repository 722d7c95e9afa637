"""Text formats that wrap a table in a preamble of their own: GCT, and GEO's SOFT and series matrix."""

import csv
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, check_size
from dbicl.io.table.header import Header, is_skipped
from dbicl.io.table.layout import Layout, annotated_axis, find_layout
from dbicl.io.table.lines import Lines, Record, filled_length, find_delimiter, is_blank
from dbicl.io.table.roles import Roles
from dbicl.model.errors import InputError
from dbicl.model.matrix import SYMBOL

GCT_VERSION = re.compile(r'\s*"?#1[.,]([23])"?[\s,;"]*')
GEO_START = re.compile(r'"?(\^(database|dataset|series|platform|sample)\b|!series_)', re.IGNORECASE)
_GCT_MISSING = ("-666", "-666.0", "na")
_SERIES_FACTS = re.compile(r"title|source_name_ch\d|organism_ch\d|platform_id")


class Table(NamedTuple):
    """A text file whose next line is the first row of values."""

    layout: Layout
    delimiter: str
    n_rows: int | None = None
    last_line: str | None = None


def _filled(lines: Lines, delimiter: str) -> Record:
    return next(
        (each for each in lines.records(delimiter) if not is_blank(each.cells)), Record(lines.number, [])
    )


def _body(lines: Lines, delimiter: str, width: int) -> list[Record]:
    return [record for record in lines.head(delimiter) if not is_skipped(record.cells, width)]


def gct_table(lines: Lines, reading: Reading) -> Table:
    place, delimiter = str(lines.location), reading.delimiter or find_delimiter(lines)
    _filled(lines, delimiter)
    line, cells = _filled(lines, delimiter)
    sizes = " ".join(cells).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise InputError(f"{place}, line {line}: a GCT file states its numbers of rows and columns here.")
    n_rows, n_cols, n_row_facts, n_col_facts = [*map(int, sizes), 1, 0][:4]
    check_size(place, n_rows, n_cols)
    line, cells = _filled(lines, delimiter)
    names = [cell.strip() for cell in cells[: filled_length(cells)]]
    first = 1 + n_row_facts
    if len(names) != first + n_cols or not n_cols:
        raise InputError(
            f"{place}, line {line}: {len(names) - first} samples, but {n_cols} are declared above."
        )
    extra: list[Record] = []
    while len(extra) < n_col_facts and (record := _filled(lines, delimiter)).cells:
        facts = ["" if cell.strip() in _GCT_MISSING else cell for cell in record.cells[1:]]
        extra.append(Record(record.line, [record.cells[0], *facts]))
    header = Header(line, names, extra, _body(lines, delimiter, len(names)))
    roles = Roles(0, np.arange(first, len(names)), list(range(1, first)))
    layout = find_layout(place, header, reading, delimiter, roles)
    return Table(replace(layout, blanks=_GCT_MISSING[:2] if len(sizes) == 4 else ()), delimiter, n_rows)


def open_mwtab(lines: Lines) -> None:
    """Leave only the table of the Metabolomics Workbench's format to be read."""
    text = "".join(iter(lines.read, ""))
    table = re.search(r"(?ms)^(\w+)_DATA_START[^\n]*\n(.*?\n)\1_DATA_END", text)
    if table is None:
        raise InputError(f"{lines.location} is an mwTab file without a whole table of values.")
    lines.number = text.count("\n", 0, table.end(2))
    lines.put_back_many(table[2])


def geo_table(lines: Lines, reading: Reading) -> Table:
    place = str(lines.location)
    facts: defaultdict[str, dict[str | int, str]] = defaultdict(dict)
    subset: dict[str, str] = {}
    last_line = None
    while (line := lines.read()).lstrip('"')[:1] in ("!", "^", "#") or line.isspace():
        # A quoted value of a series matrix may hold line breaks, so it ends where the next key begins.
        while '\t"' in line and line.startswith("!") and (more := lines.read()):
            if more.lstrip('"').startswith(("!", "ID_REF")):
                lines.put_back([more])
                break
            line = f"{line[:-1]} {more}"
        key, _, value = (part.strip() for part in line.partition("="))
        if key.lower() in ("^platform", "^sample"):
            raise InputError(
                f"{place} is a GEO family file, with no matrix. Download the series matrix or a GDS."
            )
        if line.lstrip('"').startswith("!Sample_"):
            _note_series_line(next(csv.reader([line.strip()], delimiter="\t")), facts)
        elif key.startswith("!subset_"):
            subset[key.removeprefix("!subset_")] = value
            if subset.keys() >= {"description", "sample_id", "type"}:
                for sample in subset["sample_id"].split(","):
                    _note(facts[subset["type"]], sample.strip(), subset["description"])
        elif key.startswith("^"):
            subset = {}
        elif titled := re.match(r"#(GSM\d+) = (?:Value for GSM\d+: )?(.*?)(; src:.*)?$", line):
            facts["title"][titled[1]] = titled[2].strip()
        elif key.strip('"').endswith("_table_begin"):
            last_line = key.strip('"').replace("_begin", "_end")
    lines.put_back([line] if line else [])
    number, cells = _filled(lines, "\t")
    names = [SYMBOL if cell == "IDENTIFIER" else cell.strip() for cell in cells[: filled_length(cells)]]
    body = _body(lines, "\t", len(names))
    samples = [column for column, name in enumerate(names) if re.fullmatch(r"GSM\d+", name)]
    if not body or not samples:
        raise InputError(
            f"{place}: the table of values is empty, as GEO leaves it for RNA-seq studies. "
            "Download the counts from the series' supplementary files."
        )
    roles = Roles(0, np.array(samples), sorted(set(range(1, len(names))) - set(samples)))
    layout = find_layout(place, Header(number, names, [], body), reading, "\t", roles)
    labels = [names[column] for column in samples]
    texts = {
        name: [values.get(label) or values.get(position, "") for position, label in enumerate(labels)]
        for name, values in facts.items()
    }
    return Table(replace(layout, samples=annotated_axis(labels, texts)), "\t", None, last_line)


def _note(values: dict[str | int, str], sample: str | int, value: str) -> None:
    values[sample] = f"{values[sample]}; {value}" if values.get(sample) else value


def _note_series_line(cells: list[str], facts: defaultdict[str, dict[str | int, str]]) -> None:
    """Characteristics are "name: value", and one line may hold another name for each sample."""
    key = cells[0].removeprefix("!Sample_")
    for position, cell in enumerate(map(str.strip, cells[1:])):
        if key.startswith("characteristics") and cell:
            name, colon, value = cell.partition(":")
            channel = "" if key.endswith("ch1") else key.removeprefix("characteristics")
            _note(facts[name.strip() + channel if colon else key], position, value.strip() if colon else cell)
        elif _SERIES_FACTS.fullmatch(key):
            _note(facts[key.removesuffix("_ch1")], position, cell)
