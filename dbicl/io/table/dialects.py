"""Where a text file's table lies. GCT, GEO's formats and mwTab wrap it in a preamble of their own."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size
from dbicl.io.table.header import Header, find_header
from dbicl.io.table.lines import Lines, Record, find_delimiter, head_of
from dbicl.io.table.roles import Roles
from dbicl.model.errors import InputError
from dbicl.model.matrix import SYMBOL

_GCT_VERSION = re.compile(r'\s*"?#1[.,]([23])"?[\s,;"]*')
_GEO_START = re.compile(r'"?(\^(database|dataset|series|platform|sample)\b|!series_|!sample_)', re.IGNORECASE)
_GCT_MISSING = ("-666", "-666.0")
_GDS_TITLE = re.compile(r"(?m)^#(GSM\d+) = (?:Value for GSM\d+: )?(.*?)(; src:.*)?$")
_SERIES_FACTS = re.compile(r"title|source_name_ch\d|organism_ch\d|platform_id")


class Table(NamedTuple):
    """All but the header and the delimiter is given only where the format states it."""

    header: Header
    delimiter: str
    roles: Roles | None = None
    end: str | None = None
    n_rows: int | None = None
    blanks: tuple[str, ...] = ()


def find_table(location: Location, reading: Reading) -> Table:
    lines, start, end = Lines(location, reading), 1, None
    first = next((line for line in lines if line.strip(" \t,;\n")), "")
    if _GCT_VERSION.fullmatch(first) or _GEO_START.match(first):
        reading.refuse(location, "header_line", "id_column", "columns", "first_sample", "annotations")
    if _GEO_START.match(first):
        return _geo_table(Lines(location, reading))
    if first.startswith("#METABOLOMICS WORKBENCH"):
        if not (opening := next((line for line in lines if re.match(r"\w+_DATA_START", line)), "")):
            raise InputError(f"{location} is an mwTab file without a table of values.")
        start, end = lines.number + 1, opening.partition("_START")[0] + "_END"
    delimiter = reading.delimiter or find_delimiter(Lines(location, reading, start, end))
    if _GCT_VERSION.fullmatch(first):
        return _gct_table(lines, delimiter)
    head = head_of(Lines(location, reading, start, end).records(delimiter))
    return Table(find_header(str(location), head, reading), delimiter, end=end)


def _gct_table(lines: Lines, delimiter: str) -> Table:
    place, records = lines.location, (each for each in lines.records(delimiter) if each.length)
    stated, header = (next(records, Record(lines.number, [])) for _ in range(2))
    sizes = " ".join(stated.cells).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise InputError(f"{place}, line {stated.line}: a GCT file states its numbers here.")
    n_rows, n_cols, n_row_facts, n_col_facts = [*map(int, sizes), 1, 0][:4]
    check_size(place, n_rows, n_cols)
    if (n_named := header.length - 1 - n_row_facts) != n_cols or not n_cols:
        raise InputError(f"{place}, line {header.line}: {n_named} samples, but {n_cols} are declared above.")
    extra = list(islice(records, n_col_facts))
    for _, cells in extra:
        cells[1:] = ["" if cell.strip() in (*_GCT_MISSING, "na") else cell for cell in cells[1:]]
    roles = Roles(0, np.arange(1 + n_row_facts, header.length), list(range(1, 1 + n_row_facts)))
    found = Header.above(str(place), header, head_of(records), extra)
    return Table(found, delimiter, roles, n_rows=n_rows, blanks=_GCT_MISSING if len(sizes) == 4 else ())


def _geo_table(lines: Lines) -> Table:
    preamble = ""
    while (line := lines.read()) and not re.match(r'"?ID_REF\b', line):
        if re.match(r"\^(platform|sample)\b", line, re.IGNORECASE):
            cure = "Download the series matrix or a GDS."
            raise InputError(f"{lines.location} is a GEO family file, with no matrix. {cure}")
        # A quoted value of a series matrix may hold line breaks, so it ends where the next key begins.
        preamble += ("\n" if re.match(r'"?[!^#]', line) else " ") + line.strip()
    number, delimiter = lines.number, next((mark for mark in "\t;" if mark in line), ",")
    names = [cell.strip('" \n') for cell in line.rstrip().split(delimiter)]
    body = [each for each in head_of(lines.records(delimiter)) if not each.is_skipped(len(names))]
    samples = [column for column, name in enumerate(names) if re.fullmatch(r"GSM\d+", name)]
    if not body or not samples:
        raise InputError(
            f"{lines.location}: the table of values is empty, as GEO leaves it for RNA-seq studies. "
            "Download the counts from the series' supplementary files."
        )
    facts: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, sample, value in _geo_facts(preamble, [names[column] for column in samples], delimiter):
        facts[name][sample] += [value] * bool(value)
    extra = [Record(0, [name, *("; ".join(own[each]) for each in names[1:])]) for name, own in facts.items()]
    header = Header(number, [SYMBOL if name == "IDENTIFIER" else name for name in names], extra, body)
    roles = Roles(0, np.array(samples), sorted(set(range(1, len(names))) - set(samples)))
    opening = re.search(r"!\w+_table(?=_begin)", preamble)
    return Table(header, delimiter, roles, f"{opening[0]}_end" if opening else None)


def _geo_facts(preamble: str, samples: list[str], delimiter: str) -> Iterator[tuple[str, str, str]]:
    """Each annotation's name, sample and value: of a GDS's subsets and titles, or of a series' samples."""
    for section in preamble.split("\n^"):
        subset = dict(re.findall(r"(?m)^!subset_(\w+) *= *(.*?) *$", section))
        if subset.keys() >= {"description", "sample_id", "type"}:
            for sample in subset["sample_id"].split(","):
                yield subset["type"], sample.strip(), subset["description"]
    for sample, title, _ in _GDS_TITLE.findall(preamble):
        yield "title", sample, title.strip()
    for key, *cells in csv.reader(re.findall(r'(?m)^"?!Sample_.*', preamble), delimiter=delimiter):
        key = key.removeprefix("!Sample_")
        for sample, cell in zip(samples, map(str.strip, cells), strict=False):
            # Characteristics are "name: value", and one line may hold another name for each sample.
            name, colon, value = cell.partition(":")
            if key.startswith("characteristics") and cell:
                channel = key.removeprefix("characteristics").removesuffix("_ch1")
                yield (name.strip() + channel, sample, value.strip()) if colon else (key, sample, cell)
            elif _SERIES_FACTS.fullmatch(key):
                yield key.removesuffix("_ch1"), sample, cell
