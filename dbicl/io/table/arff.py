"""Weka's ARFF. Real files have repeated names, strings and sparse rows, which SciPy's reader refuses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size
from dbicl.io.rows import Matrix
from dbicl.io.table.layout import Layout
from dbicl.io.table.lines import Lines, Record
from dbicl.io.table.names import names_identifiers
from dbicl.io.table.numbers import Notation
from dbicl.io.table.roles import Roles
from dbicl.model.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*?)\s*,")


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text


def _cells(text: str) -> list[str]:
    if "'" in text or '"' in text:
        return _CELL.findall(text + ",")
    return text.split(",") if "," in text else text.split("\t")


def read_arff(location: Location, reading: Reading) -> Matrix:
    """Instances are samples. Numeric attributes are features, and the others annotate the samples."""
    place, lines = str(location), Lines(location, reading)
    names, kinds = [], []
    while not (line := lines.read()).strip().lower().startswith("@data"):
        if not line:
            raise InputError(f"{place} has no @data line, so it is not a whole ARFF file.")
        if declared := _ATTRIBUTE.match(line.strip()):
            names.append(_unquoted(declared[1]))
            kinds.append(declared[2].strip())
    kinds = [kind if kind[0] == "{" else kind.lower() for kind in kinds]
    named = [each for each, name in enumerate(names) if names_identifiers(name)]
    label = next((each for each in named if names[each].lower() == "id" or kinds[each] == "string"), None)
    numeric = [each for each, kind in enumerate(kinds) if re.match(r"(numeric|real|integer)\b", kind)]
    values = [each for each in numeric if each != label and names[each].lower() != "class"]
    if not values:
        raise InputError(f"{place} declares no numeric attribute.")
    check_size(place, len(values), 0)
    roles = Roles(label, np.array(values), sorted(set(range(len(names))) - {*values, label}))
    features = axis([names[each] for each in values])
    layout = Layout(place, names, roles, Notation(na_values=("?", *reading.na_values)), features)
    zeros = [_unquoted(_cells(kind.strip("{}"))[0].strip()) if kind[0] == "{" else "0" for kind in kinds]
    records = _records(lines, zeros, layout.text_columns)
    blocks = (block._replace(done=lines.done) for block in layout.blocks(records))
    return layout.stream(blocks, replace(reading, transpose=not reading.transpose)).gathered().turned()


def _records(lines: Lines, zeros: Sequence[str], text_columns: Sequence[int]) -> Iterator[Record]:
    for line in map(str.strip, lines):
        if not line or line.startswith("%"):
            continue
        if line.startswith("{"):
            cells = list(zeros)
            for entry in filter(str.strip, _cells(line[1 : line.find("}")])):
                place, _, value = entry.strip().partition(" ")
                if not place.isdecimal() or int(place) >= len(cells):
                    raise InputError(f"{lines.location}, line {lines.number}: there is no attribute {place}.")
                cells[int(place)] = value
        else:
            cells = _cells(line)
        for column in text_columns:
            if column < len(cells):
                cells[column] = "" if cells[column].strip() == "?" else _unquoted(cells[column].strip())
        yield Record(lines.number, cells)
