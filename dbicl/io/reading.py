"""The options that say how to read a matrix, and the limits on its size."""

import codecs
import logging
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from dbicl.model.display import shorten
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice, check_count

FORMATS = ("table", "xlsx", "parquet", "arff", "mtx", "hdf5", "netcdf", "zarr")
MOST_FEATURES = 200_000_000
MOST_SAMPLES = 10_000_000

notice = logging.getLogger("dbicl").warning
"""Tells the user of a choice that was made for them, in one line on standard error."""

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class SamplesAreRows(InputError):
    pass


@dataclass(frozen=True)
class Reading:
    """See :func:`dbicl.open_matrix` for what each option means."""

    format: str | None = None
    transpose: bool = False
    samples: Any = None
    layer: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    na_values: Sequence[str] = ()
    header_line: int | None = None
    id_column: str | int | None = None
    columns: tuple[str, ...] = ()
    first_sample: str | int | None = None
    annotations: Sequence[str | int] = ()
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    progress: bool | None = field(default=None, repr=False)
    is_shared: bool = field(default=False, repr=False, compare=False)
    """Whether these options are for several assays."""
    sheet_cells: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    most_bytes: int = field(default=0, repr=False, compare=False)
    """A larger matrix that can only be read from start to end goes to a scratch file."""
    may_stream: bool = field(default=False, repr=False, compare=False)
    """Whether the caller takes rows as they come, so that they need not be held."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check the user's keywords. ``None`` stands for the default."""
        names = [each.name for each in fields(cls) if each.compare]
        for name in options.keys() - names:
            raise InputError(f"{name!r} is not a reading option. They are: {', '.join(names)}.")
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"na_values", "annotations", "columns"}:
            given[name] = (given[name],) if isinstance(given[name], str | int | float) else tuple(given[name])
        for name in "na_values", "columns":
            given[name] = tuple(str(value).strip() for value in given.get(name, ()))
        if "delimiter" in given:
            given["delimiter"] = _DELIMITER_NAMES.get(given["delimiter"], given["delimiter"])
        return cls(**given)

    def __post_init__(self) -> None:
        check_choice("format", self.format, (None, *FORMATS))
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.header_line is not None:
            check_count("header_line", self.header_line, 0)
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"delimiter must be one character, or tab, comma, semicolon or space: {mark!r}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None

    def refuse(self, place: object, *names: str) -> None:
        """An option that would be ignored is a mistake that the user should hear of."""
        for name in self.recorded().keys() & set(() if self.is_shared else names):
            flag = "annotation" if name == "annotations" else name.replace("_", "-")
            raise InputError(f"{place}: --{flag} does not apply to this kind of input. Leave it out.")

    def check_orientation(self, rows: Collection[Any], columns: Collection[Any]) -> None:
        """Raise :class:`SamplesAreRows` where the sample sheet names most rows, and hardly a column."""
        if self.sheet_cells and not self.transpose:
            n_rows, n_cols = (len(self.sheet_cells & {*labels} - {""}) for labels in (rows, columns))
            if n_rows > max(len(rows) / 2, 2 * n_cols, 1):
                raise SamplesAreRows

    def recorded(self) -> dict[str, Any]:
        """The options that changed how the values were read. Credentials are not among them."""
        given = [each for each in fields(self) if each.repr and each.name != "samples"]
        return {each.name: value for each in given if (value := getattr(self, each.name)) != each.default}


def check_size(place: object, n_features: int, n_samples: int) -> None:
    for count, most, what in (n_features, MOST_FEATURES, "features"), (n_samples, MOST_SAMPLES, "samples"):
        if count > most:
            raise InputError(f"{place}: {count:,} {what} are more than the limit of {most:,}. Split them.")


def some_of(names: Sequence[Any], most: int = 3) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(quoted(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def quoted(text: object) -> str:
    """Short, on one line, and harmless to a terminal."""
    return f'"{shorten(text, 60)}"'


def typed(text: str) -> str:
    """In full, and quoted so that a shell passes it on as it is."""
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'
